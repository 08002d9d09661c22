"""Segmenting nodules in the scene."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from meanshiftseg.errors import CancelledError, InputError
from meanshiftseg.model.click import Click
from meanshiftseg.nodule.growth import check_interval
from meanshiftseg.runtime.threads import Progress
from meanshiftseg.slicer_glue.logic import SegmentationLogic
from meanshiftseg.slicer_glue.outputs import Outputs
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.segmenting import Segmenter, prepare_run
from meanshiftseg.slicer_glue.store.painter import Painter
from meanshiftseg.slicer_glue.store.synchronizer import SceneSynchronizer
from meanshiftseg.slicer_glue.views.visibility import show_each_on_its_scan
from meanshiftseg.slicer_glue.workspace import VOLUME, Record, Workspace
from meanshiftseg.study.follow_up import find_in_later_scan, with_follow_up
from meanshiftseg.study.observation import Observation
from meanshiftseg.translation import tr as _
from PriorMeanShiftLib.presentation import SHOW_REJECTED, NodulePresentation

if TYPE_CHECKING:
    from slicer import vtkMRMLScalarVolumeNode

_alternatives_of: WeakKeyDictionary[Observation, list[int]] = WeakKeyDictionary()


class PriorMeanShiftLogic(SegmentationLogic):
    """Lung nodules from clicks::

    out = PriorMeanShiftLogic().run(volumeNode, seedsNode)
    out.segmentation, out.ellipsoids, out.table
    """

    presentation = NodulePresentation()

    def alternatives(self, workspace: Workspace, record: Record) -> list[int]:
        """The indices of the fits near a nodule's click that give an outline."""
        from meanshiftseg.nodule.pipeline import outlined_candidates

        observation = self._observationOf(workspace, record)
        if observation not in _alternatives_of:
            volume = PlacedVolume(workspace.get(VOLUME))
            try:
                run = prepare_run(self.method, volume, [observation.click], observation.parameters)
                _alternatives_of[observation] = outlined_candidates(run.stack.image, observation.click, run.parameters)
            except InputError:  # its row says why
                _alternatives_of[observation] = []
        return _alternatives_of[observation]

    def stepAlternative(
        self, workspace: Workspace, record: Record, step: int = 1, progress: Progress | None = None
    ) -> list[str]:
        """Outline the next alternative, or with ``step=-1`` the one before. After the last comes the first."""
        self.refresh(workspace)
        observation = self._observationOf(workspace, record)
        if observation.is_edited:
            return [record.name]
        if alternatives := self.alternatives(workspace, record):
            shown = observation.chosen_fit
            place = alternatives.index(shown) + step if shown in alternatives else min(step, 0)
            click = self._asking_for(workspace, observation, alternatives[place % len(alternatives)])
            Segmenter(workspace, observation.parameters, progress).run([], {record.number: click})
        return []

    def showRejectedFits(self, *, shown: bool) -> None:
        """Draw, or stop drawing, the fits that were passed over on the way to each nodule."""
        self.getParameterNode().SetParameter(SHOW_REJECTED, "true" if shown else "false")
        for workspace in self.workspaces():
            self.refresh(workspace)
            Painter(workspace).redraw(workspace.observations())
        show_each_on_its_scan(self.workspaces())

    def followUp(
        self,
        baseline: Outputs | Workspace,
        laterVolumeNode: vtkMRMLScalarVolumeNode,
        days: float | None = None,
        progress: Progress | None = None,
    ) -> Outputs:
        """Find the baseline's nodules, as edited, in a later scan. Both scans' tables then give each one's growth.

        Called again for the same scan, it keeps what a person has corrected or edited there.
        """
        workspace = baseline.workspace if isinstance(baseline, Outputs) else baseline
        if laterVolumeNode is workspace.get(VOLUME):
            raise InputError(_("The later scan is the baseline itself; choose another volume."))
        check_interval(days)
        self.refresh(workspace)
        if not any(each.has_outline for each in workspace.observations().values()):
            raise InputError(_("The baseline has no nodule to follow; segment one first."))
        volume = PlacedVolume(laterVolumeNode)
        later = self.laterWorkspace(workspace, laterVolumeNode)
        before = workspace.study
        run = prepare_run(self.method, volume, [], workspace.scan.parameters, progress=progress)
        scan = replace(self._scanOf(volume, run.parameters), baseline=workspace.scan_index)
        study = before if later else replace(before, scans=(*before.scans, scan))
        index = later.scan_index if later else len(before.scans)
        found = find_in_later_scan(study, index, PlacedVolume(workspace.get(VOLUME)).image(), run)
        if not (workspace.exists and laterVolumeNode.GetScene()):  # events are handled while a run shows progress
            raise CancelledError
        self.refresh(workspace)
        if later is None:
            workspace.study_node.store(replace(workspace.study, scans=(*workspace.study.scans, scan)))
            later = Workspace.create(self.presentation, workspace.study_node, index, {VOLUME: laterVolumeNode})
        study = with_follow_up(later.study.with_scan(index, days=days or later.scan.days), index, found)
        SceneSynchronizer(later).commit(study)
        records = [record for record in later.records() if record.number in found]
        return Outputs(later, [record.observation for record in records], [record.number for record in records])

    def laterWorkspace(self, baseline: Workspace, volumeNode: vtkMRMLScalarVolumeNode | None) -> Workspace | None:
        """The workspace in which a baseline's nodules have been followed on a volume, if there is one."""
        on_volume = (each for each in baseline.siblings() if each.get(VOLUME) is volumeNode)
        return next((each for each in on_volume if each.scan.baseline == baseline.scan_index), None)

    def setInterval(self, later: Workspace, days: float | None) -> None:
        """Set the days between a follow-up and its baseline. The doubling times follow."""
        check_interval(days)
        synchronizer = SceneSynchronizer(later)
        synchronizer.refresh()
        if days != later.scan.days:
            synchronizer.commit(later.study.with_scan(later.scan_index, days=days))

    def _asking_for(self, workspace: Workspace, observation: Observation, candidate: int) -> Click:
        """The fit that the method would choose by itself is asked for as no correction."""
        plain = replace(observation.click, candidate=None)
        run = prepare_run(self.method, PlacedVolume(workspace.get(VOLUME)), [plain], observation.parameters)
        (automatic,) = self.method.pipeline.segment(run, [plain])
        return plain if automatic.chosen_fit == candidate else replace(plain, candidate=candidate)
