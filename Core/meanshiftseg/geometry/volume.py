"""Voxels on a grid: the form in which the core holds an image, without copying it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Array, Box
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.source import Source
from meanshiftseg.translation import tr as _

UNIT_KEY = "unit"
"""The image metadata entry that declares the length unit: "mm" or "um"."""
_FILLED_SLICES_KEY = "filled_slices"
_THICKNESS_KEY = "slice_thickness_mm"
_OUR_KEYS = (UNIT_KEY, _FILLED_SLICES_KEY, _THICKNESS_KEY)
_IN_MEMORY = "_meanshiftseg_source"
"""An attribute of the Python object, and no metadata entry, so that saving the image cannot write a patient's ID."""
_IN_MEMORY_FIELDS = ("date", "patient_id", "kernel", "channel_name", "optics")

Image: TypeAlias = "sitk.Image | Volume"

_AXIS_ORDERS = tuple(permutations(range(3)))


class _ImageMemory:
    """Lends an image's memory to numpy and keeps it alive, which the views of SimpleITK 2.5 do not."""

    def __init__(self, image: sitk.Image, *, is_read_only: bool = True) -> None:
        self._image = image
        interface = sitk.GetArrayViewFromImage(image).__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], is_read_only)}


@dataclass(frozen=True, eq=False)
class Volume:
    """``voxels`` is indexed (k, j, i). ``unit`` is the length unit, where one is declared.

    ``source`` counts the slices of the whole image, so a crop or a reordered view does not have it.
    """

    voxels: Array = field(repr=False)
    grid: Grid
    unit: str | None = None
    source: Source = field(default=Source(), repr=False)

    @classmethod
    def of(cls, image: Image) -> "Volume":
        """A read-only view of a scalar image. A 2D image becomes a single slice, as thick as its pixels are wide."""
        if isinstance(image, Volume):
            return image
        if not isinstance(image, sitk.Image):
            raise InputError(
                _("Expected a SimpleITK image, not {kind}; load one with read_image.").format(kind=type(image).__name__)
            )
        if image.GetDimension() not in (2, 3) or image.GetNumberOfComponentsPerPixel() != 1:
            raise InputError(
                _(
                    "Expected a 2D or 3D image with one real value per voxel, not a {dimension}D image of {kind}; "
                    "choose one channel and time point of a stack."
                ).format(dimension=image.GetDimension(), kind=image.GetPixelIDTypeAsString())
            )
        count = image.GetDimension()
        steps_lps = np.eye(3) * plane_thickness(image.GetSpacing())
        steps_lps[:count, :count] = np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing()
        grid = Grid((*image.GetSize(), 1)[2::-1], np.array((*image.GetOrigin(), 0.0)[:3]), steps_lps[:, ::-1])
        noted = {key: image.GetMetaData(key) for key in _OUR_KEYS if image.HasMetaDataKey(key)}
        source = Source(
            slice_thickness_mm=float(noted.get(_THICKNESS_KEY, 0)) or None,
            filled_slices=tuple(map(int, noted.get(_FILLED_SLICES_KEY, "").split())),
            **getattr(image, _IN_MEMORY, {}),
        )
        return cls(np.asarray(_ImageMemory(image)).reshape(grid.shape), grid, noted.get(UNIT_KEY), source)

    @property
    def slice_mm(self) -> float:
        """The coarsest resolution of a scan: its slices may be thicker than they are far apart."""
        return float(max(*self.grid.spacing_kji, self.source.slice_thickness_mm or 0))

    def to_image(self) -> sitk.Image:
        """A copy; booleans become uint8."""
        voxels = self.voxels.view(np.uint8) if self.voxels.dtype == bool else self.voxels
        return place(sitk.GetImageFromArray(voxels), self.grid, self.unit, self.source)

    def in_unit(self, unit: str | None) -> "Volume":
        """The same volume, with ``unit`` if it declares none. It is never relabelled."""
        return replace(self, unit=agreed_unit(self.unit, unit))

    def with_voxels(self, voxels: Array) -> "Volume":
        """Other values in the same place."""
        return replace(self, voxels=voxels)

    def crop(self, box: Box) -> "Volume":
        """A view of a box that lies inside the grid."""
        return Volume(self.voxels[box], self.grid.crop(box), self.unit)

    def around(self, other: Grid, margin_kji: Sequence[int]) -> "Volume":
        """A view of another crop of this lattice with a margin of voxels, as far as that lies inside."""
        parts = zip(self.grid.box_of(other), margin_kji, strict=True)
        wider = self.grid.crop(tuple(slice(part.start - n, part.stop + n) for part, n in parts))
        return self.crop(self.grid.common_boxes(wider)[0])

    def bounding_box(self) -> Box:
        """The smallest box around the non-zero voxels; the first voxel if there are none."""
        in_plane = np.asarray(self.voxels.any(axis=0))
        used = [np.flatnonzero(line) for line in (self.voxels.any(axis=(1, 2)), in_plane.any(1), in_plane.any(0))]
        return tuple(slice(int(each[0]), int(each[-1]) + 1) if len(each) else slice(0, 1) for each in used)

    def trimmed(self) -> "Volume":
        """A view of the bounding box."""
        return self.crop(self.bounding_box())

    def on(self, grid: Grid) -> "Volume":
        """A copy on another crop of the same lattice, zero where this one has no voxels."""
        here, there = grid.common_boxes(self.grid)
        voxels = np.zeros(grid.shape, self.voxels.dtype)
        voxels[here] = self.voxels[there]
        return Volume(voxels, grid, self.unit)

    def oriented_like(self, steps_lps: Array) -> "Volume":
        """A view with the axes reordered and flipped to run as nearly as they can along the given columns."""
        if steps_lps is self.grid.steps_lps:
            return Volume(self.voxels, self.grid, self.unit)
        alignment = (steps_lps / np.linalg.norm(steps_lps, axis=0)).T @ (self.grid.steps_lps / self.grid.spacing_kji)
        order = max(_AXIS_ORDERS, key=lambda order: sum(abs(alignment[new, old]) for new, old in enumerate(order)))
        signs = [1 if alignment[new, old] >= 0 else -1 for new, old in enumerate(order)]
        voxels = self.voxels.transpose(order)[:: signs[0], :: signs[1], :: signs[2]]
        steps = self.grid.steps_lps[:, order]
        origin_lps = self.grid.origin_lps + steps @ (np.less(signs, 0) * np.subtract(voxels.shape, 1))
        return Volume(voxels, Grid(voxels.shape, origin_lps, steps * signs), self.unit)

    def axial(self) -> "Volume":
        """A view whose k, j and i run nearest to S, P and L, so that how the file was ordered has no effect."""
        return self.oriented_like(self.grid.steps_lps if self.grid.is_axial else np.eye(3)[::-1])


