"""ImageJ and OME-TIFF stacks, with their axes, channels and voxel size."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import SimpleITK as sitk
import tifffile

from meanshiftseg.errors import InputError
from meanshiftseg.files.planes import stack_planes
from meanshiftseg.files.reading import (
    Selection,
    check_readable,
    check_size,
    chosen_index,
    damaged,
    micrometres_in,
    refusing_damage,
)
from meanshiftseg.geometry.arrays import Array
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.study.scan import Optics, Source
from meanshiftseg.translation import tr as _


@dataclass(frozen=True)
class TiffLayout:
    """What a TIFF says about itself.

    ``spacing_um`` is (x, y, z), each None where the file does not say. ``unit_length_um`` is the unit that it used.
    ``optics`` has an entry for each channel, or none.
    """

    axes: str
    shape: tuple[int, ...]
    spacing_um: tuple[float | None, ...]
    unit_length_um: float | None
    optics: tuple[Optics, ...] = ()

    @property
    def channels(self) -> int:
        return self.length("C")

    @property
    def time_points(self) -> int:
        return self.length("T")

    def source(self, channel_index: int) -> Source:
        return Source(optics=self.optics[channel_index]) if channel_index < len(self.optics) else Source()

    def length(self, axis: str) -> int:
        return math.prod(count for name, count in zip(self.axes, self.shape, strict=True) if name == axis)


def describe_tiff(path: str | PathLike[str], axes: str | None = None, series: int | None = None) -> TiffLayout:
    """The layout of a TIFF, without reading its voxels. ``axes`` replaces the file's own."""
    check_readable(Path(path))
    with _opened(Path(path)) as tiff:
        return _layout(Path(path), tiff, chosen_index(Path(path), _("series"), series, len(tiff.series)), axes)


def read_tiff(
    path: Path, selection: Selection, spacing_um: Sequence[float] | None, *, all_channels: bool
) -> tuple[list[sitk.Image], Source]:
    """The chosen channel, or all of them, in µm. Only their planes are read."""
    with _opened(path) as tiff:
        number = chosen_index(path, _("series"), selection.series, len(tiff.series))
        layout = _layout(path, tiff, number, selection.axes)
        _check_is_stack(path, layout)
        moment = chosen_index(path, _("time point"), selection.time_point, layout.time_points)
        chosen = chosen_index(path, _("channel"), selection.channel, layout.channels)
        channels = range(layout.channels) if all_channels else [chosen]
        steps_lps = np.diag(spacing_um or _stated_spacing(path, layout))[:, ::-1]
        grid = Grid(tuple(map(layout.length, "ZYX")), np.zeros(3), steps_lps)
        check_size(path, (*grid.shape[::-1], len(channels)))
        series = tiff.series[number]
        images = [stack_planes(_planes(path, series, layout, moment, each), grid, "um") for each in channels]
        return images, layout.source(chosen)


