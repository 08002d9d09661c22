"""NRRD and MetaImage through SimpleITK, with the checks that it leaves out.

It allocates what a header claims, returns a MetaImage that it failed to inflate, takes a missing voxel size for 1,
and drops an NRRD's unit.
"""

import math
import re
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.files.planes import in_known_unit, place
from meanshiftseg.files.reading import check_size, check_stored, chosen_index, damaged, micrometres_in
from meanshiftseg.geometry.volume import Volume

_NRRD_SUFFIXES = (".nrrd", ".nhdr")
SUFFIXES = (*_NRRD_SUFFIXES, ".mha", ".mhd")

_CHUNK_BYTES = 1 << 16
_META_FIELDS = {"ndims", "dimsize", "elementtype", "elementdatafile"}
_SPACING_FIELDS = {"spacedirections", "elementspacing", "elementsize"}


def read_channels(path: Path, time_point: int | None, *, needs_spacing: bool) -> list[sitk.Image]:
    """One image for each component of the voxels."""
    reader, fields = _checked_reader(path)
    if needs_spacing and not _states_spacing(fields):
        raise InputError(f"{path.name} does not state its voxel size; give the spacing along x, y and z.")
    size = reader.GetSize()
    moment = chosen_index(path, "time point", time_point, math.prod(size[3:]))
    image = reader.Execute()
    if len(size) > 3:
        image = image[(slice(None),) * 3 + tuple(int(n) for n in np.unravel_index(moment, size[3:]))]
    channels = [image]
    if "vector" in image.GetPixelIDTypeAsString():
        channels = [sitk.VectorIndexSelectionCast(image, n) for n in range(image.GetNumberOfComponentsPerPixel())]
    grid, unit = in_known_unit(Volume.of(channels[0]).grid, _unit_length_um(path, fields))
    for channel in channels:
        place(channel, grid, unit)
    return channels


def data_file(path: Path) -> Path | None:
    """The file that holds the voxels, which may be ``path`` itself; None if there is one for each slice."""
    fields, _ = _text_header(path)
    name = fields.get("elementdatafile") or fields.get("datafile") or "LOCAL"
    if re.match(r"LIST\b|.*%\d*d", name):
        return None
    return path if name.upper() == "LOCAL" else path.parent / name


def _checked_reader(path: Path) -> tuple[sitk.ImageFileReader, Mapping[str, str]]:
    fields, header_bytes = _text_header(path)
    data = data_file(path)
    if not _is_nrrd(path) and not fields.keys() >= _META_FIELDS:
        raise damaged(path)  # before MetaIO prints its own complaints
    if data and not data.is_file():
        raise InputError(f"{path.name} names a data file that is missing; keep the two in one folder.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO("NrrdImageIO" if _is_nrrd(path) else "MetaImageIO")
    reader.ReadImageInformation()
    if reader.GetDimension() < 3:
        raise InputError(f"{path.name} is a 2D image; give a 3D volume.")
    shape = (*reader.GetSize(), reader.GetNumberOfComponents())
    check_size(path, [count for count in shape if count != 1])
    if data:
        start = header_bytes if data == path else 0
        is_deflated = fields.get("compresseddata", "").lower() == "true"
        stored = sum(_inflated_sizes(data, start)) if is_deflated else data.stat().st_size - start
        needed = math.prod(shape) * sitk.Image(1, 1, reader.GetPixelID()).GetSizeOfPixelComponent()
        check_stored(path, stored, needed, is_compressed=fields.get("encoding", "raw") != "raw")
    return reader, fields


def _states_spacing(fields: Mapping[str, str]) -> bool:
    if "spacings" in fields and "spacedirections" not in fields:  # where "nan" stands for unknown
        return sum(math.isfinite(float(length)) for length in fields["spacings"].split()) >= 3
    return bool(_SPACING_FIELDS & fields.keys())


def _is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in _NRRD_SUFFIXES


def _inflated_sizes(path: Path, start: int) -> Iterator[int]:
    inflater = zlib.decompressobj(wbits=47)  # zlib or gzip framing, as MetaIO accepts
    with path.open("rb") as file:
        file.seek(start)
        for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
            yield len(inflater.decompress(chunk))
    if not inflater.eof:
        raise zlib.error("The stream ends early.")


def _text_header(path: Path) -> tuple[dict[str, str], int]:
    """The header's fields by lower-case name without spaces, and its length in bytes."""
    fields = {}
    with path.open("rb") as file:
        for line in iter(partial(file.readline, _CHUNK_BYTES), b""):
            key, _, value = line.decode(errors="replace").partition(":" if _is_nrrd(path) else "=")
            fields[key.replace(" ", "").lower()] = value.removeprefix("=").strip()
            if (_is_nrrd(path) and not line.strip()) or "elementdatafile" in fields:
                break
        return fields, file.tell()


def _unit_length_um(path: Path, fields: Mapping[str, str]) -> float | None:
    """By the format's own fields, or the entry that SimpleITK writes for an image that we read."""
    names = re.findall(r'"([^"]*)"', fields.get("spaceunits") or fields.get("units", "")) or [fields.get("unit", "")]
    lengths_um = {micrometres_in(name) for name in names} - {None}
    if len(lengths_um) > 1:
        raise InputError(f"{path.name} has axes in different units; save it with one unit.")
    return next(iter(lengths_um), None)
