"""Slicer's entry to the MSGVFSurface module. Its classes are in MSGVFSurfaceLib, and load on first use."""

import sys
from pathlib import Path

_core = Path(__file__).resolve().parents[1] / "Core"  # in a clone; a built extension has the package beside this file
if _core.is_dir() and str(_core) not in sys.path:
    sys.path.append(str(_core))

from meanshiftseg.slicer_glue.app.entry import lazy_classes  # noqa: E402

__getattr__, __dir__ = lazy_classes("MSGVFSurface")
