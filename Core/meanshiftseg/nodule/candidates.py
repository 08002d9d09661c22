"""Inhibition of return on a CT: fit, outline and judge, then repel that fit and go again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.meanshift.fitting import Gaussian
from meanshiftseg.meanshift.parsing import inhibit_return
from meanshiftseg.meanshift.priors import Prior
from meanshiftseg.model.result import Status
from meanshiftseg.nodule.corrections import Corrections
from meanshiftseg.nodule.outline import Guides, Outline, refine_outline, trace_outline
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.search import nodule_scales
from meanshiftseg.nodule.verdict import judge

_RADIUS_IN_SIGMAS = 1.55
"""A blurred nodule's radius over the standard deviation fitted to it."""
EC, EE, ER, ES, CL = 1.0, 0.5, 0.2, 0.5, 2.5


@dataclass(frozen=True, eq=False)
class Attempt:
    """One Gaussian fit in the scan frame, the outline that it led to, and the verdict on that."""

    fit: Ellipsoid
    outline: Outline | None
    guides: Guides
    status: Status
    reason: str


def attempts(scan: Scan, corrections: Corrections, expected: Ellipsoid | None = None) -> Iterator[Attempt]:
    """The structures around the click in the order visited, each computed only when asked for."""
    seed_mm = corrections.seed_mm
    patches = nodule_scales(scan, seed_mm)
    sketches: dict[Gaussian, Outline | None] = {}

    def promise(gaussian: Gaussian) -> float:
        patch, prior = patches[gaussian.scale], corrections.stretched(_ellipsoid_of(gaussian))
        sketch = sketches[gaussian] = trace_outline(patch, prior, corrections.guides(patch, prior))
        if sketch is None:
            return 0.0
        strength = (
            sketch.coverage**EC
            * sketch.contrast_hu**EE
            * sketch.ellipsoid.mean_radius**ER
            * (gaussian.support + 0.1) ** ES
        )
        return strength * (1 if sketch.distance_mm(seed_mm) < CL else 1e-3)

    attract = corrections.attractors() + ([Prior(expected.center, expected.matrix)] if expected else [])
    for gaussian in inhibit_return(
        list(patches), seed_mm, attract, corrections.repellers(), lambda fits: max(fits, key=promise)
    ):
        fit, sketch = _ellipsoid_of(gaussian), sketches[gaussian]
        if sketch is None:
            yield Attempt(fit, None, Guides(), Status.FAILED, "What lies at the click has no edge towards lung.")
            continue
        guides = corrections.guides(sketch.patch, sketch.ellipsoid)
        outline = refine_outline(scan, sketch, guides)
        yield Attempt(fit, outline, guides, *judge(outline, seed_mm))


def _ellipsoid_of(gaussian: Gaussian) -> Ellipsoid:
    return Ellipsoid.from_matrix(gaussian.center, _RADIUS_IN_SIGMAS**2 * gaussian.covariance)
