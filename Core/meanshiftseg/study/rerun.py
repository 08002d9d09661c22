"""Running a batch's case again, with what a person did to it as input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from meanshiftseg.model.click import same_place
from meanshiftseg.study.pipeline import Run
from meanshiftseg.study.study import Finding, Proposal, Study


def rerun(study: Study, runs: Mapping[int, Run], proposals: Sequence[Proposal]) -> Study:
    """The study with its proposals segmented anew, around the findings that a person has worked on.

    The findings come in the order of ``proposals``, and then the person's others. Without proposals, the method finds
    the objects in the first scan.
    """
    kept = [finding for finding in study.findings if not finding.is_as_proposed]
    runs = {index: _beside(run, index, kept) for index, run in runs.items()}
    findings = _proposed(study, runs, proposals, kept) if proposals else _detected(study, runs[0], kept)
    return replace(study, findings=()).with_findings(findings)


def _beside(run: Run, scan_index: int, kept: Sequence[Finding]) -> Run:
    peers = [each.observations[scan_index] for each in kept if scan_index in each.observations]
    return replace(run, obstacles=[*run.obstacles, *(each.region for each in peers)], peers=peers)


def _proposed(
    study: Study, runs: Mapping[int, Run], proposals: Sequence[Proposal], kept: Sequence[Finding]
) -> list[Finding]:
    answers, others = _answers(proposals, kept)
    for index, run in runs.items():
        dismissed = study.scans[index].dismissed
        open_proposals = [
            each
            for each in proposals
            if each.scan_index == index
            and each not in answers
            and not any(same_place(seed, each.click.seed) for seed in dismissed)
            and not any(_covers(finding, each) for answered, finding in answers.items() if answered.scan_index != index)
        ]
        observations = study.method.pipeline.segment(run, [each.click for each in open_proposals])
        for proposal, observation in zip(open_proposals, observations, strict=True):
            answers[proposal] = Finding(
                number=0, name=proposal.name, observations={index: observation}, proposal=proposal
            )
    in_order = [
        replace(answers[proposal], number=number, proposal=answers[proposal].proposal or proposal)
        for number, proposal in enumerate(proposals, 1)
        if proposal in answers
    ]
    return in_order + [replace(each, number=number) for number, each in enumerate(others, len(proposals) + 1)]


def _answers(proposals: Sequence[Proposal], kept: Sequence[Finding]) -> tuple[dict[Proposal, Finding], list[Finding]]:
    """What a person made of each proposal, and their findings that answer none."""
    answers: dict[Proposal, Finding] = {}
    others = list(kept)
    for is_answer in (_came_from, _covers):
        for proposal in proposals:
            if proposal not in answers and (
                found := next((each for each in others if is_answer(each, proposal)), None)
            ):
                answers[proposal] = found
                others.remove(found)
    return answers, others


def _came_from(finding: Finding, proposal: Proposal) -> bool:
    own = finding.proposal
    return own is not None and own.scan_index == proposal.scan_index and same_place(own.click.seed, proposal.click.seed)


def _covers(finding: Finding, proposal: Proposal) -> bool:
    observation = finding.observations.get(proposal.scan_index)
    seed = proposal.click.seed
    return observation is not None and (same_place(observation.seed, seed) or observation.holds(seed))


def _detected(study: Study, run: Run, kept: Sequence[Finding]) -> list[Finding]:
    """The kept findings keep their numbers. An object that a person deleted or redrew is not found again."""
    settled = [*study.scans[0].dismissed, *(each.proposal.click.seed for each in kept if each.proposal)]
    observations = [each for each in study.method.pipeline.detect(run) if not any(map(each.holds, settled))]
    taken = {finding.number for finding in kept}
    free_numbers = (number for number in count(1) if number not in taken)
    findings = list(kept)
    for observation, number in zip(observations, free_numbers, strict=False):
        proposal = Proposal(study.method.default_name(number), observation.click, run.parameters)
        findings.append(Finding(number=number, name=proposal.name, observations={0: observation}, proposal=proposal))
    return findings
