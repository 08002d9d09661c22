"""Segmenting nodules in the scene."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import meanshiftseg as ms
from meanshiftseg.errors import InputError
from meanshiftseg.nodule.result import Nodule
from meanshiftseg.runtime.threads import Progress
from meanshiftseg.slicer_glue.changes import Job
from meanshiftseg.slicer_glue.logic import Outputs, SegmentationLogic
from meanshiftseg.slicer_glue.records import Record, Request
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.workspace import VOLUME, Workspace
from PriorMeanShiftLib.method import SHOW_REJECTED, NoduleMethod


class PriorMeanShiftLogic(SegmentationLogic):
    """Lung nodules from clicks::

    out = PriorMeanShiftLogic().run(volumeNode, seedsNode)
    out.segmentation, out.ellipsoids, out.table
    """

    methodClass = NoduleMethod

    def nextCandidate(self, workspace: Workspace, record: Record, progress: Progress | None = None) -> list[str]:
        """Reject a nodule's fit and outline the next one near its click. After the last, start over."""
        self.refresh(workspace).restore_seeds()
        record = next(each for each in workspace.records() if each.identity == record.identity)
        if record.is_edited:
            return [record.name]
        shown = record.request.options.get("candidate", record.details["candidate"])
        following = 0 if shown is None else shown + 1
        exhausted = following > len(record.details["fits"])
        request = replace(record.request, options={} if exhausted else {"candidate": following})
        self._redoJobs(workspace, [Job.again(record, request)], progress)
        return []

    def showRejectedFits(self, *, shown: bool) -> None:
        """Draw, or stop drawing, the fits that were passed over on the way to each nodule."""
        self.getParameterNode().SetParameter(SHOW_REJECTED, "true" if shown else "false")
        for workspace in self.workspaces():
            ledger = self.refresh(workspace)
            for record in workspace.records():
                if len(record.details["fits"]) > record.has_segment:
                    ledger.redraw(record)

    def followUp(
        self,
        baseline: Outputs | Workspace,
        laterVolumeNode: Any,
        days: float | None = None,
        progress: Progress | None = None,
    ) -> Outputs:
        """Find the baseline's nodules, as edited, in a later scan. The new table gives each one's growth."""
        workspace = baseline.workspace if isinstance(baseline, Outputs) else baseline
        if laterVolumeNode is workspace.get(VOLUME):
            raise InputError("The later scan is the baseline itself; choose another volume.")
        ledger = self.refresh(workspace)
        records = [record for record in workspace.records() if record.current]
        if not records:
            raise InputError("The baseline has no nodule to follow; segment one first.")
        nodules = [Nodule(**vars(ledger.result(record))) for record in records]
        inputs = self._inputs(PlacedVolume(laterVolumeNode), [], None, ledger.parameters, progress)
        growths: Sequence[Any] = ms.follow_up(
            ledger.volume.image(), nodules, inputs.image, days, parameters=inputs.parameters, progress=progress
        )
        jobs = [
            Job(
                Request(
                    seed=inputs.volume.to_world.inverse.points(growth.later.seed).tolist(),
                    options={"verdict": str(growth.verdict)},
                ),
                record.name,
                link={"baseline": record.identity, "days": days},
            )
            for record, growth in zip(records, growths, strict=True)
        ]
        return self._publish(inputs, jobs, [growth.later for growth in growths], None)

    def redo(
        self, workspace: Workspace, records: Sequence[Record] | None = None, progress: Progress | None = None
    ) -> list[str]:
        """A nodule that follow-up did not find is not tried as a plain click, which could take its neighbour."""
        chosen = workspace.records() if records is None else records
        clicked = [record for record in chosen if record.has_segment or "verdict" not in record.request.options]
        return super().redo(workspace, clicked, progress)
