"""Building an image plane by plane, so that it is never in memory twice."""

from collections.abc import Iterable

import numpy as np
import SimpleITK as sitk

from meanshiftseg.geometry.arrays import Array
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume


def stack_planes(planes: Iterable[Array], grid: Grid, unit: str | None) -> sitk.Image:
    """An image of the first plane's type, from one plane for each k of the grid."""
    image = None
    for k, plane in enumerate(planes):
        layer = sitk.GetImageFromArray(plane[np.newaxis])
        if image is None:
            image = sitk.Image(grid.shape[::-1], layer.GetPixelID())
        image[:, :, k : k + 1] = layer
    place(image, grid, unit)
    return image


def place(image: sitk.Image, grid: Grid, unit: str | None) -> None:
    """Put ``image`` on ``grid``. Its unit becomes its only metadata, so no patient's header travels with it."""
    for key in image.GetMetaDataKeys():
        image.EraseMetaData(key)
    model = Volume(np.zeros((1, 1, 1), bool), grid, unit).to_image()
    image.SetOrigin(model.GetOrigin())
    image.SetSpacing(model.GetSpacing())
    image.SetDirection(model.GetDirection())
    for key in model.GetMetaDataKeys():
        image.SetMetaData(key, model.GetMetaData(key))


def in_known_unit(grid: Grid, unit_length_um: float | None) -> tuple[Grid, str | None]:
    """The grid in µm if the file's unit is that or smaller, else in mm; unchanged if the file declares none."""
    if unit_length_um is None:
        return grid, None
    scale, unit = (unit_length_um, "um") if unit_length_um <= 1 else (unit_length_um / 1e3, "mm")
    return Grid(grid.shape, grid.origin_lps * scale, grid.steps_lps * scale), unit
