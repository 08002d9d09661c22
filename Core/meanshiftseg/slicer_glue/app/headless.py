"""The command line inside Slicer."""

import sys
import traceback
from typing import NoReturn

from meanshiftseg.cli.main import main
from meanshiftseg.errors import InputError
from meanshiftseg.slicer_glue.app.packages import require_packages

_NOT_PROCESSED = 1
_BAD_INPUT = 2


def run() -> NoReturn:
    """Run the command after ``--`` and quit Slicer with its exit status. Slicer would otherwise keep running."""
    try:
        require_packages()
        status = main(sys.argv[1:])
    except InputError as error:
        print(f"meanshiftseg: {error}", file=sys.stderr)
        status = _BAD_INPUT
    except Exception:
        traceback.print_exc()
        status = _NOT_PROCESSED
    sys.exit(status)
