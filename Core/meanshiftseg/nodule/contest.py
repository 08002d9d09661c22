"""Choosing among the hypotheses. They vote by their cost, and the really different ones are the alternatives."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.meanshift.priors import Prior
from meanshiftseg.measurement.hounsfield import SOLID_CONTRAST_HU
from meanshiftseg.model.reasons import Reason
from meanshiftseg.model.result import Status
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.halo import halo_around
from meanshiftseg.nodule.proposals import Hypothesis, Proposer
from meanshiftseg.nodule.scan import Scan, ceiling_above
from meanshiftseg.nodule.search import clicked_level
from meanshiftseg.nodule.verdict import Shape, holds, judge, reaches

_CLEARLY_BETTER = 1.0
_FAR_WORSE = 6.0
_RIM_MM = 1.0
"""A click this far outside an outline is still on its blurred rim."""


@dataclass(frozen=True, eq=False)
class Choice:
    """One answer to a click: the hypotheses that vote on its voxels, with shares that add up to 1.

    It ``may_have_halo`` unless ground glass around it has been ruled out, or is on offer as another choice.
    """

    shares: Mapping[Hypothesis, float]
    seed_mm: Floats
    has_close_rival: bool = False
    may_have_halo: bool = True

    @classmethod
    def among(cls, hypotheses: Sequence[Hypothesis], seed_mm: Floats) -> "Choice":
        """The costs of a faint nodule's outlines are noisier, so they count for less."""
        misses_mm = np.array([each.outline.distance_mm(seed_mm) - _RIM_MM for each in hypotheses]).clip(0)
        costs = [each.cost for each in hypotheses] + tuning.MISS_COST_PER_MM * misses_mm
        odds = np.exp((costs.min() - costs) * hypotheses[costs.argmin()].outline.contrast_hu / SOLID_CONTRAST_HU)
        # Several fits may have led to one outline, and the first stands for them all.
        firsts = {each.outline: each for each in reversed(hypotheses)}
        shares: dict[Hypothesis, float] = defaultdict(float)
        for each, share in zip(hypotheses, (odds / odds.sum()).tolist(), strict=True):
            shares[firsts[each.outline]] += share
        return cls(shares, seed_mm)

    @cached_property
    def lead(self) -> Hypothesis:
        """The likeliest, unless those that really differ from it have the majority between them."""
        likeliest = max(self.shares, key=self.shares.__getitem__)
        rivals = {
            each: share for each, share in self.shares.items() if each is not likeliest and _differ(each, likeliest)
        }
        return max(rivals, key=rivals.__getitem__) if sum(rivals.values()) > 0.5 else likeliest

    @property
    def is_contested(self) -> bool:
        close_share = tuning.CLOSE_ODDS * self.shares[self.lead]
        return self.has_close_rival or any(
            share > close_share and _differ(each, self.lead) for each, share in self.shares.items()
        )

    @cached_property
    def verdict(self) -> tuple[Status, Reason | None]:
        return judge(self.lead.outline, self.seed_mm)

    def mean_place(self) -> tuple[Floats, float, float]:
        """The centre, attenuation and radius that the hypotheses have on average."""
        shares = list(self.shares.values())
        outlines = [each.outline for each in self.shares]
        return (
            np.dot(shares, [each.ellipsoid.center for each in outlines]),
            float(np.dot([each.nodule_hu for each in outlines], shares)),
            float(np.dot([each.ellipsoid.mean_radius for each in outlines], shares)),
        )


def choices(scan: Scan, seed_mm: Floats, rounds: int, attract: Sequence[Prior] = ()) -> Iterator[list[Choice]]:
    """For each round of inhibition of return: its winner and runners-up, less those that were offered before."""
    offered: list[Hypothesis] = []
    for hypotheses in islice(Proposer(scan).rounds(seed_mm, clicked_level(scan, seed_mm), attract), rounds):
        fresh = [each for each in hypotheses if _is_worth_offering(each, offered)]
        if not fresh:
            continue
        winner = _winner(scan, fresh, seed_mm) if not offered else Choice.among(_reaching(fresh, seed_mm), seed_mm)
        ranked = [winner] if offered else _with_halo(scan, winner)
        offered += [choice.lead for choice in ranked]
        near = [each for each in fresh if each.outline.distance_mm(seed_mm) < each.outline.ellipsoid.mean_radius]
        rest = sorted(dict.fromkeys([*winner.shares, *near]), key=lambda each: each.cost)
        for runner_up in rest:
            if _is_worth_offering(runner_up, offered):
                ranked.append(Choice.among([each for each in rest if not _differ(each, runner_up)], seed_mm))
                offered.append(runner_up)
        yield ranked


