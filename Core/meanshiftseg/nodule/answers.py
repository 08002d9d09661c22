"""What either algorithm answers to a click, round by round of inhibition of return."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.meanshift.priors import Prior
from meanshiftseg.model.click import Click
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Status
from meanshiftseg.nodule.contest import Choice, choices
from meanshiftseg.nodule.inputs import NoduleParameters
from meanshiftseg.nodule.misfits import Misfit, misfits
from meanshiftseg.nodule.published import ellipsoid_voxels, point_priors, published_fits
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.voxels import chosen_voxels

MAX_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Answer:
    """A Gaussian fit and the outline's ellipsoid, both in the scan frame. The callables compute when called."""

    fit: Ellipsoid
    ellipsoid: Ellipsoid
    status: Status
    reasons: tuple[Reason, ...]
    voxels: Callable[[], Volume]
    misfits: Callable[[], Iterable[Misfit]] = tuple

    @property
    def reaches_click(self) -> bool:
        return all(reason.code not in (Code.MISSES_CLICK, Code.NO_AERATED_LUNG) for reason in self.reasons)


def answers(scan: Scan, click: Click, parameters: NoduleParameters) -> Iterator[list[Answer]]:
    """Each round's answers, the best first. A round is computed only when asked for."""
    seed_mm = scan.from_lps(click.seed)
    rounds = max(parameters.max_candidates, (click.candidate or 0) + 1)
    expected = [scan.ellipsoid_from_lps(click.expected)] if click.expected else []
    attract = [Prior(each.center, each.matrix) for each in expected]
    if parameters.algorithm == "outline":
        for ranked in choices(scan, seed_mm, rounds, attract):
            # A person who picks an alternative has settled the contest.
            contested = [
                click.candidate is None and (rank > 0 or each.is_contested) for rank, each in enumerate(ranked)
            ]
            yield [_answer(scan, each, is_contested=flag) for each, flag in zip(ranked, contested, strict=True)]
        return
    # The nodule is not centred on an include point, so its prior is wide.
    attract += point_priors([scan.from_lps(each) for each in click.include], seed_mm, width_share=1.0)
    repel = point_priors([scan.from_lps(each) for each in click.exclude], seed_mm, width_share=0.75)
    for fit, has_passed in published_fits(scan, seed_mm, rounds, attract, repel):
        status = Status.ACCEPTED if has_passed else Status.FAILED
        reasons = () if has_passed else (Reason(Code.POOR_FIT),)
        yield [Answer(fit, fit, status, reasons, partial(ellipsoid_voxels, scan, fit))]


def _answer(scan: Scan, choice: Choice, *, is_contested: bool) -> Answer:
    status, reason = choice.verdict
    reasons: tuple[Reason, ...] = (reason,) if reason else ()
    if status is not Status.FAILED and is_contested:
        status = Status.DOUBTFUL
        reasons = (*reasons, Reason(Code.CLOSE_CONTEST))
    lead = choice.lead
    voxels = partial(chosen_voxels, scan, choice)
    return Answer(lead.fit, lead.outline.ellipsoid, status, reasons, voxels, partial(misfits, scan, choice))
