"""The nodule pipeline as the scene sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import meanshiftseg as ms
from meanshiftseg.files.models import ellipsoid_polydata
from meanshiftseg.files.run import Run
from meanshiftseg.measurement.nodule import measure_nodule
from meanshiftseg.measurement.statistics import ellipsoid_measurements
from meanshiftseg.model.result import Result
from meanshiftseg.nodule.growth import growth_between
from meanshiftseg.nodule.inputs import Click, NoduleParameters
from meanshiftseg.slicer_glue.changes import Job
from meanshiftseg.slicer_glue.method import Inputs, Method
from meanshiftseg.slicer_glue.records import Record, Request
from meanshiftseg.slicer_glue.scene.drawings import Drawing
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.settings import parameter_node
from meanshiftseg.slicer_glue.workspace import Naming, Workspace

INCLUDE, EXCLUDE = "Include", "Exclude"
SHOW_REJECTED = "ShowRejectedFits"

_REACH_MM = 60.0
_ELLIPSOID_COLOR, _REJECTED_COLOR = (0.3, 0.8, 1.0), (1.0, 0.3, 0.3)


class NoduleMethod(Method):
    naming = Naming("PriorMeanShift", "Nodule", "nodules", {INCLUDE: (0.2, 0.9, 0.3), EXCLUDE: _REJECTED_COLOR})
    parameters = NoduleParameters
    terminology = (
        "Segmentation category and type - DICOM master list"
        "~SCT^49755003^Morphologically Altered Structure~SCT^27925004^Nodule~^^"
        "~Anatomic codes - DICOM master list~SCT^39607008^Lung~^^"
    )

    def reach(self, parameters: NoduleParameters) -> float:
        return _REACH_MM

    def segment(self, inputs: Inputs, jobs: Sequence[Job]) -> Sequence[Result]:
        clicks = [_click(job.request, inputs.volume) for job in jobs]
        return ms.segment_nodules(
            inputs.image, clicks, obstacles=inputs.obstacles, parameters=inputs.parameters, progress=inputs.progress
        )

    def measure(self, volume: PlacedVolume, result: Result, parameters: NoduleParameters) -> dict[str, float]:
        assert result.ellipsoid is not None
        image, threshold_hu = volume.around(result.region), parameters.solid_threshold_hu
        of_voxels = measure_nodule(image, result.region, solid_threshold_hu=threshold_hu)
        return of_voxels | ellipsoid_measurements(result.ellipsoid, "mm")

    def details(self, volume: PlacedVolume, record_id: str, result: Any) -> Mapping[str, Any]:
        fits = [volume.store_ellipsoid(each.ellipsoid) for each in getattr(result, "candidates", ())]
        return {"fits": fits, "candidate": getattr(result, "candidate", None)}

    def drawings(self, volume: PlacedVolume, record: Record, result: Result) -> list[Drawing]:
        drawings = []
        if result.ellipsoid:
            drawings.append(Drawing("ellipsoid", ellipsoid_polydata(result.ellipsoid), _ELLIPSOID_COLOR, opacity=0.6))
            for axis in ("long", "short"):
                ends = [[result.measurements[f"{axis}_axis_{end}_{c}_mm"] for c in "lps"] for end in ("start", "end")]
                drawings.append(Drawing(f"{axis} axis", ends))
        if parameter_node(self.naming.module).GetParameter(SHOW_REJECTED) == "true":
            rejected = (fit for n, fit in enumerate(record.details["fits"]) if n != record.details["candidate"])
            meshes = (ellipsoid_polydata(volume.restore_ellipsoid(fit)) for fit in rejected)
            drawings += [Drawing("rejected fit", mesh, _REJECTED_COLOR, opacity=0.6) for mesh in meshes]
        return drawings

    def completed(self, run: Run, workspace: Workspace, volume: PlacedVolume) -> Run:
        return replace(run, clicks=[_click(record.request, volume) for record in workspace.records()])

    def extra_columns(self, records: Sequence[Record]) -> list[Mapping[str, Any]]:
        """Growth since the baseline, from the measurements that hold now on both scans."""
        if not any(record.link for record in records):
            return super().extra_columns(records)
        everyone = (record for workspace in Workspace.in_scene(self.naming) for record in workspace.records())
        by_identity = {record.identity: record for record in everyone}
        return [_growth(record, by_identity.get(record.link.get("baseline", ""))) for record in records]


def _click(request: Request, volume: PlacedVolume) -> Click:
    """Corrections outside the volume say nothing about it."""
    include, exclude = (
        [volume.to_world.points(p) for p in request.corrections.get(role, ()) if volume.local.grid.contains(p)]
        for role in (INCLUDE, EXCLUDE)
    )
    return Click(volume.to_world.points(request.seed), include, exclude, request.options.get("candidate"))


def _growth(later: Record, baseline: Record | None) -> dict[str, Any]:
    if baseline is None:
        return {}
    if not later.current:
        return {"growth": later.request.options.get("verdict", "not measured"), "days": later.link["days"]}
    verdict, measurements = growth_between(baseline.current, later.current, later.link["days"])
    return {"growth": str(verdict), "days": later.link["days"], **measurements}
