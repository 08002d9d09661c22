"""From the scene to the study: what a person has done to the segments, in Segment Editor or anywhere else."""

import math
from dataclasses import replace

import numpy as np

from meanshiftseg.geometry.volume import Volume
from meanshiftseg.slicer_glue.scene.frames import FrameChange
from meanshiftseg.slicer_glue.scene.segments import Segments
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume
from meanshiftseg.slicer_glue.store.links import Links
from meanshiftseg.slicer_glue.workspace import SEGMENTATION, VOLUME, Workspace
from meanshiftseg.study.editing import edited
from meanshiftseg.study.observation import Observation, same_voxels
from meanshiftseg.study.study import Finding, Study

_SAME_COLOR = 1e-3
_PROBES_LPS = np.vstack([np.zeros(3), 50 * np.eye(3)])


def segmentation_placement(workspace: Workspace) -> list[list[float]]:
    """Where a few points of the segmentation's own frame lie in the world."""
    return FrameChange(workspace.get(SEGMENTATION), None).points(_PROBES_LPS).tolist()


def is_placed_anew(workspace: Workspace) -> bool:
    """Whether the segmentation's transform has changed since its segments were last written or read."""
    noted = workspace.read("segmentationPlacement")
    return noted is not None and not np.allclose(noted, segmentation_placement(workspace), rtol=0, atol=1e-6)


def has_segmentation_moved(workspace: Workspace) -> bool:
    if is_placed_anew(workspace):
        return True
    volume = PlacedVolume(workspace.get(VOLUME))
    if workspace.get(SEGMENTATION) is None or workspace.scan.grid.has_voxels_of(volume.grid):
        return False
    segments = Segments(workspace.get(SEGMENTATION), volume)  # a script may have hardened one transform on both
    return segments.lie_on(volume.grid) and not segments.lie_on(workspace.scan.grid)


class SegmentEditReader:
    """Reads one workspace's segments into a study. Make one for each reading, since it holds views of the scene."""

    def __init__(self, workspace: Workspace, study: Study) -> None:
        self._workspace = workspace
        self._study = study
        self._index = workspace.scan_index
        self._grid = study.scans[self._index].grid
        self._volume = PlacedVolume(workspace.get(VOLUME))
        self._links = Links(workspace.node)

    def read(self, *, has_moved: bool) -> Study:
        """The study with segments edited, renamed, deleted or brought back. It is the same object if none were.

        With ``has_moved``, every segment is compared with its outline, and not only those whose voxels have changed.
        """
        study = self._study
        observations = study.observations(self._index)
        outlined = [number for number, each in observations.items() if each.has_segment]
        if self._workspace.get(SEGMENTATION) is None:
            return study.without(self._index, outlined) if outlined else study
        segments = Segments(self._workspace.get(SEGMENTATION), self._volume)
        vanished = [number for number in outlined if not segments.get(self._links[number].segment_id)]
        changed = []
        for number, link in self._links.items():
            if segments.get(link.segment_id) and not link.is_released:
                finding = self._as_it_is(number, segments, has_moved=has_moved)
                if finding is not study.by_number.get(number) and finding is not None:
                    changed.append(finding)
        self._links.save()
        if vanished:
            study = study.without(self._index, vanished)
        return study.with_findings(changed) if changed else study

    def _as_it_is(self, number: int, segments: Segments, *, has_moved: bool) -> Finding | None:
        link = self._links[number]
        finding = self._study.by_number.get(number)
        observation = finding.observations.get(self._index) if finding else None
        footprint = segments.footprint(link.segment_id)
        has_returned = observation is None or not observation.has_segment
        if has_moved or has_returned or not link.matches(footprint):
            link.note(footprint)
            region = segments.region(link.segment_id, self._grid)
            if has_returned or (observation and not same_voxels(region, observation.region)):
                finding = self._with_outline(number, region)
        if finding is None:
            return None
        segment = segments.get(link.segment_id)
        assert segment is not None
        if segment.GetName() != finding.name:
            finding = replace(finding, name=segment.GetName())
        if math.dist(segment.GetColor(), finding.shown_color) > _SAME_COLOR:
            finding = replace(finding, color=segment.GetColor())
        return finding

    def _with_outline(self, number: int, region: Volume | None) -> Finding | None:
        """Segment Editor's undo brings back an earlier outline, and then all that went with it comes back too."""
        states = [self._study, *self._workspace.study_node.history.states()]
        known = [
            (state.by_number[number], observation)
            for state in states
            if number in state.by_number
            and (observation := state.by_number[number].observations.get(self._index))
            and state.scans[self._index].grid.coincides_with(self._grid)
            and observation.has_segment
        ]
        if not known:
            return self._study.by_number.get(number)
        finding = self._study.by_number.get(number) or replace(known[0][0], observations={})
        if earlier := next((each for _, each in known if same_voxels(region, each.region)), None):
            return finding.holding(self._index, earlier)
        return finding.with_observation(self._index, self._edited(known[0][1], region))

    def _edited(self, observation: Observation, region: Volume | None) -> Observation:
        if region is None or self._grid.coincides_with(self._volume.grid):
            stack = self._volume.stack_around(region or observation.region)
        else:  # the volume has moved as well, and the outline is about to follow it
            stack = replace(self._volume.stack(), channels=())
            stack = replace(stack, image=replace(stack.image, grid=self._grid))
        return edited(self._study.method, observation, region, stack)
