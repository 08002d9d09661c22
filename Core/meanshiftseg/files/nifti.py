"""NIfTI-1, plane by plane.

SimpleITK fills a truncated file with zeros, straightens or refuses a tilted gantry's grid, and holds the image twice.
"""

import gzip
import math
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.files.planes import in_known_unit, stack_planes
from meanshiftseg.files.reading import check_size, check_stored, chosen_index, damaged
from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.geometry.grid import Grid, swap_ras_lps

_HEADER_BYTES = 348
_FIELDS: Any = {  # type and offset, from nifti1.h
    "sizeof_hdr": ("i4", 0),
    "dim": ("8i2", 40),
    "datatype": ("i2", 70),
    "pixdim": ("8f4", 76),
    "vox_offset": ("f4", 108),
    "scl_slope": ("f4", 112),
    "scl_inter": ("f4", 116),
    "xyzt_units": ("u1", 123),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "quatern": ("3f4", 256),
    "qoffset": ("3f4", 268),
    "srow": ("(3,4)f4", 280),
}
_DTYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_MICROMETRES = {1: 1e6, 2: 1e3, 3: 1.0}
_SCANNER_SPACE = 1


def read_nifti(path: Path, time_point: int | None) -> list[sitk.Image]:
    """One image for each channel."""
    is_gzipped = path.suffix.lower() == ".gz"
    with gzip.open(path) if is_gzipped else path.open("rb") as file:
        header, dtype = _read_header(path, file)
        size = [*header["dim"][1 : header["dim"][0] + 1].tolist(), 1, 1]
        check_size(path, size[:-2])
        start = max(int(header["vox_offset"]), _HEADER_BYTES + 4)
        volume_bytes = math.prod(size[:3]) * dtype.itemsize
        check_stored(path, path.stat().st_size, start + volume_bytes * math.prod(size[3:]), is_compressed=is_gzipped)
        moment = chosen_index(path, "time point", time_point, size[3])
        grid, unit = in_known_unit(_grid(header, size[2::-1]), _MICROMETRES.get(header["xyzt_units"] & 7))
        channels = []
        for channel in range(math.prod(size[4:])):
            file.seek(start + (channel * size[3] + moment) * volume_bytes)
            channels.append(stack_planes(_planes(file, header, dtype, grid), grid, unit))
        file.seek(0, 2)  # gzip verifies its checksum at the end
    return channels


def _read_header(path: Path, file: BufferedIOBase) -> tuple[np.void, np.dtype[np.generic]]:
    """The header, and the type of the voxels, in the file's byte order."""
    data = file.read(_HEADER_BYTES)
    order = "<" if data[0] else ">"
    header = np.frombuffer(data, np.dtype(_FIELDS).newbyteorder(order), count=1)[0]
    if data[4:7] == b"n+2":
        raise InputError(f"{path.name} is NIfTI-2; save it as NIfTI-1 or NRRD.")
    if header["sizeof_hdr"] != _HEADER_BYTES or data[344:347] != b"n+1":
        raise damaged(path)
    if header["dim"][0] < 3:
        raise InputError(f"{path.name} is a 2D image; give a 3D volume.")
    if header["datatype"] not in _DTYPES:
        raise InputError(f"{path.name} has colour or complex voxels; save it with one real value in each.")
    return header, np.dtype(order + _DTYPES[header["datatype"]])


def _grid(header: np.void, shape: list[int]) -> Grid:
    """Of a file's two geometries, the one that Slicer shows; but a sheared sform is the only true one."""
    steps_ras = np.diag([-1.0, -1, 1]) * np.abs(header["pixdim"][1:4])
    origin_ras = np.zeros(3)
    if header["qform_code"] > 0:
        handedness = -1 if header["pixdim"][0] < 0 else 1
        steps_ras = _rotation(header["quatern"].astype(float)) * np.abs(header["pixdim"][1:4]) * (1, 1, handedness)
        origin_ras = header["qoffset"]
    by_qform, by_sform = (
        Grid(tuple(shape), swap_ras_lps(origin), swap_ras_lps(steps.T[::-1]).T)
        for steps, origin in ((steps_ras, origin_ras), (header["srow"][:, :3], header["srow"][:, 3]))
    )
    has_sform = header["sform_code"] > 0 and by_sform.voxel_volume > 0
    if has_sform and (header["sform_code"] == _SCANNER_SPACE or header["qform_code"] <= 0 or by_sform.is_sheared):
        return by_sform
    return by_qform


def _rotation(vector: Floats) -> Floats:
    """The matrix of the unit quaternion with this vector part."""
    rest = 1 - vector @ vector
    scalar = math.sqrt(rest) if rest > 1e-7 else 0.0  # below that, it is the rounding of a half turn
    cross = np.cross(np.eye(3), vector / math.sqrt(scalar**2 + vector @ vector))
    return np.eye(3) + 2 * scalar * cross + 2 * cross @ cross


def _planes(file: BufferedIOBase, header: np.void, dtype: np.dtype[np.generic], grid: Grid) -> Iterator[Array]:
    slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]])
    for _ in range(grid.shape[0]):
        plane = np.frombuffer(file.read(math.prod(grid.shape[1:]) * dtype.itemsize), dtype).reshape(grid.shape[1:])
        is_scaled = slope != 0 and (slope, intercept) != (1, 0)
        yield (plane * slope + intercept).astype(np.float32) if is_scaled else plane.astype(dtype.char)
