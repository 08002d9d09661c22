"""Finding a study's nodules in a later scan, around what a person has already done there."""

from dataclasses import replace

from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.click import Click
from meanshiftseg.model.reasons import Code
from meanshiftseg.study.nodules import observed_nodule
from meanshiftseg.study.observation import Observation
from meanshiftseg.study.pipeline import Run
from meanshiftseg.study.study import Study


def find_in_later_scan(study: Study, later_index: int, baseline_image: Volume, run: Run) -> dict[int, Observation]:
    """An observation in the later scan for each finding that has an outline at its baseline, by number."""
    from meanshiftseg.nodule.follow_up import track_nodules

    baseline_index = study.scans[later_index].baseline
    assert baseline_index is not None
    baselines = {number: each for number, each in study.observations(baseline_index).items() if each.has_outline}
    personal = [each.region for each in study.observations(later_index).values() if each.is_personal]
    tracked = track_nodules(
        baseline_image,
        list(baselines.values()),
        run.stack.image,
        obstacles=[*run.obstacles, *personal],
        parameters=run.parameters,
        progress=run.progress,
    )
    found = {}
    for number, (nodule, tracking) in zip(baselines, tracked, strict=True):
        if not nodule.has_reason(Code.CANCELLED):
            click = Click(nodule.seed, expected=tracking.expected)
            found[number] = replace(observed_nodule(nodule, click, run), tracking=tracking)
    return found


def with_follow_up(study: Study, later_index: int, found: dict[int, Observation]) -> Study:
    """The study with these observations, except where a person has worked on the later scan or deleted from it."""
    scan = study.scans[later_index]
    assert scan.baseline is not None
    for number, observation in found.items():
        finding = study.by_number.get(number)
        if finding is None or scan.baseline not in finding.observations:
            continue
        present = finding.observations.get(later_index)
        if present and present.is_personal:
            if present.tracking is None or present.tracking.follows(finding.observations[scan.baseline]):
                continue
            # The baseline is now another object, so the person's work goes on as a finding of its own.
            own = replace(finding, number=study.last_number + 1, observations={later_index: present}, proposal=None)
            study = study.with_findings([own])
        if present or not any(map(observation.holds, scan.dismissed)):
            study = study.with_findings([finding.holding(later_index, observation)])
    return study