def _winner(scan: Scan, hypotheses: Sequence[Hypothesis], seed_mm: Floats) -> Choice:
    """The click only says which structure is meant. The contest is then held again from that structure's centre."""
    first = _without_neighbours(_reaching(hypotheses, seed_mm), hypotheses, seed_mm)
    if not reaches(first.lead.outline, seed_mm):
        return first
    around = Proposer.around(scan, *first.mean_place())
    again = [each for each in around if reaches(each.outline, seed_mm)]
    if first.lead.cost < min((each.cost for each in again), default=np.inf) - _CLEARLY_BETTER:
        again.append(first.lead)
    return _without_neighbours(again, [*hypotheses, *around], seed_mm)


def _without_neighbours(own: Sequence[Hypothesis], everything: Sequence[Hypothesis], seed_mm: Floats) -> Choice:
    """The choice among ``own``, less those that take in a neighbour which is explained better by itself."""
    neighbours = [
        each
        for each in everything
        if not holds(each.outline, seed_mm) and Shape.of(each.outline).distinctness > tuning.SURE_DISTINCTNESS
    ]

    def is_merged(whole: Hypothesis) -> bool:
        better = (each for each in neighbours if each.cost < whole.cost - _CLEARLY_BETTER)
        return any(whole.outline.distance_mm(each.outline.ellipsoid.center) < 0 for each in better)

    choice = Choice.among([each for each in own if not is_merged(each)] or own, seed_mm)
    has_rival = is_merged(Choice.among(own, seed_mm).lead) or _is_click_in_another(choice.lead, everything, seed_mm)
    return replace(choice, has_close_rival=has_rival)


def _is_click_in_another(lead: Hypothesis, hypotheses: Sequence[Hypothesis], seed_mm: Floats) -> bool:
    """A solid nodule outbids the ground glass beside it, even for a click that lies in the ground glass."""
    return lead.outline.distance_mm(seed_mm) > 0 and any(
        each.outline.distance_mm(seed_mm) < 0 and _differ(each, lead) and _is_accepted(each, seed_mm)
        for each in hypotheses
    )


def _is_accepted(hypothesis: Hypothesis, seed_mm: Floats) -> bool:
    return judge(hypothesis.outline, seed_mm)[0] is Status.ACCEPTED


def _reaching(hypotheses: Sequence[Hypothesis], seed_mm: Floats) -> Sequence[Hypothesis]:
    """Those that reach the click; if none does, those of the one structure that is nearest to it."""
    if reaching := [each for each in hypotheses if reaches(each.outline, seed_mm)]:
        return reaching
    return [min(hypotheses, key=lambda each: each.outline.distance_mm(seed_mm) + each.cost)]


def _with_halo(scan: Scan, choice: Choice) -> list[Choice]:
    """The choice and, if it may be only the solid core of a part-solid nodule, the whole; the likelier first."""
    core = choice.lead.outline
    halo = halo_around(scan, choice.lead)
    settled = replace(choice, may_have_halo=False)
    if halo is None or Shape.of(core).distinctness < 0:
        return [settled]
    center_mm = core.ellipsoid.center
    hypotheses = Proposer.around(scan, center_mm, halo.level_hu, halo.min_radius_mm, ceiling_above(halo.level_hu))
    whole = Choice.among(hypotheses, center_mm) if hypotheses else None
    if (
        whole is None
        or whole.verdict[0] is not Status.ACCEPTED
        or whole.lead.outline.ellipsoid.mean_radius < halo.min_radius_mm
    ):
        return [choice]
    whole = replace(whole, seed_mm=choice.seed_mm, may_have_halo=False)
    return [whole, settled] if halo.is_sure else [replace(settled, has_close_rival=True), whole]


def _is_worth_offering(hypothesis: Hypothesis, offered: Sequence[Hypothesis]) -> bool:
    """Whether it really differs from each of them, and is not just a poor fragment of one."""
    shape = hypothesis.outline.ellipsoid
    hosts = [
        each
        for each in offered
        if each.outline.distance_mm(shape.center) < 0 and shape.mean_radius < each.outline.ellipsoid.mean_radius
    ]
    is_fragment = any(hypothesis.cost > each.cost + _FAR_WORSE for each in hosts)
    return not is_fragment and all(_differ(hypothesis, each) for each in offered)


def _differ(first: Hypothesis, second: Hypothesis) -> bool:
    return first.outline.difference(second.outline) > tuning.REALLY_DIFFERENT
