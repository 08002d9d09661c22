"""Keeping a workspace's records, segments, drawings and table in step with each other."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import slicer

from meanshiftseg.files.run import label_color
from meanshiftseg.model.parameters import Parameters
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Result
from meanshiftseg.slicer_glue.changes import Job, note_clicks
from meanshiftseg.slicer_glue.method import Meshed, Method
from meanshiftseg.slicer_glue.records import Record, same_place
from meanshiftseg.slicer_glue.rows import rows, verdict
from meanshiftseg.slicer_glue.scene.drawings import world_mesh_lps
from meanshiftseg.slicer_glue.scene.points import add_points, remove_points
from meanshiftseg.slicer_glue.scene.segments import NewSegment, Segments, new_segment_id
from meanshiftseg.slicer_glue.scene.tables import fill_table
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.workspace import SEEDS, SEGMENTATION, TABLE, VOLUME, Workspace

_UNDO_STEPS = 20
"""Twice the length of Segment Editor's history."""

_BATCH_FROM = 10
"""Batch processing makes every view and selector rebuild itself once, which pays only for many objects."""


class _Made(NamedTuple):
    record: Record
    result: Result
    color: Sequence[float]


class Ledger:
    """Makes every change to a workspace's results. It holds views of the scene, so make one per operation."""

    def __init__(self, method: Method, workspace: Workspace) -> None:
        self._method, self._workspace = method, workspace
        self.volume = PlacedVolume(workspace.get(VOLUME))

    @property
    def segments(self) -> Segments | None:
        node = self._workspace.get(SEGMENTATION)
        return Segments(node, self.volume) if node else None

    @property
    def parameters(self) -> Any:
        """The settings of the latest run."""
        return self._method.parameters().updated(self._workspace.read("settings", {}))

    def own_settings(self, record: Record) -> dict[str, Any]:
        """Where an object's settings differ from the latest. The unit is the volume's, and so never its own."""
        latest = asdict(self.parameters)
        return {key: value for key, value in record.settings.items() if key != "unit" and value != latest[key]}

    def result(self, record: Record) -> Result:
        """A record and its segment as they are now, in the world's frame."""
        seed = self.volume.to_world.points(record.request.seed)
        status, sentence = verdict(record)
        reason = Reason(Code.REFUSED, {"message": sentence})
        region = self.segments.region(record.id) if self.segments and record.has_segment else None
        if region is None or record.ellipsoid is None:
            return Result.failure(replace(self.volume.local, grid=self.volume.grid), seed, reason)
        ellipsoid = self.volume.restore_ellipsoid(record.ellipsoid)
        return Result(
            seed=seed, status=status, reasons=(reason,), region=region, ellipsoid=ellipsoid, measurements=record.current
        )

    def job_again(self, record: Record) -> Job:
        """An object that was refined from a mask starts from its segment, and any other from its seed."""
        is_refined = record.has_segment and record.request.options.get("from_mask")
        return replace(Job.again(record), initial=self.result(record).region) if is_refined else Job.again(record)

    def commit(
        self, jobs: Sequence[Job], results: Sequence[Result], parameters: Parameters
    ) -> list[tuple[Record, Result]]:
        """Put new results in the scene, in place of the jobs' earlier ones."""
        done = [
            (job, result)
            for job, result in zip(self._with_points(jobs), results, strict=True)
            if not (job.previous and result.has_reason(Code.CANCELLED))
        ]
        with self._transaction(len(done)):
            self._workspace.ensure(SEGMENTATION)
            self._workspace.ensure(TABLE)
            self._workspace.write("settings", asdict(parameters))
            if not self._workspace.records():
                self._workspace.write("placement", self._placement())
            last = max((record.number for record in self._workspace.records()), default=0)
            numbers = count(last + 1)
            made = [self._made(job, result, numbers, parameters) for job, result in done]
            replaced = [job.previous for job, _ in done if job.previous]
            segments = Segments(self._workspace.get(SEGMENTATION), self.volume)
            new = [
                NewSegment(each.record.id, each.record.name, each.color, self._method.terminology, each.result.region)
                for each in made
                if each.record.has_segment
            ]
            segments.change([record.id for record in replaced], new)
            self._retire(replaced)
            for record, result, color in made:
                digest = segments.digest(record.id) if record.has_segment else ""
                self._workspace.store(replace(record, made_digest=digest, digest=digest))
                self._workspace.draw(record, self._method.drawings(self.volume, record, result), color)
        return [(self._workspace.record(each.record.id), each.result) for each in made]

    def remeasure(self, record: Record) -> None:
        result, parameters = self.result(record), self.parameters.updated(self.own_settings(record))
        fresh = self._method.measure(self.volume, result, parameters) if result.ellipsoid else {}
        self.redraw(replace(record, revised=fresh))

    def remove(self, records: Sequence[Record]) -> None:
        """Remove the outputs of deleted seeds. A segment that was edited by hand stays, as an ordinary one."""
        with self._transaction(len(records)):
            self._remove_points(records, self._workspace.naming.corrections)
            if self.segments:
                self.segments.change([record.id for record in records if not record.is_edited], [])
            self.release([record for record in records if record.is_edited])
            self._retire([record for record in records if not record.is_edited])

    def release(self, records: Sequence[Record]) -> None:
        """Stop following objects, leaving their segments alone."""
        self._workspace.erase_drawings({record.id for record in records})
        for record in records:
            self._workspace.forget(record.id)

    def refresh(self) -> None:
        """Follow what others have done: segments edited, renamed, deleted or brought back, and the volume moved."""
        segments, records = self.segments, self._workspace.records()
        vanished = [each for each in records if each.has_segment and not (segments and segments.get(each.id))]
        returned = [each for each in self._workspace.records(retired=True) if segments and segments.get(each.id)]
        if vanished or returned:
            with self._transaction(len(vanished) + len(returned)):
                if segments:  # with the whole segmentation gone, the seeds stay to be segmented again
                    self._remove_points(vanished, self._workspace.point_roles)
                self._retire(vanished)
                for record in returned:
                    self.redraw(self._with_points_restored(record))
        if segments:
            self._follow_edits(segments)

    def restore_seeds(self) -> None:
        """Make the seed list, with a point for each object if it had been deleted."""
        if self._workspace.get(SEEDS) is None:
            records, node = self._workspace.records(), self._workspace.ensure(SEEDS)
            seeds, names = [each.request.seed for each in records], [each.name for each in records]
            for record, key in zip(records, add_points(node, seeds, names, self.volume.node), strict=True):
                self._workspace.store(replace(record, point=key))

    def redraw(self, record: Record) -> None:
        """Store a changed record and draw it anew. A fitted surface stays for as long as the voxels do."""
        before = self._workspace.record(record.id)
        surfaces = self._workspace.drawings({record.id}, "surface") if before.digest == record.digest else []
        result = self.result(record)
        if surfaces and result.ellipsoid:
            result = Meshed(**vars(result), mesh=world_mesh_lps(surfaces[0][1]))
        self._workspace.store(record)
        self._workspace.erase_drawings({record.id})
        drawings = self._method.drawings(self.volume, record, result)
        self._workspace.draw(record, drawings, self._color(record))

    def write_table(self) -> None:
        """Fill the table, and those of later scans, whose growth depends on these results."""
        if self._workspace.records():  # a deleted table comes back only with something to show
            self._workspace.ensure(TABLE)
        linked = [each for each in Workspace.in_scene(self._method.naming) if any(r.link for r in each.records())]
        for workspace in (self._workspace, *(each for each in linked if each != self._workspace)):
            if table := workspace.get(TABLE):
                fill_table(table, rows(self._method, workspace.records()))

    def _follow_edits(self, segments: Segments) -> None:
        moved = self._workspace.read("placement") != self._placement()
        changed = [
            record
            for record in self._workspace.records()
            if record.has_segment
            and (
                moved or (segments.digest(record.id), segments.get(record.id).GetName()) != (record.digest, record.name)
            )
        ]
        if not changed:
            return
        with self._transaction(len(changed)):
            self._workspace.write("placement", self._placement())
            for record in changed:
                now = replace(record, digest=segments.digest(record.id), name=segments.get(record.id).GetName())
                if moved or now.digest != record.digest:
                    self.remeasure(now)
                else:
                    self.redraw(now)

    def _placement(self) -> list[Any]:
        """What the measurements depend on besides the voxels."""
        grid = self.volume.grid
        middle = self.volume.to_world.points(self.volume.local.grid.center_lps())
        numbers = np.r_[middle, (grid.steps_lps @ np.diag(grid.shape) ** 2 @ grid.steps_lps.T).ravel()]
        unit = getattr(self.parameters, "unit", None) or self.volume.local.unit
        return [unit, *(float(f"{round(each, 6):.4g}") for each in numbers)]

    def _made(self, job: Job, result: Result, numbers: Iterator[int], parameters: Parameters) -> _Made:
        record_id = new_segment_id()
        record = Record(
            id=record_id,
            identity=job.previous.identity if job.previous else record_id,
            number=job.previous.number if job.previous else next(numbers),
            name=job.name,
            point=job.point,
            request=job.request,
            settings=asdict(parameters),
            status=str(result.status),
            reason=result.reason,
            ellipsoid=self.volume.store_ellipsoid(result.ellipsoid) if result.ellipsoid else None,
            measurements={key: float(value) for key, value in result.measurements.items()},
            details=self._method.details(self.volume, record_id, result),
            link=job.link,
        )
        return _Made(record, result, self._color(job.previous or record))

    def _color(self, record: Record) -> Sequence[float]:
        segment = self._workspace.get(SEGMENTATION).GetSegmentation().GetSegment(record.id)
        return segment.GetColor() if segment else label_color(record.number)

    def _with_points(self, jobs: Sequence[Job]) -> list[Job]:
        """The jobs, after adding to the seed list those that came from elsewhere."""
        self.restore_seeds()
        new = [job for job in jobs if not job.point]
        seeds, names = [job.request.seed for job in new], [job.name for job in new]
        keys = iter(add_points(self._workspace.get(SEEDS), seeds, names, self.volume.node))
        points = self._workspace.points(SEEDS)
        return [job if job.point else replace(job, point=(key := next(keys)), name=points[key].label) for job in jobs]

    def _with_points_restored(self, record: Record) -> Record:
        for role, points in record.request.corrections.items():
            add_points(self._workspace.ensure(role), points, [""] * len(points), self.volume.node)
        return replace(record, point=self._with_points([Job(record.request, record.name)])[0].point)

    def _remove_points(self, records: Sequence[Record], roles: Iterable[str]) -> None:
        for role in roles:
            points = self._workspace.points(role)
            if role == SEEDS:
                theirs = [points[record.point] for record in records if record.point in points]
            else:
                used = [place for record in records for place in record.request.corrections.get(role, ())]
                theirs = [p for p in points.values() if any(same_place(p.position_lps.tolist(), u) for u in used)]
            remove_points(self._workspace.get(role), theirs)

    def _retire(self, records: Sequence[Record]) -> None:
        self.release(records)
        if restorable := [record for record in records if record.has_segment]:
            for record in restorable:
                self._workspace.store(replace(record, point=None))
            self._workspace.limit_retired([record.id for record in restorable], _UNDO_STEPS)

    @contextmanager
    def _transaction(self, objects: int) -> Iterator[None]:
        """Observers hear of the workspace once, when all is consistent again."""
        scene = slicer.mrmlScene
        with slicer.util.NodeModify(self._workspace.node):
            if objects >= _BATCH_FROM:
                scene.StartState(scene.BatchProcessState)
            try:
                yield
                note_clicks(self._workspace)
                self.write_table()
            finally:
                if objects >= _BATCH_FROM:
                    scene.EndState(scene.BatchProcessState)
