"""Segmenting nuclei in the scene."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import meanshiftseg as ms
from meanshiftseg.errors import CancelledError, InputError
from meanshiftseg.model.reasons import Code
from meanshiftseg.runtime.threads import Progress
from meanshiftseg.slicer_glue.app.packages import require_packages
from meanshiftseg.slicer_glue.changes import Job
from meanshiftseg.slicer_glue.logic import Outputs, SegmentationLogic
from meanshiftseg.slicer_glue.method import Inputs
from meanshiftseg.slicer_glue.records import Record, Request
from meanshiftseg.slicer_glue.scene.drawings import Drawing
from meanshiftseg.slicer_glue.scene.segments import Segments
from meanshiftseg.slicer_glue.scene.volumes import UNIT_ATTRIBUTE, PlacedVolume, add_volume
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, VOLUME, Workspace
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.result import Surface
from MSGVFSurfaceLib.fields import add_field
from MSGVFSurfaceLib.method import CHANNEL_COUNT, CHANNEL_ROLE, SurfaceMethod, channels

COMPARISON, FIELD = "comparison", "field"

_COMPARISON_COLOR = (1.0, 0.3, 0.3)


class MSGVFSurfaceLogic(SegmentationLogic):
    """Active surfaces from clicks, or with none::

    out = MSGVFSurfaceLogic().run(volumeNode, seedsNode, radius=2.0, unit="um")
    out.segmentation, out.surfaces, out.ellipsoids, out.table
    """

    methodClass = SurfaceMethod
    method: SurfaceMethod

    def run(
        self,
        volumeNode: Any,
        seedsNode: Any = None,
        *,
        segmentation: Any = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> Outputs:
        """Segment the object at each point of ``seedsNode``; without it, find all that are not segmented yet."""
        if seedsNode is not None:
            return super().run(volumeNode, seedsNode, segmentation=segmentation, progress=progress, **settings)
        volume = PlacedVolume(volumeNode)
        inputs = self._inputs(volume, [], segmentation, SurfaceParameters().updated(settings), progress)
        surfaces = ms.segment_surfaces(
            inputs.image,
            obstacles=inputs.obstacles,
            channels=channels(volume, inputs.image),
            parameters=inputs.parameters,
            progress=progress,
        )
        jobs = [Job(Request(seed=volume.to_world.inverse.points(each.seed).tolist())) for each in surfaces]
        return self._publish(inputs, jobs, surfaces, segmentation)

    def refine(
        self,
        volumeNode: Any,
        source: Any,
        segmentIds: Sequence[str] | None = None,
        *,
        progress: Progress | None = None,
        **settings: Any,
    ) -> Outputs:
        """Fit surfaces to some or all segments of ``source``, from their outlines, into a new segmentation."""
        volume = PlacedVolume(volumeNode)
        segments, jobs = Segments(source, volume), []
        for segment_id in source.GetSegmentation().GetSegmentIDs() if segmentIds is None else segmentIds:
            if not segments.get(segment_id):
                raise InputError(f"There is no segment with the ID {segment_id!r}; give IDs, not names.")
            if region := segments.region(segment_id):
                center_lps = region.grid.to_lps(np.argwhere(region.voxels).mean(axis=0))
                request = Request(seed=volume.to_world.inverse.points(center_lps).tolist(), options={"from_mask": True})
                jobs.append(Job(request, segments.get(segment_id).GetName(), initial=region))
        if not jobs:
            raise InputError("The segments to refine have no voxels inside the volume; paint an object first.")
        return self._runJobs(volume, jobs, None, progress, settings)

    def importStack(self, path: str | Path, spacing: Sequence[float] | None = None, **choices: Any) -> list[Any]:
        """A volume node per channel of a TIFF, in µm. ``choices`` are ``time_point``, ``series`` and ``axes``."""
        from meanshiftseg.files.images import read_channels

        require_packages()
        images = read_channels(path, spacing, **choices)
        nodes: list[Any] = []
        several = len(images) > 1
        while images:  # each is freed as soon as the scene has its copy
            suffix = f" channel {len(nodes) + 1}" if several else ""
            nodes.append(add_volume(images.pop(0), Path(path).stem + suffix))
        for node in nodes if several else ():
            node.SetAttribute(CHANNEL_COUNT, str(len(nodes)))
            for channel in nodes:
                node.AddNodeReferenceID(CHANNEL_ROLE, channel.GetID())
        return nodes

    def declareUnit(self, volumeNode: Any, unit: str | None) -> None:
        """State the unit of a volume's spacing. Its results are reported in that unit from now on."""
        volumeNode.SetAttribute(UNIT_ATTRIBUTE, SurfaceParameters(unit=unit).unit)
        for workspace in self.workspaces({VOLUME: volumeNode}):
            workspace.write("settings", {**workspace.read("settings", {}), "unit": unit})
            self.refresh(workspace)

    def compareFields(self, workspace: Workspace, record: Record, progress: Progress | None = None) -> Surface:
        """Draw beside an object the surface that the other field gives, GVF or MSGVF, with all else equal."""
        other = "gvf" if record.settings["field"] == "msgvf" else "msgvf"
        surface = self._recomputed(workspace, record, progress, field=other)
        workspace.erase_drawings({record.id}, COMPARISON)
        if surface.ellipsoid:
            workspace.draw(record, [Drawing(COMPARISON, surface.mesh, opacity=0.6)], _COMPARISON_COLOR)
        return surface

    def showField(self, workspace: Workspace, record: Record, progress: Progress | None = None) -> Any:
        """Show an object's force field as arrows in the slice views, and return it as a vector volume in RAS."""
        kept = self.method.kept(record, PlacedVolume(workspace.get(VOLUME)))
        surface = kept or self._recomputed(workspace, record, progress)
        workspace.erase_drawings({each.id for each in workspace.records()}, FIELD)
        vectors, arrows = add_field(surface, f"{record.name} field")
        for node in (vectors, arrows):
            workspace.adopt(node, record, FIELD)
        return vectors

    def _settingsFor(self, workspace: Workspace) -> Any:
        """The panel's unit is that of the volume that it shows."""
        elsewhere = self.getParameterNode().GetNodeReference(VOLUME) not in (None, workspace.get(VOLUME))
        return replace(self.settings(), unit=None) if elsewhere else self.settings()

    def _inputs(
        self, volume: PlacedVolume, jobs: Sequence[Job], segmentation: Any, parameters: Any, progress: Progress | None
    ) -> Inputs:
        """A run that states no unit has that of the results that it joins."""
        joined = self.workspaces({VOLUME: volume.node, SEGMENTATION: segmentation}) if segmentation else []
        if joined and parameters.unit is None:
            parameters = replace(parameters, unit=joined[-1].read("settings", {}).get("unit"))
        return super()._inputs(volume, jobs, segmentation, parameters, progress)

    def _recomputed(self, workspace: Workspace, record: Record, progress: Progress | None, **changes: Any) -> Surface:
        ledger = self.refresh(workspace)
        parameters = SurfaceParameters().updated({**record.settings, "unit": ledger.parameters.unit, **changes})
        jobs = [Job(record.request, initial=ledger.job_again(record).initial)]
        inputs = self._inputs(PlacedVolume(workspace.get(VOLUME)), jobs, None, parameters, progress)
        (surface,) = self.method.segment(inputs, jobs)
        if surface.has_reason(Code.CANCELLED) or not workspace.node.GetScene():
            raise CancelledError
        assert isinstance(surface, Surface)
        return surface
