"""Reading and writing the segments of a segmentation node, as regions on a lattice in the world."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
import slicer
from vtkmodules.vtkCommonTransforms import vtkTransform

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.slicer_glue.attributes import MADE_BY
from meanshiftseg.slicer_glue.scene import layers
from meanshiftseg.slicer_glue.scene.frames import FrameChange, covering, ijk_to_ras, on_lattice, sample_points
from meanshiftseg.slicer_glue.scene.nodes import require_node
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.translation import tr as _

if TYPE_CHECKING:
    from slicer import vtkMRMLSegmentationNode, vtkOrientedImageData, vtkSegment

_LABELMAP = "Binary labelmap"
_ID_PREFIX = "MeanShift_"


@dataclass(frozen=True, eq=False)
class SegmentContent:
    """What a segment is to hold. ``region`` is in the world; None leaves the segment empty."""

    id: str
    name: str
    color: Sequence[float]
    terminology: str
    region: Volume | None


def new_segment_id() -> str:
    return _ID_PREFIX + uuid4().hex


def discard_voxels(node: vtkMRMLSegmentationNode) -> None:
    """For a node that is about to be destroyed. Slicer would first copy each segment out of its shared layer."""
    segmentation = node.GetSegmentation()
    with slicer.util.NodeModify(node):
        for segment_id in segmentation.GetSegmentIDs():
            segmentation.GetSegment(segment_id).AddRepresentation(_LABELMAP, slicer.vtkOrientedImageData())


class Segments:
    """The segments of a node, seen from a volume that may lie under another transform."""

    def __init__(self, node: vtkMRMLSegmentationNode, volume: PlacedVolume) -> None:
        require_node(node, "vtkMRMLSegmentationNode", _("a segmentation"))
        self._node = node
        self._volume = volume
        self._segmentation = node.GetSegmentation()
        if self._segmentation.GetSourceRepresentationName() != _LABELMAP:
            raise InputError(
                _("The segmentation is made of surfaces; choose one made of binary labelmaps, or a new one.")
            )
        self._to_world = FrameChange(node, None)

    def get(self, segment_id: str) -> vtkSegment | None:
        return self._segmentation.GetSegment(segment_id)

    def footprint(self, segment_id: str) -> layers.Footprint | None:
        """Where a segment lies in the node's own frame, with a digest of its voxels; None if it has none."""
        segment = self._segmentation.GetSegment(segment_id)
        return layers.footprints(segment.GetRepresentation(_LABELMAP)).get(segment.GetLabelValue())

    def region(self, segment_id: str, grid: Grid | None = None) -> Volume | None:
        """The segment's voxels on a grid in the world, by default the volume's; None if it has none there."""
        grid = grid or self._volume.grid
        segment = self._segmentation.GetSegment(segment_id)
        own = layers.label_region(segment.GetRepresentation(_LABELMAP), segment.GetLabelValue())
        if own is None:
            return None
        region = self._to_world.labels(own, grid)
        region = region.crop(grid.common_boxes(region.grid)[1])
        return region.trimmed() if region.voxels.any() else None

    def obstacles(self, grid: Grid, without: Collection[str] = ()) -> list[Volume]:
        """All other segments that reach into a grid in the world, on its lattice."""
        found: list[Volume | None] = []
        for layer, ids in self._layers().items():
            if self._to_world.is_linear and self._view_on(layers.layer_view(layer), grid):
                labels = [self._segmentation.GetSegment(each).GetLabelValue() for each in ids if each in without]
                found += [self._view_on(mask, grid) for mask in layers.without_labels(layer, labels)]
            else:  # resampling segment by segment skips the space between them
                found += [self.region(segment_id) for segment_id in ids if segment_id not in without]
        return [each for each in found if each]

    def change(self, remove: Sequence[str], put: Sequence[SegmentContent]) -> None:
        """Remove some segments, and add others or replace their voxels, as one step of Segment Editor's history."""
        remove = [segment_id for segment_id in remove if self.get(segment_id)]
        if not (remove or put):
            return
        editor = getattr(getattr(slicer.modules, "SegmentEditorWidget", None), "editor", None)
        if editor is not None and editor.segmentationNode() is self._node:
            editor.saveStateForUndo()  # its undo would otherwise drop every segment added since its own last step
        # Told of a removal and an addition together, the slice controllers' segment selectors hide the new segment.
        if remove:
            with self._modifying():
                for segment_id in remove:
                    self._detach(segment_id)
                    self._segmentation.RemoveSegment(segment_id)
        if put:
            with self._modifying():
                self._put(put)

    def lie_on(self, grid: Grid) -> bool:
        """Whether every segment's voxels coincide with those of a grid in the world."""
        views = (self._view_on(layers.layer_view(layer), grid) for layer in self._layers())
        return self._to_world.is_linear and all(views)

    def carry(self, before: Grid, after: Grid) -> None:
        """Move all segments as a grid in the world has moved. No voxel is resampled."""
        own_before, own_after = (self._to_world.inverse.grid(grid).ijk_to_ras() for grid in (before, after))
        motion = vtkTransform()
        motion.SetMatrix((own_after @ np.linalg.inv(own_before)).ravel())
        with self._modifying():
            self._segmentation.ApplyLinearTransform(motion)

    def use_volume_lattice(self, segment_ids: Collection[str]) -> None:
        """Empty these segments, and have the next ones written on the lattice that the volume has now."""
        with self._modifying():
            for segment_id in filter(self.get, segment_ids):
                self._detach(segment_id)
            self._segmentation.SetConversionParameter(_geometry_parameter(), "")

    def _detach(self, segment_id: str) -> None:
        """With an empty labelmap of its own, a segment is removed without a pass over the shared one."""
        segment = self._segmentation.GetSegment(segment_id)
        layers.erase(segment.GetRepresentation(_LABELMAP), segment.GetLabelValue())
        segment.AddRepresentation(_LABELMAP, slicer.vtkOrientedImageData())

    def _put(self, contents: Sequence[SegmentContent]) -> None:
        """Our segments share a layer with each other, and with the segments that Slicer has merged into it."""
        derived: list[str] = []
        self._segmentation.GetContainedRepresentationNames(derived)
        ours = (each for each in self._layers().items() if any(name.startswith(_ID_PREFIX) for name in each[1]))
        shared, members = next(ours, (None, []))
        lattice = self._lattice(shared)
        labels = {each: self._segmentation.GetSegment(each).GetLabelValue() for each in members}
        next_label = max(labels.values(), default=0) + 1
        for content in contents:
            if segment := self.get(content.id):
                layers.erase(segment.GetRepresentation(_LABELMAP), segment.GetLabelValue())
                segment.RemoveAllRepresentations(_LABELMAP)
            if content.id not in labels:
                labels[content.id] = next_label
                next_label += 1
        regions = {
            labels[each.id]: self._to_world.inverse.labels(each.region, lattice) for each in contents if each.region
        }
        layer, overlapping = layers.paint(shared, regions)
        if layer is not shared:
            for segment_id in members:
                self._segmentation.GetSegment(segment_id).AddRepresentation(_LABELMAP, layer)
        for content in contents:
            label = labels[content.id]
            # A segment that overlaps another gets a layer of its own, so that neither loses a voxel.
            own_layer = layers.paint(None, {label: regions[label]})[0] if label in overlapping else layer
            self._attach(content, own_layer or slicer.vtkOrientedImageData(), label)
        for name in derived:
            self._segmentation.CreateRepresentation(name)

    def _attach(self, content: SegmentContent, layer: vtkOrientedImageData, label: int) -> None:
        segment = self.get(content.id) or slicer.vtkSegment()
        segment.SetLabelValue(label)
        segment.AddRepresentation(_LABELMAP, layer)
        if not self.get(content.id):
            segment.SetName(content.name)
            segment.SetColor(*content.color)
            segment.SetTag(slicer.vtkSegment.GetTerminologyEntryTagName(), content.terminology)
            self._segmentation.AddSegment(segment, content.id)

    def _lattice(self, shared: vtkOrientedImageData | None) -> Grid:
        """The grid that covers the volume on the lattice in use, since saving puts all layers on one."""
        to_own = FrameChange(self._volume.node, self._node)
        geometry = self._segmentation.GetConversionParameter(_geometry_parameter())
        if in_use := shared or next(iter(self._layers()), None):
            lattice = layers.layer_grid(in_use)
        elif geometry and not self._node.GetAttribute(MADE_BY):  # an empty one of ours starts afresh
            reference = slicer.vtkOrientedImageData()
            slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, reference, False)
            lattice = layers.layer_grid(reference)
        else:
            self._node.SetReferenceImageGeometryParameterFromVolumeNode(self._volume.node)
            lattice = to_own.grid(self._volume.local.grid)
            if not to_own.is_linear:  # Slicer has ignored the transform
                extent = [end for length in lattice.shape[::-1] for end in (0, length - 1)]
                geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(ijk_to_ras(lattice), extent)
                self._segmentation.SetConversionParameter(_geometry_parameter(), geometry)
        return covering(lattice, to_own.points(sample_points(self._volume.local.grid, 3)))

    def _view_on(self, labels: Volume, grid: Grid) -> Volume | None:
        return on_lattice(Volume(labels.voxels, self._to_world.grid(labels.grid)), grid)

    def _layers(self) -> dict[vtkOrientedImageData, list[str]]:
        """The layers that are not empty, with their segments."""
        members: dict[vtkOrientedImageData, list[str]] = {}
        for segment_id in self._segmentation.GetSegmentIDs():
            layer = self._segmentation.GetSegment(segment_id).GetRepresentation(_LABELMAP)
            members.setdefault(layer, []).append(segment_id)
        return {layer: ids for layer, ids in members.items() if layers.has_voxels(layer)}

    @contextmanager
    def _modifying(self) -> Iterator[None]:
        """The application hears of the change once. Told of each segment, it takes most of a second for each of 500."""
        with slicer.util.NodeModify(self._node):
            yield
            self._segmentation.InvokeEvent(slicer.vtkSegmentation.SourceRepresentationModified)
            self._segmentation.InvokeEvent(slicer.vtkSegmentation.RepresentationModified)


def _geometry_parameter() -> str:
    return slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