def plane_thickness(pixel_size: Sequence[float]) -> float:
    """What stands in for the thickness of a 2D image, so that it can be held and shown as a volume."""
    return math.sqrt(pixel_size[0] * pixel_size[1])


def agreed_unit(declared: str | None, unit: str | None) -> str | None:
    """An image's unit, given the one that it declares and the one that the user names."""
    if unit not in (None, "um", "mm"):
        raise InputError(_("The unit is {unit!r}; give um or mm.").format(unit=unit))
    if unit and declared and unit != declared:
        raise InputError(
            _(
                "The image is in {declared}, or was converted to that, and not in {unit}; leave out the unit and give"
                " lengths in {declared}, or read it with both its spacing and that unit."
            ).format(declared=declared.replace("u", "µ"), unit=unit.replace("u", "µ"))
        )
    return unit or declared


def place(image: sitk.Image, grid: Grid, unit: str | None, source: Source) -> sitk.Image:
    """Put ``image`` on ``grid``. It loses its own metadata, so that no patient's header travels with it."""
    image.SetOrigin(grid.origin_lps.tolist())
    image.SetSpacing(grid.spacing_kji[::-1].tolist())
    image.SetDirection((grid.steps_lps / grid.spacing_kji)[:, ::-1].ravel().tolist())
    for key in image.GetMetaDataKeys():
        image.EraseMetaData(key)
    values = (unit, " ".join(map(str, source.filled_slices)), source.slice_thickness_mm)
    for key, value in zip(_OUR_KEYS, values, strict=True):
        if value:
            image.SetMetaData(key, str(value))
    setattr(image, _IN_MEMORY, {name: getattr(source, name) for name in _IN_MEMORY_FIELDS})
    return image


def blank_image(shape_kji: Sequence[int], dtype: np.dtype[np.generic]) -> tuple[sitk.Image, Array]:
    """An image of zeros, and an array through which to fill it without a second copy."""
    image = sitk.Image(
        [int(each) for each in shape_kji[::-1]], sitk.GetImageFromArray(np.zeros((1, 1), dtype)).GetPixelID()
    )
    return image, np.asarray(_ImageMemory(image, is_read_only=False))
