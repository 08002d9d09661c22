"""Whether an outline is a nodule: the goodness-of-fit test of the nodule pipeline."""

import numpy as np
from meanshiftseg.model.result import Status
from meanshiftseg.nodule import rays
from meanshiftseg.nodule.outline import Outline, sample_along

CLICK_MM = 2.0


def features(outline):
    f = (
        sample_along(outline.patch, outline.center_mm, outline.spokes_mm, [1.5, 1.9]) - outline.lung_hu
    ) / outline.contrast_hu
    f = f.clip(0, 1).min(1)
    g = f[rays.NEIGHBOURS[:, :9]].mean(1)
    far = rays.COSINES[g.argmax()] < -0.5
    r = outline.ellipsoid.radii
    return dict(
        cov=outline.coverage,
        con=outline.contrast_hu,
        lung=outline.lung_hu,
        R=outline.ellipsoid.mean_radius,
        el=r[0] / r[1],
        el2=r[0] / r[2],
        g1=g.max(),
        g2=g[far].max(),
        gm=f.mean(),
    )


def judge(outline: Outline, seed_mm) -> tuple[Status, str]:
    if outline.distance_mm(seed_mm) > CLICK_MM:
        return Status.FAILED, "The nearest structure does not reach the click."
    if outline.lung_hu > -450 or outline.contrast_hu < 60:
        return Status.FAILED, "There is no lung around the click."
    if outline.coverage < 0.3:
        return Status.DOUBTFUL, "Little of the outline borders on lung."
    return Status.ACCEPTED, ""
