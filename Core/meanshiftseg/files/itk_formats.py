"""NRRD, NIfTI and MetaImage through SimpleITK, with the checks that it leaves out.

ITK fills a truncated NIfTI with zeros, returns a MetaImage that it failed to inflate, drops an NRRD's unit and
straightens a sheared NIfTI.
"""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.files.planes import place
from meanshiftseg.files.reading import check_size, chosen_index, damaged, micrometres_in
from meanshiftseg.geometry.grid import Grid, swap_ras_lps
from meanshiftseg.geometry.volume import Volume

_NRRD, _NIFTI, _META = (".nrrd", ".nhdr"), (".nii", ".nii.gz"), (".mha", ".mhd")
SUFFIXES = _NRRD + _NIFTI + _META

_BEST_DEFLATE_RATIO = 1032
_CHUNK_BYTES = 1 << 16
_NIFTI_MICROMETRES = {1: 1e6, 2: 1e3, 3: 1.0}  # by the low bits of xyzt_units


def read_channels(path: Path, time_point: int | None) -> list[sitk.Image]:
    """One image for each component of the voxels."""
    name = path.name.lower()
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(
        "NrrdImageIO" if name.endswith(_NRRD) else "NiftiImageIO" if name.endswith(_NIFTI) else "MetaImageIO"
    )
    _read_header(path, reader)
    _check_complete(path, reader)
    size = reader.GetSize()
    moment = chosen_index(path, "time point", time_point, math.prod(size[3:]))
    image = reader.Execute()
    if len(size) > 3:
        image = image[(slice(None),) * 3 + tuple(int(n) for n in np.unravel_index(moment, size[3:]))]
    if "vector" in image.GetPixelIDTypeAsString():
        channels = [sitk.VectorIndexSelectionCast(image, n) for n in range(image.GetNumberOfComponentsPerPixel())]
    else:
        channels = [image]
    grid, unit = Volume.of(channels[0]).grid, None
    if name.endswith(_NIFTI):
        grid, unit = _nifti_placement(reader, grid)
    elif name.endswith(_NRRD):
        grid, unit = _nrrd_placement(path, grid)
    for channel in channels:
        place(channel, grid, unit)
    return channels


def detached_data(path: Path) -> list[Path]:
    """The file that holds the voxels of an .nhdr or .mhd header, where it names a single one."""
    if not path.name.lower().endswith(_NRRD + _META):
        return []
    fields, _ = _text_header(path)
    name = fields.get("elementdatafile") or fields.get("datafile") or "LOCAL"
    return [] if re.match(r"local$|list\b|.*%", name, re.IGNORECASE) else [path.parent / name]


def _read_header(path: Path, reader: sitk.ImageFileReader) -> None:
    for data in detached_data(path):
        if not data.is_file():
            raise InputError(f"The data file that {path.name} names is missing; keep the two in one folder.")
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        if "orthonormal" in str(error):
            raise InputError(f"{path.name} has only sheared axes; give the DICOM folder, or an NRRD.") from None
        raise
    if reader.GetDimension() < 3:
        raise InputError(f"{path.name} is a 2D image; give a 3D volume.")
    check_size(path, (*reader.GetSize(), reader.GetNumberOfComponents()))


def _check_complete(path: Path, reader: sitk.ImageFileReader) -> None:
    name, voxels = path.name.lower(), math.prod(reader.GetSize()) * reader.GetNumberOfComponents()
    if name.endswith(_NIFTI):
        needed = float(reader.GetMetaData("vox_offset")) + voxels * int(reader.GetMetaData("bitpix")) // 8
        if not (_gzip_holds(path, int(needed)) if name.endswith(".gz") else path.stat().st_size >= needed):
            raise damaged(path)
        return
    fields, header_bytes = _text_header(path)
    data = next(iter(detached_data(path)), path)
    if data == path and name.endswith((".nhdr", ".mhd")):
        return  # a file for each slice
    start = header_bytes if data == path else 0
    stored = data.stat().st_size - start
    if name.endswith(_META):
        voxel = sitk.GetArrayViewFromImage(sitk.Image(1, 1, reader.GetPixelID()))
        if fields.get("compresseddata", "").lower() == "true":
            stored = sum(_inflated_sizes(data, start))
        complete = stored >= voxels * voxel.itemsize
    else:
        complete = stored * _BEST_DEFLATE_RATIO >= voxels  # ITK finds the rest, but allocates first
    if not complete:
        raise damaged(path)


def _gzip_holds(path: Path, needed: int) -> bool:
    with path.open("rb") as file:
        file.seek(-4, 2)
        if int.from_bytes(file.read(), "little") == needed % 2**32:  # a whole gzip file ends with its length
            return True
    with gzip.open(path) as stream:
        return stream.seek(needed) == needed


def _inflated_sizes(path: Path, start: int) -> Iterator[int]:
    inflater = zlib.decompressobj(wbits=47)  # zlib or gzip framing, as MetaIO accepts
    with path.open("rb") as file:
        file.seek(start)
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            yield len(inflater.decompress(chunk))
    if not inflater.eof:
        raise zlib.error("The stream ends early.")


def _text_header(path: Path) -> tuple[dict[str, str], int]:
    """The fields of an NRRD or MetaImage header by lower-case name without spaces, and its length in bytes."""
    is_nrrd, fields = path.name.lower().endswith(_NRRD), {}
    with path.open("rb") as file:
        for line in iter(partial(file.readline, _CHUNK_BYTES), b""):
            key, _, value = line.decode(errors="replace").partition(": " if is_nrrd else "=")
            fields[key.replace(" ", "").lower()] = value.strip()
            if (is_nrrd and not line.strip()) or "elementdatafile" in fields:
                break
        return fields, file.tell()


def _nrrd_placement(path: Path, grid: Grid) -> tuple[Grid, str | None]:
    fields, _ = _text_header(path)
    names = re.findall(r'"([^"]*)"', fields.get("spaceunits") or fields.get("units", ""))
    lengths_um = {micrometres_in(name) for name in names} - {None}
    if len(lengths_um) > 1:
        raise InputError(f"The axes of {path.name} are in different units; save it with one unit.")
    length_um = next(iter(lengths_um), None)
    if length_um is None:
        return grid, None
    scale, unit = (length_um, "um") if length_um <= 1 else (length_um / 1e3, "mm")
    return Grid(grid.shape, grid.origin_lps * scale, grid.steps_lps * scale), unit


def _nifti_placement(reader: sitk.ImageFileReader, grid: Grid) -> tuple[Grid, str | None]:
    length_um = _NIFTI_MICROMETRES.get(int(reader.GetMetaData("xyzt_units")) & 7)
    to_mm = (length_um or 1e3) / 1e3
    steps_lps, origin_lps = grid.steps_lps / to_mm, grid.origin_lps  # ITK scales the spacing, but not the origin
    if int(reader.GetMetaData("sform_code")):
        sform_lps = swap_ras_lps(np.array([reader.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], float).T).T
        exact = Grid(grid.shape, sform_lps[:, 3], sform_lps[:, 2::-1])
        if exact.is_sheared:
            steps_lps, origin_lps = exact.steps_lps, exact.origin_lps
    scale, unit = (1.0, "um") if length_um == 1 else (to_mm, "mm" if length_um else None)
    return Grid(grid.shape, origin_lps * scale, steps_lps * scale), unit
