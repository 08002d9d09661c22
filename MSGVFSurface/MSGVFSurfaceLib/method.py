"""The surface pipeline as the scene sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import meanshiftseg as ms
from meanshiftseg.files.models import ellipsoid_polydata
from meanshiftseg.files.run import Run
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.measurement.compact import measure_compact
from meanshiftseg.measurement.statistics import ellipsoid_measurements
from meanshiftseg.model.result import Result
from meanshiftseg.slicer_glue.app.packages import missing_packages
from meanshiftseg.slicer_glue.changes import Job
from meanshiftseg.slicer_glue.method import Inputs, Meshed, Method
from meanshiftseg.slicer_glue.records import Record
from meanshiftseg.slicer_glue.scene.drawings import Drawing, world_mesh_lps
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.workspace import Naming, Workspace
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.result import Surface

CHANNEL_ROLE = "MeanShiftChannel"
"""A volume that is one channel of a stack refers to all its channels, in order."""
CHANNEL_COUNT = "MeanShiftSegmentation.ChannelCount"

_REACH_IN_RADII = 6.0
_KEPT_FIELDS = 100


class SurfaceMethod(Method):
    naming = Naming("MSGVFSurface", "Nucleus", "nuclei", {})
    parameters = SurfaceParameters
    terminology = (
        "Segmentation category and type - DICOM master list"
        "~SCT^123037004^Anatomical Structure~SCT^84640000^Nucleus~^^"
        "~Anatomic codes - DICOM master list~^^~^^"
    )

    def __init__(self) -> None:
        self._latest: dict[str, tuple[tuple[int, int], Surface]] = {}

    def reach(self, parameters: SurfaceParameters) -> float | None:
        return parameters.radius and _REACH_IN_RADII * parameters.radius

    def segment(self, inputs: Inputs, jobs: Sequence[Job]) -> Sequence[Result]:
        from meanshiftseg.surface.pipeline import resmooth

        shared: dict[str, Any] = {"obstacles": inputs.obstacles, "channels": channels(inputs.volume, inputs.image)}
        kept = [self._reusable(job, inputs) for job in jobs]
        if all(kept):
            surfaces = [surface for surface in kept if surface]
            return resmooth(inputs.image, surfaces, inputs.parameters.smoothness, progress=inputs.progress, **shared)
        seeds = inputs.volume.to_world.points([job.request.seed for job in jobs])
        if any(job.initial for job in jobs):
            shared["initials"] = [job.initial for job in jobs]
        return ms.segment_surfaces(
            inputs.image, seeds, parameters=inputs.parameters, progress=inputs.progress, **shared
        )

    def measure(self, volume: PlacedVolume, result: Result, parameters: SurfaceParameters) -> dict[str, float]:
        assert result.ellipsoid is not None
        image = volume.around(result.region)
        unit = parameters.unit or image.unit
        of_voxels = measure_compact(image, result.region, unit=unit, channels=channels(volume, image))
        return of_voxels | ellipsoid_measurements(result.ellipsoid, unit)

    def details(self, volume: PlacedVolume, record_id: str, result: Any) -> Mapping[str, Any]:
        if getattr(result, "forces", None):
            self._latest[record_id] = (_state(volume), result)
            self._latest = dict(list(self._latest.items())[-_KEPT_FIELDS:])
        return {}

    def drawings(self, volume: PlacedVolume, record: Record, result: Result) -> list[Drawing]:
        if result.ellipsoid is None:
            return []
        drawings = [Drawing("ellipsoid", ellipsoid_polydata(result.ellipsoid), opacity=0.3, shown=False)]
        if isinstance(result, Surface | Meshed):
            drawings.append(Drawing("surface", result.mesh, in_slices=False))
        elif not missing_packages():
            from meanshiftseg.surface.outline import mesh_around

            drawings.append(Drawing("surface", mesh_around(result.region).to_polydata(), in_slices=False))
        return drawings

    def completed(self, run: Run, workspace: Workspace, volume: PlacedVolume) -> Run:
        ids = [record.id for record in workspace.records()]
        meshes = {record_id: world_mesh_lps(model) for record_id, model in workspace.drawings(set(ids), "surface")}
        results = [Meshed(**vars(result), mesh=meshes.get(n)) for n, result in zip(ids, run.results, strict=True)]
        return replace(run, results=results)

    def kept(self, record: Record, volume: PlacedVolume) -> Surface | None:
        """A recent result with its field, unless the volume has changed since."""
        state, surface = self._latest.get(record.id, (None, None))
        return surface if state == _state(volume) else None

    def _reusable(self, job: Job, inputs: Inputs) -> Surface | None:
        """The earlier result, if only the smoothness has changed."""
        if job.previous is None or not job.request.has_points_of(job.previous.request):
            return None
        now = asdict(inputs.parameters)
        alike = {**job.previous.settings, "smoothness": now["smoothness"]} == now
        return self.kept(job.previous, inputs.volume) if alike and job.previous.settings != now else None


def channels(volume: PlacedVolume, image: Volume) -> list[Volume]:
    """All channels of the volume's stack; none once one is deleted, since their numbers would shift."""
    node = volume.node
    nodes = [node.GetNthNodeReference(CHANNEL_ROLE, n) for n in range(node.GetNumberOfNodeReferences(CHANNEL_ROLE))]
    whole = all(nodes) and str(len(nodes)) == node.GetAttribute(CHANNEL_COUNT)
    return [volume.channel(each, image) for each in nodes] if whole else []


def _state(volume: PlacedVolume) -> tuple[int, int]:
    transform = volume.node.GetParentTransformNode()
    return max(
        volume.node.GetMTime(), volume.node.GetImageData().GetMTime()
    ), transform.GetTransformToWorldMTime() if transform else 0
