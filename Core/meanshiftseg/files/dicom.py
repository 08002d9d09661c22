"""Reading a DICOM series onto a grid that is true to each slice's position.

A tilted gantry gives a sheared grid, with no resampling. Uneven spacing and missing slices are interpolated.
"""

import warnings
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.pixels.utils import iter_pixels

from meanshiftseg.errors import InputError
from meanshiftseg.files.dicom_series import Slice, chosen_series, has_repeats, heights_mm
from meanshiftseg.files.planes import stack_planes
from meanshiftseg.files.reading import check_size
from meanshiftseg.geometry.arrays import Array, Floats
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.study.scan import Source, dicom_date

_ROUNDING_STEPS = 0.1
"""How far a slice may lie from an even grid, because scanners round its position."""

_WIDEST_GAP_STEPS = 3.5
"""Two missing slices in a row are bridged. A wider gap could hide most of a nodule."""

_MOST_UPSAMPLING = 8


class _NeedsFloatsError(Exception):
    """The rescaled values are not 16-bit integers."""


def read_dicom(path: Path, series: int | None) -> tuple[sitk.Image, Source]:
    """The series in mm, with slope and intercept applied: 16-bit where that loses nothing, else float."""
    slices = _series(path, series)
    grid, places = _grid(path, slices)
    source = _source(slices, places, grid.shape[0])
    with warnings.catch_warnings(action="ignore"):
        try:
            return stack_planes(_resampled(_values(slices, np.int16), places, grid.shape[0]), grid, "mm"), source
        except _NeedsFloatsError:
            pass  # start again once the half-built image is freed
        return stack_planes(_resampled(_values(slices, np.float32), places, grid.shape[0]), grid, "mm"), source


def _source(slices: Sequence[Slice], places: Floats, count: int) -> Source:
    slice_at = dict(zip(places.tolist(), slices, strict=True))
    return Source(
        date=dicom_date(slices[0].date),
        series_uid=slices[0].series_uid,
        instance_uids=tuple(slice_at[k].instance_uid if k in slice_at else None for k in range(count)),
        slice_thickness_mm=max(each.thickness_mm for each in slices) or None,
        kernel=slices[0].kernel,
        image_numbers=tuple(slice_at[k].image_number if k in slice_at else None for k in range(count)),
        filled_slices=tuple(k for k in range(count) if k not in slice_at),
    )


def _series(path: Path, number: int | None) -> list[Slice]:
    with warnings.catch_warnings(action="ignore"):  # pydicom quotes the values that it dislikes
        return chosen_series(path, number)


def _grid(path: Path, slices: Sequence[Slice]) -> tuple[Grid, Floats]:
    """An even grid from the first slice to the last, and the k at which each slice lies in it."""
    if has_repeats(slices):
        raise InputError(f"{path.name} has several slices at one position; export each phase or echo on its own.")
    heights = heights_mm(slices) - heights_mm(slices)[0]
    count = len(slices)
    if np.abs(heights / heights[-1] * (count - 1) - np.arange(count)).max() <= _ROUNDING_STEPS:
        places = np.arange(count, dtype=float)
    else:
        gaps = np.diff(heights)
        _check_gaps(path, slices, gaps)
        count = round(heights[-1] / _finer_step(gaps)) + 1
        places = heights / heights[-1] * (count - 1)
        places = np.where(np.abs(places - places.round()) <= _ROUNDING_STEPS, places.round(), places)
    check_size(path, (*slices[0].shape[::-1], count))
    first = slices[0]
    last = slices[-1]
    step_lps = (last.origin_lps - first.origin_lps) / (count - 1)
    grid = Grid((count, *first.shape), first.origin_lps, np.column_stack([step_lps, first.steps_lps]))
    if np.abs(grid.to_kji([each.origin_lps for each in slices])[:, 1:]).max() > 0.5:
        raise InputError(f"{path.name} has slices that do not lie along one line; resample it in Slicer first.")
    return grid, places


def _finer_step(gaps_mm: Floats) -> float:
    """The step of the series' finer part, averaged over the rounding of its positions. One odd gap does not set it."""
    typical_mm = np.quantile(gaps_mm, 0.1, method="lower")
    step_mm = gaps_mm[np.abs(gaps_mm / typical_mm - 1) < 2 * _ROUNDING_STEPS].mean()
    return float(max(step_mm, gaps_mm.mean() / _MOST_UPSAMPLING))


def _check_gaps(path: Path, slices: Sequence[Slice], gaps_mm: Floats) -> None:
    """A gap must be short, or covered by a thick slice beside it."""
    thickness_mm = np.array([each.thickness_mm for each in slices])
    covered_mm = (1 + _ROUNDING_STEPS) * np.maximum(thickness_mm[:-1], thickness_mm[1:])
    usual_mm = np.quantile(gaps_mm, 0.5, method="lower")
    too_wide = np.flatnonzero(gaps_mm > np.maximum(_WIDEST_GAP_STEPS * usual_mm, covered_mm))
    if len(too_wide):
        raise InputError(
            f"{path.name} lacks slices: there is a gap of {gaps_mm[too_wide[0]]:.3g} mm after slice {too_wide[0] + 1} "
            f"of {len(gaps_mm) + 1}; copy or export the whole series again."
        )


def _values(slices: Sequence[Slice], dtype: type[np.number]) -> Iterator[Array]:
    for _, group in groupby(slices, lambda each: each.file):
        frames = list(group)
        for each, stored in zip(frames, _stored_planes(frames), strict=True):
            values = stored.astype(np.float32) * np.float32(each.slope) + np.float32(each.intercept)
            with np.errstate(invalid="ignore"):
                plane = values.astype(dtype, copy=False)
            if dtype is np.int16 and not np.array_equal(plane, values):
                raise _NeedsFloatsError
            yield plane


def _stored_planes(frames: Sequence[Slice]) -> Iterator[Array]:
    """Some frames of one file, before rescaling."""
    if not frames[0].needs_gdcm:
        yield from iter_pixels(frames[0].file, indices=[each.frame for each in frames], raw=True)
        return
    # GDCM brings the JPEG decoders that pydicom lacks. It applies one rescale to all frames, which is undone here.
    try:
        image = sitk.ReadImage(str(frames[0].file), imageIO="GDCMImageIO")
    except RuntimeError:
        raise InputError(
            "A DICOM file is damaged, or compressed in a rare way; export the series uncompressed."
        ) from None
    rescaled = sitk.GetArrayViewFromImage(image)
    applied = min(frames, key=lambda each: each.frame)
    for each in frames:
        yield np.rint((rescaled[each.frame].reshape(each.shape) - applied.intercept) / applied.slope)


def _resampled(planes: Iterator[Array], places: Floats, count: int) -> Iterator[Array]:
    """The planes at k = 0, 1, 2 ..., interpolated between the two slices around each."""
    above = next(planes)
    index = 0
    below = above
    for k in range(count):
        while places[index] < k:
            below = above
            above = next(planes)
            index = index + 1
        if places[index] == k:
            yield above
        else:
            weight = (k - places[index - 1]) / (places[index] - places[index - 1])
            mixed = (1 - weight) * below + weight * above
            yield (np.rint(mixed) if above.dtype == np.int16 else mixed).astype(above.dtype)
