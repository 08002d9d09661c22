"""What earlier releases wrote."""

import tarfile
from pathlib import Path


def unpack_format_1(folder):
    with tarfile.open(Path(__file__).resolve().parents[1] / "stored" / "format_1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
