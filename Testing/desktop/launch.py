"""Run the desktop scenarios in a Slicer, on the modules of this clone. It needs only the standard library."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TESTING = Path(__file__).resolve().parents[1]
MODULES = [TESTING.parent / name for name in ("PriorMeanShift", "MSGVFSurface")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slicer", help="the Slicer program")
    parser.add_argument("name", nargs="?", default="desktop_scenarios", help="such as desktop.nuclei; by default all")
    parser.add_argument("--pictures", action="store_true", help="retake the pictures in Resources/Screenshots")
    arguments = parser.parse_args()
    program = Path(shutil.which(arguments.slicer) or arguments.slicer).absolute()
    code = f"import slicer.testing; slicer.testing.runUnitTest({str(TESTING)!r}, {arguments.name!r})"
    command = [program, "--no-splash", "--testing", "--python-code", code, "--additional-module-paths"]
    pictures = (
        {"MEANSHIFTSEG_PICTURES": str(TESTING.parent / "Resources" / "Screenshots")} if arguments.pictures else {}
    )
    with tempfile.TemporaryDirectory() as folder:  # Slicer leaves a DICOM database where it runs
        return subprocess.run([*command, *MODULES], cwd=folder, env=os.environ | pictures, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
