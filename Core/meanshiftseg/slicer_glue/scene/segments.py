"""Reading and writing the segments of a segmentation node, as regions on a lattice in the world."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import slicer

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.slicer_glue.scene import layers
from meanshiftseg.slicer_glue.scene.frames import FrameChange, covering, ijk_to_ras, on_lattice, sample_points
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume, require_node
from meanshiftseg.translation import tr as _

_LABELMAP = "Binary labelmap"
_ID_PREFIX = "MeanShift_"


@dataclass(frozen=True, eq=False)
class NewSegment:
    id: str
    name: str
    color: Sequence[float]
    terminology: str
    region: Volume


def new_segment_id() -> str:
    return _ID_PREFIX + uuid4().hex


class Segments:
    """The segments of a node, seen from a volume that may lie under another transform."""

    def __init__(self, node: Any, volume: PlacedVolume) -> None:
        require_node(node, "vtkMRMLSegmentationNode", "a segmentation")
        self._node, self._volume, self._segmentation = node, volume, node.GetSegmentation()
        if self._segmentation.GetSourceRepresentationName() != _LABELMAP:
            raise InputError(
                _("The segmentation is made of surfaces; choose one made of binary labelmaps, or a new one.")
            )
        self._to_world = FrameChange(node, None)

    def get(self, segment_id: str) -> Any:
        return self._segmentation.GetSegment(segment_id)

    def digest(self, segment_id: str) -> str:
        """Changes when the segment's voxels do; empty if it has none."""
        footprint = layers.footprints(self._layer(segment_id)).get(self.get(segment_id).GetLabelValue())
        return footprint.digest if footprint else ""

    def region(self, segment_id: str) -> Volume | None:
        """The segment's voxels inside the volume, on the volume's lattice in the world."""
        own = layers.label_region(self._layer(segment_id), self.get(segment_id).GetLabelValue())
        if own is None:
            return None
        region = self._to_world.labels(own, self._volume.grid)
        region = region.crop(self._volume.grid.common_boxes(region.grid)[1])
        return region.trimmed() if region.voxels.any() else None

    def obstacles(self, grid: Grid, without: Collection[str] = ()) -> list[Volume]:
        """All other segments, on the lattice of a world grid."""
        found: list[Volume | None] = []
        for layer, ids in self._layers().items():
            if any(segment_id in without for segment_id in ids):
                found += [self.region(segment_id) for segment_id in ids if segment_id not in without]
            elif self._to_world.is_linear and (view := self._view_on(layer, grid)):
                found.append(view)
            else:  # resampling segment by segment skips the space between them
                found += map(self.region, ids)
        return [each for each in found if each]

    def change(self, remove: Sequence[str], add: Sequence[NewSegment]) -> None:
        """Remove and add segments, as one step of Segment Editor's history."""
        remove = [segment_id for segment_id in remove if self.get(segment_id)]
        if not (remove or add):
            return
        with self._editing():
            derived: list[str] = []
            self._segmentation.GetContainedRepresentationNames(derived)
            for segment_id in remove:
                layers.erase(self._layer(segment_id), self.get(segment_id).GetLabelValue())
                # With a labelmap of its own, a segment is removed without a pass over the shared one.
                self.get(segment_id).AddRepresentation(_LABELMAP, slicer.vtkOrientedImageData())
                self._segmentation.RemoveSegment(segment_id)
            if add:
                self._add(add)
                for name in derived:
                    self._segmentation.CreateRepresentation(name)

    def _add(self, new: Sequence[NewSegment]) -> None:
        """Our segments share a layer with each other and with the segments that Slicer has merged into it."""
        ours = (each for each in self._layers().items() if any(name.startswith(_ID_PREFIX) for name in each[1]))
        old, sharing = next(ours, (None, []))
        lattice = self._lattice(old or next(iter(self._layers()), None))
        first = max((self.get(each).GetLabelValue() for each in sharing), default=0) + 1
        regions = {n: self._to_world.inverse.labels(each.region, lattice) for n, each in enumerate(new, first)}
        layer = layers.paint(old, regions)
        if layer is not old:
            for segment_id in sharing:
                self.get(segment_id).AddRepresentation(_LABELMAP, layer)
        for label, each in zip(regions, new, strict=True):
            segment = slicer.vtkSegment()
            segment.SetName(each.name)
            segment.SetColor(*each.color)
            segment.SetTag(slicer.vtkSegment.GetTerminologyEntryTagName(), each.terminology)
            segment.SetLabelValue(label)
            segment.AddRepresentation(_LABELMAP, layer)
            self._segmentation.AddSegment(segment, each.id)

    def _lattice(self, in_use: Any) -> Grid:
        """The grid that covers the volume on the lattice in use, since saving puts all layers on one."""
        to_own = FrameChange(self._volume.node, self._node)
        name = slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
        reference = slicer.vtkOrientedImageData()
        if in_use:
            lattice = layers.layer_grid(in_use)
        elif geometry := self._segmentation.GetConversionParameter(name):
            slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, reference, False)
            lattice = layers.layer_grid(reference)
        else:
            self._node.SetReferenceImageGeometryParameterFromVolumeNode(self._volume.node)
            lattice = to_own.grid(self._volume.local.grid)
            if not to_own.is_linear:  # Slicer has ignored the transform
                extent = [end for length in lattice.shape[::-1] for end in (0, length - 1)]
                geometry = slicer.vtkSegmentationConverter.SerializeImageGeometry(ijk_to_ras(lattice), extent)
                self._segmentation.SetConversionParameter(name, geometry)
        return covering(lattice, to_own.points(sample_points(self._volume.local.grid, 3)))

    def _view_on(self, layer: Any, grid: Grid) -> Volume | None:
        labels = layers.layer_view(layer)
        return on_lattice(Volume(labels.voxels, self._to_world.grid(labels.grid)), grid)

    def _layer(self, segment_id: str) -> Any:
        return self.get(segment_id).GetRepresentation(_LABELMAP)

    def _layers(self) -> dict[Any, list[str]]:
        """The layers that are not empty, with their segments."""
        members: dict[Any, list[str]] = {}
        for segment_id in self._segmentation.GetSegmentIDs():
            members.setdefault(self._layer(segment_id), []).append(segment_id)
        return {layer: ids for layer, ids in members.items() if layers.has_voxels(layer)}

    @contextmanager
    def _editing(self) -> Iterator[None]:
        # Segment Editor's undo would otherwise drop every segment added since its own last step.
        editor = getattr(getattr(slicer.modules, "SegmentEditorWidget", None), "editor", None)
        if editor is not None and editor.segmentationNode() is self._node:
            editor.saveStateForUndo()
        with slicer.util.NodeModify(self._node):
            yield
            self._segmentation.InvokeEvent(slicer.vtkSegmentation.SourceRepresentationModified)
            self._segmentation.InvokeEvent(slicer.vtkSegmentation.RepresentationModified)
