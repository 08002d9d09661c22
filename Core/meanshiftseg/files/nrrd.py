"""Writing NRRD plane by plane. SimpleITK needs the whole image in memory, and cannot declare its unit."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from meanshiftseg.geometry.arrays import Array
from meanshiftseg.geometry.volume import Volume

_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_FLOAT_TYPES = {"float32": "float", "float64": "double"}


def write_nrrd(path: Path, volume: Volume) -> None:
    with path.open("wb") as file:
        file.write(nrrd_header(volume, volume.voxels.dtype, {}))
        file.writelines(gzip_planes(volume.voxels))


def write_vector_nrrd(path: Path, vectors_lps: sitk.Image) -> None:
    voxels = sitk.GetArrayViewFromImage(vectors_lps)
    place = Volume.of(sitk.VectorIndexSelectionCast(vectors_lps, 0))
    path.write_bytes(nrrd_header(place, voxels.dtype, {}, is_vector=True) + b"".join(gzip_planes(voxels)))


def nrrd_header(
    place: Volume, dtype: np.dtype[np.generic], fields: Mapping[str, str], *, is_vector: bool = False
) -> bytes:
    """The header for voxels of ``dtype`` on the grid of ``place``, with ``fields`` as its key/value pairs."""
    grid = place.grid
    *steps, origin = (f"({','.join(map(repr, each.tolist()))})" for each in (*grid.steps_lps.T[::-1], grid.origin_lps))
    axes = [(str(count), step, "domain") for count, step in zip(grid.shape[::-1], steps, strict=True)]
    sizes, directions, kinds = map(" ".join, zip(*[("3", "none", "vector")] * is_vector, *axes, strict=True))
    lines = [
        "NRRD0004",
        f"type: {_FLOAT_TYPES.get(dtype.name, dtype.name)}",
        f"dimension: {3 + is_vector}",
        "space: left-posterior-superior",
        f"sizes: {sizes}",
        f"space directions: {directions}",
        f"space origin: {origin}",
        *(["space units:" + f' "{place.unit}"' * 3] if place.unit else []),
        f"kinds: {kinds}",
        "endian: little",
        "encoding: gzip",
        *(f"{key}:={value}" for key, value in fields.items()),
    ]
    return "\n".join([*lines, "", ""]).encode(errors="replace")


def gzip_planes(planes: Iterable[Array], repeated: Array | None = None) -> Iterator[bytes]:
    """One gzip stream. A full flush makes each plane's bytes stand alone, so ``repeated`` is deflated only once."""
    deflater = zlib.compressobj(level=1, wbits=-15)

    def deflate(plane: Array) -> bytes:
        return deflater.compress(plane.data) + deflater.flush(zlib.Z_FULL_FLUSH)

    deflated_repeat = b"" if repeated is None else deflate(repeated)
    checksum = length = 0
    yield _GZIP_HEADER
    for plane in map(np.ascontiguousarray, planes):
        checksum = zlib.crc32(plane.data, checksum)
        length = length + plane.nbytes
        yield deflated_repeat if plane is repeated else deflate(plane)
    yield deflater.flush() + struct.pack("<II", checksum, length % 2**32)
