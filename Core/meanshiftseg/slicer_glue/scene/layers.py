"""Labelmap layers, in which many segments share one array. Slicer's own tools scan a whole layer for each change."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from scipy import ndimage
from vtkmodules.util.numpy_support import create_vtk_array, get_vtk_array_type, vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.slicer_glue.scene.frames import covering, grid_from, ijk_to_ras

_REMEMBERED_LAYERS = 16


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where a label lies, and a digest that changes when its voxels do."""

    grid: Grid
    digest: str

    @classmethod
    def of(cls, region: Volume) -> "Footprint":
        region = region.trimmed()
        voxels = region.axial().voxels  # saving and reopening may flip an axis
        digest = hashlib.blake2b(repr(voxels.shape).encode() + np.packbits(voxels).tobytes(), digest_size=8)
        return cls(region.grid, digest.hexdigest())


# By VTK's modification time, which no two objects or states share.
_footprints: dict[int, dict[int, Footprint]] = {}


def layer_grid(layer: Any) -> Grid:
    matrix = vtkMatrix4x4()
    layer.GetImageToWorldMatrix(matrix)
    return grid_from(matrix, layer.GetExtent())


def has_voxels(layer: Any) -> bool:
    return bool(layer and not layer.IsEmpty() and layer.GetPointData().GetScalars())


def layer_view(layer: Any) -> Volume:
    grid = layer_grid(layer)
    return Volume(vtk_to_numpy(layer.GetPointData().GetScalars()).reshape(grid.shape), grid)


def footprints(layer: Any) -> dict[int, Footprint]:
    """The footprint of each label. The layer is scanned only after someone else has changed it."""
    if not has_voxels(layer):
        return {}
    if layer.GetMTime() not in _footprints:
        used = layer_view(layer).trimmed()
        boxes = ndimage.find_objects(used.voxels if used.voxels.dtype.kind in "iu" else used.voxels.astype(np.int32))
        found = {n: Footprint.of(_label_in(used.crop(box), n)) for n, box in enumerate(boxes, 1) if box}
        _remember(layer, found)
    return _footprints[layer.GetMTime()]


def label_region(layer: Any, label: int) -> Volume | None:
    """One label's voxels as booleans, cropped; None if it has none."""
    if not (footprint := footprints(layer).get(label)):
        return None
    labels = layer_view(layer)
    return _label_in(labels.crop(labels.grid.box_of(footprint.grid)), label)


def erase(layer: Any, label: int) -> None:
    known = dict(footprints(layer))
    if footprint := known.pop(label, None):
        labels = layer_view(layer)
        voxels = labels.voxels[labels.grid.box_of(footprint.grid)]
        voxels[voxels == label] = 0
        _changed(layer, known)


def paint(layer: Any, regions: dict[int, Volume]) -> Any:
    """Give each label the free voxels of its region. Returns the layer, or a larger one that takes its place."""
    known = dict(footprints(layer))
    layer = _with_room(layer, [region.grid for region in regions.values()], max(regions))
    labels = layer_view(layer)
    for label, region in regions.items():
        voxels = labels.voxels[labels.grid.box_of(region.grid)]
        taken = region.voxels & (voxels == 0)
        voxels[taken] = label
        if taken.any():
            known[label] = Footprint.of(region.with_voxels(taken))
    _changed(layer, known)
    return layer


def _with_room(layer: Any, grids: Sequence[Grid], top_label: int) -> Any:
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


def _changed(layer: Any, known: dict[int, Footprint]) -> None:
    _footprints.pop(layer.GetMTime(), None)
    # Marking the image itself would make Slicer discard the closed surfaces of every segment.
    layer.GetPointData().GetScalars().Modified()
    _remember(layer, known)


def _remember(layer: Any, known: dict[int, Footprint]) -> None:
    _footprints[layer.GetMTime()] = known
    for stale in list(_footprints)[:-_REMEMBERED_LAYERS]:
        del _footprints[stale]
