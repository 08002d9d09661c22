"""Reading an image of any supported format."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.files import itk_formats
from meanshiftseg.files.nifti import read_nifti
from meanshiftseg.files.planes import place
from meanshiftseg.files.reading import (
    VENDOR_SUFFIXES,
    Selection,
    check_readable,
    checked_spacing,
    chosen_index,
    damaged,
    looks_like_dicom,
    refusing_damage,
)
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.study.scan import Source
from meanshiftseg.translation import tr as _

FilePath: TypeAlias = str | PathLike[str]
Spacing: TypeAlias = Sequence[float]

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
NIFTI_SUFFIXES = (".nii", ".nii.gz")
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, *NIFTI_SUFFIXES, *itk_formats.SUFFIXES)


def read_image(
    path: FilePath,
    channel: int | None = None,
    spacing: Spacing | None = None,
    *,
    time_point: int | None = None,
    series: int | None = None,
    axes: str | None = None,
) -> sitk.Image:
    """Read a 3D image: NRRD, NIfTI, MetaImage, ImageJ or OME-TIFF, or DICOM.

    Parameters
    ----------
    path
        A file, or a folder of DICOM files. One file of a DICOM series stands for the whole series.
    channel, time_point
        Which to read where there are several, counting from 1 as in Fiji.
    spacing
        The voxel size along x, y and z, in place of the file's; in µm for a TIFF.
    series
        Which to read from a DICOM folder or OME-TIFF that holds several.
    axes
        The order of a TIFF's axes, such as "ZCYX", in place of the file's.

    Returns
    -------
    The image in LPS. Its only metadata entry is "unit", where the file declares one; TIFFs are converted to µm.
    """
    selection = Selection(channel=channel, time_point=time_point, series=series, axes=axes)
    (image,), _source = read_selection(Path(path), selection, spacing, all_channels=False)
    return image


def read_channels(
    path: FilePath,
    spacing: Spacing | None = None,
    *,
    time_point: int | None = None,
    series: int | None = None,
    axes: str | None = None,
) -> list[sitk.Image]:
    """Every channel of an image, in order. The arguments are those of ``read_image``."""
    selection = Selection(channel=1, time_point=time_point, series=series, axes=axes)
    return read_selection(Path(path), selection, spacing, all_channels=True)[0]


def read_selection(
    path: Path, selection: Selection, spacing: Spacing | None, *, all_channels: bool
) -> tuple[list[sitk.Image], Source]:
    """The chosen channel alone, or all of them once the choice is known to be valid, and what the file said."""
    spacing = None if spacing is None else checked_spacing(spacing)
    path = path.absolute()  # "." has no name
    name = path.name.lower()
    with refusing_damage(path), np.errstate(all="ignore"):
        check_readable(path)
        _check_choices_apply(path, selection)
        source = Source()
        # pydicom and tifffile load only when needed: the first is slow to import, and Slicer may lack the second.
        if is_dicom(path):
            from meanshiftseg.files.dicom import read_dicom

            image, source = read_dicom(path, selection.series)
            channels = [image]
        elif name.endswith(TIFF_SUFFIXES):
            from meanshiftseg.files.tiff import read_tiff

            return read_tiff(path, selection, spacing, all_channels=all_channels)
        elif name.endswith(NIFTI_SUFFIXES):
            channels = read_nifti(path, selection.time_point)
        else:
            channels = itk_formats.read_channels(path, selection.time_point, needs_spacing=spacing is None)
        chosen = chosen_index(path, "channel", selection.channel, len(channels))
        return [_respaced(path, image, spacing) for image in (channels if all_channels else [channels[chosen]])], source


def is_dicom(path: Path) -> bool:
    """Whether ``read_image`` takes ``path`` for DICOM, whose files may have any name."""
    return path.is_dir() or not path.name.lower().endswith(IMAGE_SUFFIXES + VENDOR_SUFFIXES)


def source_files(path: Path) -> list[Path]:
    """The files that reading ``path`` depends on."""
    with refusing_damage(path):
        check_readable(path)
        if is_dicom(path):
            return sorted(filter(looks_like_dicom, path.rglob("*") if path.is_dir() else path.parent.iterdir()))
        if path.name.lower().endswith(TIFF_SUFFIXES):
            from meanshiftseg.files.tiff import member_files

            return member_files(path)
        data = itk_formats.data_file(path) if path.name.lower().endswith(itk_formats.SUFFIXES) else path
        if data is None:
            return sorted(filter(Path.is_file, path.parent.iterdir()))
        return [path, data] if data != path and data.is_file() else [path]


def _check_choices_apply(path: Path, selection: Selection) -> None:
    """A choice that this format has no use for must not pass as if it had been honoured."""
    if is_dicom(path):
        chosen_index(path, "time point", selection.time_point, 1)
    elif not path.name.lower().endswith(TIFF_SUFFIXES):
        chosen_index(path, "series", selection.series, 1)
    if selection.axes and not path.name.lower().endswith(TIFF_SUFFIXES):
        raise InputError(
            _("{file} is not a TIFF, so its axes cannot be reordered; leave them out.").format(file=path.name)
        )


def _respaced(path: Path, image: sitk.Image, spacing: Spacing | None) -> sitk.Image:
    volume = Volume.of(image)
    grid = volume.grid
    if not np.isfinite([*grid.origin_lps, grid.voxel_volume]).all() or not grid.voxel_volume:
        raise damaged(path, "its voxels have no size or position")
    if spacing is not None:
        place(image, replace(grid, steps_lps=grid.steps_lps / grid.spacing_kji * spacing[::-1]), volume.unit)
    return image
