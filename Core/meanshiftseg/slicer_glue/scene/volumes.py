"""Volume nodes as the images that the pipelines take, and back."""

from dataclasses import replace
from typing import Any

import numpy as np
import slicer
from numpy.typing import ArrayLike
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.measurement.hounsfield import value_range
from meanshiftseg.slicer_glue.scene.frames import FrameChange, covering, grid_from, ijk_to_ras, sample_points
from meanshiftseg.translation import tr as _

UNIT_ATTRIBUTE = "MeanShiftSegmentation.Unit"
"""Declares a volume's length unit, since Slicer's own unit is one setting for the whole application."""


def require_node(node: Any, class_name: str, description: str) -> None:
    if not (isinstance(node, slicer.vtkMRMLNode) and node.IsA(class_name) and node.GetScene()):
        raise InputError(
            _("Expected {description} in the scene, not {kind}; pass a {class_name}.").format(
                description=description, kind=type(node).__name__, class_name=class_name
            )
        )


class PlacedVolume:
    """A volume node where it lies in the world, which is where objects are segmented and measured."""

    def __init__(self, node: Any) -> None:
        require_node(node, "vtkMRMLScalarVolumeNode", "a volume")
        data = node.GetImageData()
        if data is None or not data.GetPointData().GetScalars() or data.GetNumberOfScalarComponents() != 1:
            raise InputError(_("The volume is empty or has several values per voxel; choose a volume of one channel."))
        matrix = vtkMatrix4x4()
        node.GetIJKToRASMatrix(matrix)
        self.node = node
        self.to_world = FrameChange(node, None)
        self.local = Volume(
            slicer.util.arrayFromVolume(node), grid_from(matrix, data.GetExtent()), node.GetAttribute(UNIT_ATTRIBUTE)
        )
        self.grid = self._fitted = self.to_world.grid(self.local.grid)
        if not self.to_world.is_linear:
            self.grid = covering(self._fitted, self.to_world.points(sample_points(self.local.grid, 5)))

    def image(self, near_lps: ArrayLike | None = None, reach: float | None = None) -> Volume:
        """A view of the node's voxels. Under a non-linear transform: a copy of those within reach of the points."""
        if self.to_world.is_linear:
            return replace(self.local, grid=self.grid)
        grid = self.grid
        if near_lps is not None and reach is not None:
            boxes = [grid.box_around(point, reach) for point in np.reshape(near_lps, (-1, 3))]
            along_axes = zip(*boxes, strict=True)
            grid = grid.crop(tuple(slice(min(s.start for s in axis), max(s.stop for s in axis)) for axis in along_axes))
        return self.to_world.resampled(self.local, grid, smooth=True, outside=value_range(self.local)[0])

    def channel(self, node: Any, like: Volume) -> Volume:
        """Another channel of the same stack, placed as this one is, on the grid of an ``image``."""
        local = self.local.with_voxels(slicer.util.arrayFromVolume(node))
        if local.voxels.shape != self.local.grid.shape:
            raise InputError(
                _("The channel {name} has another size than the volume; import the stack again.").format(
                    name=node.GetName()
                )
            )
        if self.to_world.is_linear:
            return like.with_voxels(local.voxels)
        return self.to_world.resampled(local, like.grid, smooth=True)

    def around(self, region: Volume) -> Volume:
        """An ``image`` that holds a region and its surroundings."""
        size = float(np.linalg.norm(region.grid.spacing_kji * np.add(region.grid.shape, 10)))
        return self.image(region.grid.to_lps(np.divide(region.grid.shape, 2)), size)

    def store_ellipsoid(self, ellipsoid: Ellipsoid) -> list[Any]:
        """Plain numbers in the volume's own frame, which stay true when the volume is moved."""
        local = _regridded(ellipsoid, self._fitted, self.local.grid)
        return [local.center.tolist(), local.matrix.tolist()]

    def restore_ellipsoid(self, stored: list[Any]) -> Ellipsoid:
        return _regridded(Ellipsoid.from_matrix(*stored), self.local.grid, self._fitted)


def _regridded(ellipsoid: Ellipsoid, source: Grid, target: Grid) -> Ellipsoid:
    return ellipsoid.mapped(target.steps_lps @ source.lps_to_kji, target.to_lps(source.to_kji(np.zeros(3))))


def add_volume(image: Image, name: str) -> Any:
    """A copy of an image as a new volume node, with its unit. Voxels of three values make a vector volume."""
    volume = Volume.of(image)
    node = slicer.vtkMRMLVectorVolumeNode() if volume.voxels.ndim == 4 else slicer.vtkMRMLScalarVolumeNode()
    node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    node.SetAttribute(UNIT_ATTRIBUTE, volume.unit)
    node.SetIJKToRASMatrix(ijk_to_ras(volume.grid))
    slicer.util.updateVolumeFromArray(node, volume.voxels)
    slicer.mrmlScene.AddNode(node)  # only now, since a selector may pick it at once
    node.CreateDefaultDisplayNodes()
    return node


def view_layers() -> list[Any]:
    """The nodes that say which volumes each slice view shows."""
    return slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode")


def is_out_of_view(node: Any) -> bool:
    """Whether there are slice views, and none shows this volume."""
    shown = [(view.GetBackgroundVolumeID(), view.GetForegroundVolumeID()) for view in view_layers()]
    return bool(shown) and not any(node.GetID() in pair for pair in shown)


def show_volume(node: Any) -> None:
    application = slicer.modules.volumes.logic().GetApplicationLogic()
    application.GetSelectionNode().SetActiveVolumeID(node.GetID())
    application.PropagateBackgroundVolumeSelection()
