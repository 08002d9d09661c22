"""Labelmap layers, in which many segments share one array. Slicer's own tools scan a whole layer for each change."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import slicer
from vtkmodules.util.numpy_support import create_vtk_array, get_vtk_array_type, vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.labels import label_regions
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.slicer_glue.scene.frames import covering, grid_from, ijk_to_ras

if TYPE_CHECKING:
    from slicer import vtkOrientedImageData
_REMEMBERED_LAYERS = 16


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where a label lies, and a digest that changes when its voxels do."""

    grid: Grid
    digest: str

    @classmethod
    def of(cls, region: Volume) -> Footprint:
        region = region.trimmed()
        voxels = region.axial().voxels  # saving and reopening may flip an axis
        digest = hashlib.blake2b(repr(voxels.shape).encode() + np.packbits(voxels).tobytes(), digest_size=8)
        return cls(region.grid, digest.hexdigest())


# By VTK's modification time, which no two objects or states share.
_footprints: dict[int, dict[int, Footprint]] = {}


def layer_grid(layer: vtkOrientedImageData) -> Grid:
    matrix = vtkMatrix4x4()
    layer.GetImageToWorldMatrix(matrix)
    return grid_from(matrix, layer.GetExtent())


def has_voxels(layer: vtkOrientedImageData) -> bool:
    return bool(layer and not layer.IsEmpty() and layer.GetPointData().GetScalars())


def layer_view(layer: vtkOrientedImageData) -> Volume:
    grid = layer_grid(layer)
    return Volume(vtk_to_numpy(layer.GetPointData().GetScalars()).reshape(grid.shape), grid)


def footprints(layer: vtkOrientedImageData) -> dict[int, Footprint]:
    """The footprint of each label. The layer is scanned only after someone else has changed it."""
    if not has_voxels(layer):
        return {}
    if layer.GetMTime() not in _footprints:
        found = {label: Footprint.of(region) for label, region in label_regions(layer_view(layer)).items()}
        _remember(layer, found)
    return _footprints[layer.GetMTime()]


def label_region(layer: vtkOrientedImageData, label: int) -> Volume | None:
    """One label's voxels as booleans, cropped; None if it has none."""
    if not (footprint := footprints(layer).get(label)):
        return None
    labels = layer_view(layer)
    return _label_in(labels.crop(labels.grid.box_of(footprint.grid)), label)


def erase(layer: vtkOrientedImageData, label: int) -> None:
    known = dict(footprints(layer))
    if footprint := known.pop(label, None):
        labels = layer_view(layer)
        voxels = labels.voxels[labels.grid.box_of(footprint.grid)]
        voxels[voxels == label] = 0
        _changed(layer, known)


def paint(
    layer: vtkOrientedImageData | None, regions: dict[int, Volume]
) -> tuple[vtkOrientedImageData | None, list[int]]:
    """Give each label its region. Returns the layer, or a larger one in its place, and the labels that did not fit.

    A region that overlaps another label is left out whole.
    """
    if not regions:
        return layer, []
    known = dict(footprints(layer))
    layer = _with_room(layer, [region.grid for region in regions.values()], max(regions))
    labels = layer_view(layer)
    overlapping = []
    for label, region in regions.items():
        voxels = labels.voxels[labels.grid.box_of(region.grid)]
        if voxels[region.voxels].any():
            overlapping.append(label)
        elif region.voxels.any():
            voxels[region.voxels] = label
            known[label] = Footprint.of(region)
    _changed(layer, known)
    return layer, overlapping


def without_labels(layer: vtkOrientedImageData, labels: Collection[int]) -> list[Volume]:
    """Masks that together hold a layer's voxels but for some labels. They are views, as far as they can be."""
    view = layer_view(layer)
    known = footprints(layer)
    left_out = [view.grid.box_of(known[label].grid) for label in labels if label in known]
    if not left_out:
        return [view]
    if len(known) == len(left_out):
        return []
    box = tuple(slice(min(s.start for s in axis), max(s.stop for s in axis)) for axis in zip(*left_out, strict=True))
    masks = [view.crop(box).with_voxels(~np.isin(view.voxels[box], [0, *labels]))]
    for axis in range(3):  # the six slabs around the box
        for side in (slice(0, box[axis].start), slice(box[axis].stop, view.grid.shape[axis])):
            whole = [slice(0, length) for length in view.grid.shape]
            masks.append(view.crop((*box[:axis], side, *whole[axis + 1 :])))
    return [mask for mask in masks if mask.voxels.size]


def _with_room(layer: vtkOrientedImageData | None, grids: Sequence[Grid], top_label: int) -> vtkOrientedImageData:
    old = layer_view(layer) if has_voxels(layer) else None
    grids = [old.grid, *grids] if old else grids
    grid = covering(grids[0], [each.to_lps(end) for each in grids for end in ((0, 0, 0), np.subtract(each.shape, 1))])
    dtype = np.promote_types(np.min_scalar_type(top_label), old.voxels.dtype if old else np.uint8)
    if old and old.grid.shape == grid.shape and old.voxels.dtype == dtype:
        return layer
    scalars = create_vtk_array(get_vtk_array_type(dtype))
    scalars.SetNumberOfTuples(int(np.prod(grid.shape)))
    larger = slicer.vtkOrientedImageData()
    larger.SetDimensions(grid.shape[::-1])
    larger.SetImageToWorldMatrix(ijk_to_ras(grid))
    larger.GetPointData().SetScalars(scalars)
    voxels = layer_view(larger).voxels
    voxels.fill(0)
    if old:
        for footprint in footprints(layer).values():
            voxels[grid.box_of(footprint.grid)] = old.voxels[old.grid.box_of(footprint.grid)]
    return larger


def _label_in(labels: Volume, label: int) -> Volume:
    return labels.with_voxels(labels.voxels == label)


def _changed(layer: vtkOrientedImageData, known: dict[int, Footprint]) -> None:
    _footprints.pop(layer.GetMTime(), None)
    # Marking the image itself would make Slicer discard the closed surfaces of every segment.
    layer.GetPointData().GetScalars().Modified()
    _remember(layer, known)


def _remember(layer: vtkOrientedImageData, known: dict[int, Footprint]) -> None:
    _footprints[layer.GetMTime()] = known
    for stale in list(_footprints)[:-_REMEMBERED_LAYERS]:
        del _footprints[stale]
