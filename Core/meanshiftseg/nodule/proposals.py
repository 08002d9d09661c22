"""Proposing outlines: a Gaussian from mean shift at each scale, round after round of inhibition of return."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.meanshift.fitting import Gaussian
from meanshiftseg.meanshift.parsing import inhibit_return
from meanshiftseg.meanshift.priors import Prior
from meanshiftseg.meanshift.scale_space import Scale
from meanshiftseg.measurement.hounsfield import SOFT_TISSUE_HU
from meanshiftseg.model.result import Status
from meanshiftseg.nodule import tuning
from meanshiftseg.nodule.criterion import outline_cost
from meanshiftseg.nodule.outline import Outline, difference
from meanshiftseg.nodule.scan import MIN_PITCH_MM, Patch, Scan, ceiling_above
from meanshiftseg.nodule.search import NoduleScales
from meanshiftseg.nodule.surroundings import Reader
from meanshiftseg.nodule.tracing import refinements, trace_outline
from meanshiftseg.nodule.verdict import holds, judge
from meanshiftseg.numerics.matrices import principal_axes

_MAX_START_RADII = 2.0
"""Fits that lie farther from where the search began are not worth outlining."""
_WELL_INSIDE_RADII = 0.7
_UNBLURRED_RADIUS_MM = 5.0
_PLACE_STEP_MM = 1.3
_LEVEL_STEP_HU = 50.0
_SIZE_STEP = 0.2  # of the radius's logarithm
_LARGEST_FIT_MM = ((0, 6, 12, 60), (0, 24, 26, 130))
"""Radii of a plausible nodule, and of the largest fit that could still hold it as a part."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A fit in the scan frame, its finished outline, the lung's attenuation within a few radii, and its cost."""

    fit: Ellipsoid
    outline: Outline
    lung_hu: float
    cost: float


