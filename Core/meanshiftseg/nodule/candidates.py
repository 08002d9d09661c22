"""Inhibition of return on a CT: fit, outline and judge, then repel that fit and go again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.meanshift.fitting import Gaussian
from meanshiftseg.meanshift.parsing import inhibit_return
from meanshiftseg.measurement.hounsfield import LUNG_HU, SOFT_TISSUE_HU, quantile
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Status
from meanshiftseg.nodule.corrections import Corrections
from meanshiftseg.nodule.outline import Guides, Outline
from meanshiftseg.nodule.scan import Scan
from meanshiftseg.nodule.search import clicked_level, nodule_scales
from meanshiftseg.nodule.tracing import HEADROOM_HU, refine_outline, trace_outline
from meanshiftseg.nodule.verdict import Shape, judge, reaches

_RADIUS_IN_SIGMAS = 1.55
"""A blurred nodule's radius over the standard deviation fitted to it."""
_MAX_CLICK_RADII = 2.0
"""Fits that lie farther from the click are not worth outlining."""
# Ground glass around a solid core is still this far above lung, on most sides, where the core's blur has died away.
_HALO_CONTRAST_HU = 140.0
_HALO_DISTANCE_MM = 2.3
_HALO_QUANTILE = 0.3
_MIN_HALO_WIDTH_MM = 2.0
_NO_EDGE = Reason(Code.NO_EDGE)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One Gaussian fit in the scan frame, the outline that it led to, and the verdict on that.

    ``lung_hu`` is the attenuation of the lung within a few radii of the outline.
    """

    fit: Ellipsoid
    outline: Outline | None = None
    guides: Guides = field(default_factory=Guides)
    lung_hu: float = LUNG_HU
    status: Status = Status.FAILED
    reason: Reason | None = _NO_EDGE


def attempts(scan: Scan, corrections: Corrections) -> Iterator[Attempt]:
    """The structures around the click in the order visited, each computed only when asked for."""
    level_hu = clicked_level(scan, corrections.seed_mm)
    for attempt in _outlined_fits(scan, corrections, level_hu, SOFT_TISSUE_HU):
        if attempt.outline is None:
            yield attempt
            continue
        whole = _with_halo(scan, corrections, attempt.outline, attempt.lung_hu) or attempt
        status, reason = judge(whole.outline or attempt.outline, corrections.seed_mm)
        yield replace(whole, status=status, reason=reason)


def _outlined_fits(scan: Scan, corrections: Corrections, level_hu: float, ceiling_hu: float) -> Iterator[Attempt]:
    """In each round of inhibition of return, trace each scale's fit roughly and refine the one that scores highest."""
    seed_mm = corrections.seed_mm
    sketches = dict[Gaussian, Outline | None]()
    patches = nodule_scales(scan, seed_mm, level_hu)
    ellipsoid_of = cache(_ellipsoid_of)

    def hypothesis_score(gaussian: Gaussian) -> float:
        patch = patches[gaussian.scale]
        prior = corrections.stretched(ellipsoid_of(gaussian))
        sketch = sketches[gaussian] = trace_outline(patch, prior, corrections.guides(patch, prior))
        if sketch is None:
            return 0.0
        # The score rises with the support from mean shift and edges, with contrast, and slightly with size.
        confirmed = (sketch.coverage * (gaussian.support + 0.1)) ** 0.7
        strength = confirmed * sketch.contrast_hu**0.5 * sketch.ellipsoid.mean_radius**0.2
        return strength if reaches(sketch, seed_mm) else strength / 1000

    def choose(gaussians: Sequence[Gaussian]) -> Gaussian:
        near = [each for each in gaussians if ellipsoid_of(each).relative_distance(seed_mm) < _MAX_CLICK_RADII]
        return max(near or gaussians, key=hypothesis_score)

    for gaussian in inhibit_return(list(patches), seed_mm, corrections.attractors(), corrections.repellers(), choose):
        if (sketch := sketches[gaussian]) is None:
            yield Attempt(ellipsoid_of(gaussian))
        else:
            guides = corrections.guides(sketch.patch, sketch.ellipsoid)
            outline = refine_outline(scan, sketch, guides, ceiling_hu)
            yield Attempt(ellipsoid_of(gaussian), outline, guides, scan.lung_around(outline.ellipsoid))


def _with_halo(scan: Scan, corrections: Corrections, core: Outline, lung_hu: float) -> Attempt | None:
    """The whole of a part-solid nodule, if the outline is only its solid core."""
    spokes_mm = core.spokes_mm
    spokes_mm *= 1 + _HALO_DISTANCE_MM / np.linalg.norm(spokes_mm, axis=1, keepdims=True)
    halo_hu = quantile(core.patch.along(core.center_mm, spokes_mm, [1.0]), _HALO_QUANTILE)
    if min(core.nodule_hu - halo_hu, halo_hu - lung_hu) < _HALO_CONTRAST_HU or Shape.of(core).distinctness < 0:
        return None
    center_mm = core.ellipsoid.center
    whole = next(_outlined_fits(scan, replace(corrections, seed_mm=center_mm), halo_hu, halo_hu + HEADROOM_HU), None)
    if whole is None or whole.outline is None or judge(whole.outline, center_mm)[0] is not Status.ACCEPTED:
        return None
    return whole if whole.outline.ellipsoid.mean_radius > core.ellipsoid.mean_radius + _MIN_HALO_WIDTH_MM else None


def _ellipsoid_of(gaussian: Gaussian) -> Ellipsoid:
    return Ellipsoid.from_matrix(gaussian.center, _RADIUS_IN_SIGMAS**2 * gaussian.covariance)
