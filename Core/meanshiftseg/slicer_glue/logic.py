"""The logic that both modules share. It needs a scene, but neither Qt nor the application."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, ClassVar

import numpy as np

from meanshiftseg.errors import CancelledError, InputError
from meanshiftseg.files.run import Run
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Result
from meanshiftseg.model.seeds import checked_point
from meanshiftseg.runtime.threads import Progress
from meanshiftseg.slicer_glue.app.packages import require_packages
from meanshiftseg.slicer_glue.changes import Job, find_changes, note_clicks
from meanshiftseg.slicer_glue.ledger import Ledger
from meanshiftseg.slicer_glue.method import Inputs, Method
from meanshiftseg.slicer_glue.records import Record, Request
from meanshiftseg.slicer_glue.scene.points import placed_points, remove_points
from meanshiftseg.slicer_glue.scene.segments import Segments
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume, require_node
from meanshiftseg.slicer_glue.settings import parameter_node, read_parameters, write_parameters
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, TABLE, VOLUME, Workspace


@dataclass(frozen=True)
class Outputs:
    """What a run put in the scene.

    Attributes
    ----------
    segmentation, table
        The nodes, which also hold the objects of earlier runs into the same segmentation.
    ellipsoids, surfaces
        This run's model nodes, one for each object that did not fail.
    results
        What the pipeline returned for each seed, in the world's LPS.
    """

    segmentation: Any
    table: Any
    ellipsoids: list[Any]
    surfaces: list[Any]
    results: Sequence[Result]
    workspace: Workspace


class SegmentationLogic:
    """Base of the two modules' logics. Bad input raises ``InputError`` and leaves the scene as it was."""

    methodClass: ClassVar[Callable[[], Any]]

    def __init__(self) -> None:
        self.method: Method = type(self).methodClass()

    def getParameterNode(self) -> Any:
        return parameter_node(self.method.naming.module)

    def settings(self) -> Any:
        """The settings that the panel shows, as the core's parameter dataclass."""
        return read_parameters(self.getParameterNode(), self.method.parameters)

    def setSettings(self, **values: Any) -> None:
        write_parameters(self.getParameterNode(), self.settings().updated(values))

    def workspaces(self, nodes: Mapping[str, Any] | None = None) -> list[Workspace]:
        """The work in the scene, oldest first; only that with the given nodes in the given roles."""
        found = Workspace.in_scene(self.method.naming)
        return [each for each in found if all(each.get(role) is node for role, node in (nodes or {}).items())]

    def run(
        self,
        volumeNode: Any,
        seedsNode: Any,
        *,
        segmentation: Any = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> Outputs:
        """Segment the object at each point of ``seedsNode``.

        The results go into a new segmentation, or are added to ``segmentation``, whose segments do not change.
        Further keywords are the method's settings; those left out have their defaults, whatever the panel shows.
        """
        volume = PlacedVolume(volumeNode)
        return self._runJobs(volume, self._jobsAt(seedsNode, volume), segmentation, progress, settings)

    def update(self, workspace: Workspace, progress: Progress | None = None) -> list[str]:
        """Segment the seeds that are new, moved or corrected, and remove the outputs of deleted ones.

        Returns the names of the objects that were left alone because they have been edited by hand.
        """
        ledger = self.refresh(workspace)
        changes = find_changes(workspace)
        if changes.deleted:
            ledger.remove(changes.deleted)
        note_clicks(workspace)
        edited = [job for job in changes.jobs if job.previous and job.previous.is_edited]
        jobs = [job for job in changes.jobs if job not in edited]
        for job in edited:
            assert job.previous is not None
            region, seed = ledger.result(job.previous).region, ledger.volume.to_world.points(job.request.seed)
            if region.grid.contains(seed):
                workspace.store(replace(job.previous, request=job.request))
            else:  # the seed has left for another object
                ledger.release([job.previous])
                jobs.append(Job(job.request, job.name, job.point))
        self._redoJobs(workspace, jobs, progress)
        return [job.name for job in edited] + [record.name for record in changes.deleted if record.is_edited]

    def redo(
        self, workspace: Workspace, records: Sequence[Record] | None = None, progress: Progress | None = None
    ) -> list[str]:
        """Segment objects, by default all, again with the panel's settings. Returns the names of edited ones."""
        ledger = self.refresh(workspace)
        ledger.restore_seeds()
        wanted = None if records is None else {record.identity for record in records}
        current = [record for record in workspace.records() if wanted is None or record.identity in wanted]
        jobs = [ledger.job_again(record) for record in current if not record.is_edited]
        self._redoJobs(workspace, jobs, progress)
        return [record.name for record in current if record.is_edited]

    def unfinished(self, workspace: Workspace) -> list[Record]:
        """The objects that a cancelled run did not reach."""
        return [record for record in workspace.records() if record.reason == Code.CANCELLED.value]

    def undoLastClick(self, workspace: Workspace, progress: Progress | None = None) -> list[str]:
        """Remove the point that was placed last, and what it did."""
        for role, key in note_clicks(workspace)[-1:]:
            remove_points(workspace.get(role), [workspace.points(role)[key]])
        return self.update(workspace, progress)

    def refresh(self, workspace: Workspace) -> Ledger:
        """Bring the table and models in step with the segments. An open panel does this by itself."""
        ledger = Ledger(self.method, workspace)
        ledger.refresh()
        return ledger

    def export(self, workspace: Workspace, folder: str | PathLike[str], **extras: bool) -> None:
        """Write the files that the command line writes, with any edits. ``extras`` are such as ``save_image=True``."""
        from meanshiftseg.report.export import write_run

        ledger, records = self.refresh(workspace), workspace.records()
        if not records:
            raise InputError("There is nothing to export; segment an object first.")
        extra_columns = [
            {**columns, **{f"setting_{key}": value for key, value in ledger.own_settings(record).items()}}
            for columns, record in zip(self.method.extra_columns(records), records, strict=True)
        ]
        results, names = [ledger.result(record) for record in records], [record.name for record in records]
        run = Run(ledger.volume.image(), results, ledger.parameters, names, extra_columns=extra_columns)
        write_run(folder, self.method.completed(run, workspace, ledger.volume), **extras)

    def _settingsFor(self, workspace: Workspace) -> Any:
        """The panel's settings, as far as they apply to a workspace."""
        return self.settings()

    def _jobsAt(self, seedsNode: Any, volume: PlacedVolume) -> list[Job]:
        require_node(seedsNode, "vtkMRMLMarkupsNode", "a point list")
        points = placed_points(seedsNode, volume.node).values()
        if not points:
            raise InputError("The point list has no placed points; place one on each object.")
        for point in points:
            checked_point(volume.to_world.points(point.position_lps), volume.grid)
        return [Job(Request(seed=point.position_lps.tolist()), point.label) for point in points]

    def _runJobs(
        self,
        volume: PlacedVolume,
        jobs: Sequence[Job],
        segmentation: Any,
        progress: Progress | None,
        settings: Mapping[str, Any],
    ) -> Outputs:
        inputs = self._inputs(volume, jobs, segmentation, self.method.parameters().updated(settings), progress)
        return self._publish(inputs, jobs, self.method.segment(inputs, jobs), segmentation)

    def _inputs(
        self, volume: PlacedVolume, jobs: Sequence[Job], segmentation: Any, parameters: Any, progress: Progress | None
    ) -> Inputs:
        """The image around the jobs' seeds, or all of it without jobs, and the segments that are in the way."""
        require_packages()
        seeds = volume.to_world.points([job.request.seed for job in jobs]) if jobs else None
        image = volume.image(seeds, self.method.reach(parameters))
        obstacles: list[Volume] = []
        if segmentation is not None:
            redone = {job.previous.id for job in jobs if job.previous}
            obstacles = Segments(segmentation, volume).obstacles(image.grid, redone)
        return Inputs(volume, image, obstacles, parameters, progress)

    def _publish(self, inputs: Inputs, jobs: Sequence[Job], results: Sequence[Result], segmentation: Any) -> Outputs:
        """Add results to the workspace that has this volume and segmentation, or to a new one."""
        if not inputs.volume.node.GetScene():  # it was deleted while the run showed progress
            raise CancelledError
        nodes = {VOLUME: inputs.volume.node, SEGMENTATION: segmentation}
        existing = self.workspaces(nodes) if segmentation else []
        workspace = existing[-1] if existing else Workspace.create(self.method.naming, nodes)
        made = {record.id for record, _ in self.refresh(workspace).commit(jobs, results, inputs.parameters)}
        ellipsoids, surfaces = (
            [node for _, node in workspace.drawings(made, kind)] for kind in ("ellipsoid", "surface")
        )
        return Outputs(workspace.get(SEGMENTATION), workspace.get(TABLE), ellipsoids, surfaces, results, workspace)

    def _redoJobs(self, workspace: Workspace, jobs: Sequence[Job], progress: Progress | None) -> None:
        """Segment seeds of the workspace's own list. One that cannot be tried gets a row that says why."""
        if not jobs:
            return
        volume, parameters = PlacedVolume(workspace.get(VOLUME)), self._settingsFor(workspace)
        inside = [job for job in jobs if volume.local.grid.contains(job.request.seed)]
        outside = [job for job in jobs if not volume.local.grid.contains(job.request.seed)]
        if outside:
            self._refuse(workspace, outside, "The point is outside the volume.")
        if not inside:
            return
        try:
            inputs = self._inputs(volume, inside, workspace.get(SEGMENTATION), parameters, progress)
            results = self.method.segment(inputs, inside)
        except InputError as error:
            if new := [job for job in inside if not job.previous]:
                self._refuse(workspace, new, str(error))
            for job in inside:  # keeps what it has, and does not block the next click
                if job.previous:
                    workspace.store(replace(job.previous, request=job.request))
            raise
        if workspace.node.GetScene() and workspace.get(VOLUME):  # events are handled while a run shows progress
            self._commitCurrent(workspace, inside, results, inputs.parameters)

    def _commitCurrent(
        self, workspace: Workspace, jobs: Sequence[Job], results: Sequence[Result], parameters: Any
    ) -> None:
        """Commit all but the results whose earlier segment was edited or deleted during the run."""
        ledger = self.refresh(workspace)
        intact = {record.id for record in workspace.records() if not record.is_edited}
        keep = [n for n, job in enumerate(jobs) if job.previous is None or job.previous.id in intact]
        made = ledger.commit([jobs[n] for n in keep], [results[n] for n in keep], parameters)
        if len(made) < len(jobs):  # the segments that stay were no obstacles, but have kept their voxels
            for record, result in made:
                if ledger.result(record).region.voxels.sum() != result.region.voxels.sum():
                    ledger.remeasure(record)
            ledger.write_table()

    def _refuse(self, workspace: Workspace, jobs: Sequence[Job], reason: str) -> None:
        ledger = Ledger(self.method, workspace)
        failures = [
            Result.failure(ledger.volume.local, np.array(job.request.seed), Reason(Code.REFUSED, {"message": reason}))
            for job in jobs
        ]
        ledger.commit(jobs, failures, ledger.parameters if workspace.records() else self._settingsFor(workspace))