class Proposer:
    """Makes hypotheses in a scan that is clipped at ``ceiling_hu``."""

    def __init__(self, scan: Scan, ceiling_hu: float = SOFT_TISSUE_HU) -> None:
        self._reader = Reader(scan, ceiling_hu)
        self._clean: list[Hypothesis] = []

    def rounds(
        self, start_mm: Floats, level_hu: float, attract: Sequence[Prior] = (), radius_mm: float | None = None
    ) -> Iterator[list[Hypothesis]]:
        """Each round's hypotheses, for a nodule of any size or of about ``radius_mm``.

        The best of a round is a repeller from then on. If it is a neighbour that outshines what lies at the start,
        the round goes on without it.
        """
        scales = NoduleScales(self._reader.scan, start_mm, level_hu, radius_mm)
        found: dict[Gaussian, Hypothesis] = {}

        def best_of(gaussians: Iterator[Gaussian]) -> Gaussian | None:
            # A first search only has to say which nodule is meant, and a plain one ends it.
            is_locating = radius_mm is None and not self._clean
            outlined = dict(self._outlined_fits(gaussians, scales.patches, start_mm, ends_at_clean=is_locating))
            found.update({gaussian: hypothesis for gaussian, hypothesis in outlined.items() if hypothesis})
            return min(outlined, key=lambda each: found[each].cost if each in found else np.inf, default=None)

        has_gone_on = False
        for best in inhibit_return(scales, start_mm, best_of, attract):
            has_gone_on = not has_gone_on and best in found and not holds(found[best].outline, start_mm)
            if not has_gone_on:
                yield list(found.values())
                found.clear()
        if found:
            yield list(found.values())

    @classmethod
    def around(
        cls, scan: Scan, center_mm: Floats, level_hu: float, radius_mm: float, ceiling_hu: float = SOFT_TISSUE_HU
    ) -> list[Hypothesis]:
        """The hypotheses of a new search from a nodule's own centre, attenuation and size, whatever the click was.

        All three are rounded, so that most clicks on one nodule lead to the very same search.
        """
        steps_mm = scan.spacing_mm / np.ceil(scan.spacing_mm / _PLACE_STEP_MM)
        center_mm = np.round(center_mm / steps_mm) * steps_mm
        level_hu = round(level_hu / _LEVEL_STEP_HU) * _LEVEL_STEP_HU
        radius_mm = math.exp(round(math.log(radius_mm) / _SIZE_STEP) * _SIZE_STEP)
        proposer = cls(scan, ceiling_hu)
        hypotheses = next(proposer.rounds(center_mm, level_hu, radius_mm=radius_mm), [])
        for wider_mm in np.multiply(tuning.WIDER_STARTS, radius_mm).tolist():
            patch = scan.patch(center_mm, max(wider_mm / 5, MIN_PITCH_MM), 21, ceiling_above(level_hu, ceiling_hu))
            if hypothesis := proposer._outlined(patch, Ellipsoid(center_mm, np.eye(3), np.full(3, wider_mm))):
                hypotheses.append(hypothesis)
        return hypotheses

    def _outlined_fits(
        self, gaussians: Iterator[Gaussian], patches: Mapping[Scale, Patch], start_mm: Floats, *, ends_at_clean: bool
    ) -> Iterator[tuple[Gaussian, Hypothesis | None]]:
        """From fine to coarse. Once there is a plausible nodule, fits that are far larger are wall or mediastinum."""
        largest_mm = np.inf
        plausible = None
        for gaussian in gaussians:
            fit = Ellipsoid(gaussian.center, *principal_axes(tuning.RADIUS_IN_SIGMAS**2 * gaussian.covariance))
            is_worth_it = fit.mean_radius < largest_mm and fit.relative_distance(start_mm) < _MAX_START_RADII
            hypothesis = self._outlined(patches[gaussian.scale], fit) if is_worth_it else None
            yield gaussian, hypothesis
            outline = hypothesis and hypothesis.outline
            if outline and outline is not plausible and judge(outline, start_mm)[0] is Status.ACCEPTED:
                is_clean = any(outline is each.outline for each in self._clean)
                # A click near its rim may be in a larger neighbour, which only a coarser scale shows.
                if ends_at_clean and is_clean and outline.ellipsoid.relative_distance(start_mm) < _WELL_INSIDE_RADII:
                    return
                plausible = outline
                largest_mm = float(np.interp(outline.ellipsoid.mean_radius, *_LARGEST_FIT_MM))

    def _outlined(self, patch: Patch, fit: Ellipsoid) -> Hypothesis | None:
        """The fits of a plain nodule all lead to one outline, which is finished once. A hard one needs every vote.

        An outline is clean if it leaves little unexplained, and stays where it is when traced once more.
        """
        for known in self._clean:
            if difference(fit, known.fit) < tuning.SAME_FIT:
                return replace(known, fit=fit)
        if (sketch := trace_outline(patch, fit)) is None:
            return None
        traces = chain([sketch], refinements(self._reader, sketch))
        for outline in islice(traces, 1 + tuning.REFINEMENTS):
            for known in self._clean:
                if outline.difference(known.outline) < tuning.SAME_OUTLINE:
                    self._clean.append(replace(known, fit=fit))
                    return self._clean[-1]
        hypothesis = self._judged(fit, outline)
        if _explains_well(hypothesis) and _is_same(again := next(traces), outline):
            hypothesis = self._judged(fit, again)
            self._clean.append(hypothesis)
        return hypothesis

    def _judged(self, fit: Ellipsoid, outline: Outline) -> Hypothesis:
        around = self._reader.around(outline, outline.nodule_hu)
        return Hypothesis(fit, outline, around.lung_hu, outline_cost(outline, around))


def _explains_well(hypothesis: Hypothesis) -> bool:
    """Blur makes a small nodule faint, which is no flaw of its outline."""
    smallness = math.log(max(_UNBLURRED_RADIUS_MM / hypothesis.outline.ellipsoid.mean_radius, 1))
    return hypothesis.cost - tuning.FAINTNESS_COST * smallness < tuning.CLEAN_COST


def _is_same(again: Outline, before: Outline) -> bool:
    """One that is still getting denser was traced in a CT clipped too low."""
    has_risen = again.nodule_hu - before.nodule_hu > tuning.HEADROOM_HU / 2
    return not has_risen and again.difference(before) < tuning.SAME_OUTLINE