def member_files(path: Path) -> list[Path]:
    """An OME-TIFF may keep its planes in other files."""
    with _opened(path) as tiff:
        references = ElementTree.fromstring(tiff.ome_metadata or "<none/>").iterfind(".//{*}UUID[@FileName]")
        return sorted(filter(Path.is_file, {path, *(path.parent / each.attrib["FileName"] for each in references)}))


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    """An open TIFF. Where one is cut short, tifffile logs an error and goes on with fewer planes."""
    errors = []
    thread = threading.get_ident()

    def intercept(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno >= logging.ERROR:
            errors.append(record)
        return record.thread != thread

    tifffile.logger().addFilter(intercept)
    try:
        with refusing_damage(path), _tiff_file(path) as tiff:
            if not tiff.series or errors:
                has_gaps = tiff.is_ome and any(page is None for series in tiff.series for page in series)
                raise damaged(path, _("planes are missing") if has_gaps else "")
            yield tiff
            if errors:
                raise damaged(path)
    finally:
        tifffile.logger().removeFilter(intercept)


def _tiff_file(path: Path) -> tifffile.TiffFile:
    """A script that appends a stack plane by plane describes each plane as a series of its own."""
    with tifffile.TiffFile(path) as tiff:
        is_appended = tiff.is_shaped and all(series.ndim == 2 for series in tiff.series)
    return tifffile.TiffFile(path, is_shaped=False) if is_appended else tifffile.TiffFile(path)


def _layout(path: Path, tiff: tifffile.TiffFile, number: int, axes: str | None) -> TiffLayout:
    series = tiff.series[number]
    if (tiff.is_imagej or tiff.is_ome) and series.kind == "generic":
        raise damaged(path, _("its planes do not match its description"))
    kept = [(name, count) for name, count in zip(series.axes, series.shape, strict=True) if count > 1]
    found = "".join(name for name, _count in kept)
    shape = tuple(count for _name, count in kept)
    if axes is None:
        axes = found.replace("I", "Q")
        axes = axes.replace("Q", "Z") if axes.count("Q") == 1 and "Z" not in axes else axes
        axes = axes if "C" in axes else axes.replace("S", "C")
    elif len(axes) != len(shape) or not _names_a_stack(axes.upper()):
        raise InputError(
            _(
                "{file} has the shape {shape}, which the axes {axes!r} do not fit; give a letter for each of its "
                "axes: Z, Y and X, with C and T as needed."
            ).format(file=path.name, shape=shape, axes=axes)
        )
    lengths, units = _ome_spacing(tiff, number) if tiff.is_ome else _imagej_spacing(tiff)
    spacing_um = tuple(map(_in_micrometres, lengths, units))
    optics = _ome_optics(tiff, number) if tiff.is_ome else ()
    return TiffLayout(axes.upper(), shape, spacing_um, _in_micrometres(1, units[0]), optics)


def _names_a_stack(axes: str) -> bool:
    return set("ZYX") <= set(axes) <= set("TZCYX") and len(set(axes)) == len(axes) and "YX" in axes


def _check_is_stack(path: Path, layout: TiffLayout) -> None:
    if len(layout.shape) < 3:
        raise InputError(_("{file} is a single plane; give a z-stack.").format(file=path.name))
    if not _names_a_stack(layout.axes):
        raise InputError(
            _(
                "{file} has the axes {axes} with shape {shape}, which is not a z-stack; if they are mislabelled, "
                "give the right axes, such as ZYX or ZCYX."
            ).format(file=path.name, axes=layout.axes, shape=layout.shape)
        )


def _stated_spacing(path: Path, layout: TiffLayout) -> list[float]:
    stated = {axis: length for axis, length in zip("xyz", layout.spacing_um, strict=True) if length}
    if len(stated) < 3:
        known = ", ".join(f"{axis} = {length:g}" for axis, length in stated.items())
        raise InputError(
            _("{file} does not state its voxel size{detail}; give the spacing along x, y and z in µm.").format(
                file=path.name, detail=_(" (only {known})").format(known=known) if known else ""
            )
        )
    return list(stated.values())


def _ome_spacing(tiff: tifffile.TiffFile, number: int) -> tuple[list[Any], list[Any]]:
    pixels = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image/{*}Pixels")[number]
    names = [f"PhysicalSize{axis}" for axis in "XYZ"]
    return [pixels.get(name) for name in names], [pixels.get(f"{name}Unit", "µm") for name in names]


def _ome_optics(tiff: tifffile.TiffFile, number: int) -> tuple[Optics, ...]:
    root = ElementTree.fromstring(tiff.ome_metadata or "")
    image = root.findall("{*}Image")[number]
    settings = next((each.attrib for each in image.iterfind("{*}ObjectiveSettings")), {})
    lens = next((each.attrib for each in root.iterfind(".//{*}Objective") if each.get("ID") == settings.get("ID")), {})
    aperture = float(lens.get("LensNA") or 0) or None
    immersion_index = float(settings.get("RefractiveIndex") or 0) or None
    emissions_um = [
        _in_micrometres(channel.get("EmissionWavelength"), channel.get("EmissionWavelengthUnit", "nm"))
        for channel in image.iterfind("{*}Pixels/{*}Channel")
    ]
    return tuple(Optics(aperture, each and 1000 * each, immersion_index) for each in emissions_um)


def _imagej_spacing(tiff: tifffile.TiffFile) -> tuple[list[Any], list[Any]]:
    """ImageJ keeps x and y in the resolution tags, as pixels per unit, and z and the units in the description."""
    description = tiff.imagej_metadata or {}
    tags = tiff.pages.first.tags
    resolutions = [tags.valueof(f"{axis}Resolution", (0, 1)) for axis in "XY"]
    lengths = [*(units / pixels if pixels else None for pixels, units in resolutions), description.get("spacing")]
    return lengths, [description.get(f"{axis}unit", description.get("unit", "")) for axis in "xyz"]


def _in_micrometres(length: Any, unit: Any) -> float | None:
    length_um = abs(float(length or 0)) * (micrometres_in(str(unit)) or 0)
    return length_um if 0 < length_um < math.inf else None


def _planes(
    path: Path, series: tifffile.TiffPageSeries, layout: TiffLayout, moment: int, channel: int
) -> Iterator[Array]:
    # A page holds the last axes: Y and X, and sometimes the colour samples too.
    split = next(n for n in range(len(layout.shape)) if math.prod(layout.shape[n:]) == series.keyframe.size)
    for z in range(layout.length("Z")):
        index: list[Any] = [{"T": moment, "C": channel, "Z": z}.get(axis, slice(None)) for axis in layout.axes]
        page = _read_page(path, series, int(np.ravel_multi_index(index[:split], layout.shape[:split])))
        plane = page.reshape(layout.shape[split:])[tuple(index[split:])]
        yield plane.astype({"?": "B", "e": "f"}.get(plane.dtype.char, plane.dtype.char))  # types that ITK has


def _read_page(path: Path, series: tifffile.TiffPageSeries, number: int) -> Array:
    first = series.keyframe
    tiff = series.parent
    assert tiff is not None
    if series.dataoffset is not None:  # one block; above 4 GB, ImageJ lists only its first page
        tiff.filehandle.seek(series.dataoffset + number * first.nbytes)
        return tiff.filehandle.read_array(series.dtype.newbyteorder(tiff.byteorder), first.size)
    page = series[number]
    if page is None:
        raise damaged(path, _("planes are missing"))
    if first.compression in tifffile.TIFF.DECOMPRESSORS:
        with page.parent.filehandle if page.parent.filehandle.closed else nullcontext():  # another file of the set
            page.parent.filehandle.open()
            return page.asarray()
    with PIL.Image.open(page.parent.filehandle.path) as pages:  # tifffile alone cannot decode LZW or JPEG
        pages.seek(page.index)
        return np.asarray(pages)
