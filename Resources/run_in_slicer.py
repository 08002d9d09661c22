"""Run a meanshiftseg command in Slicer, from a clone:

Slicer --no-splash --no-main-window --python-script Resources/run_in_slicer.py -- batch nodule manifest.csv --out out
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "Core"))

from meanshiftseg.slicer_glue.app.headless import run

run()
