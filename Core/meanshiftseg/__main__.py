"""``python -m meanshiftseg``."""

import sys

from meanshiftseg.cli.main import main

sys.exit(main())
