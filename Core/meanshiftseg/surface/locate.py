"""Finding the ellipsoid that a surface starts from."""

from dataclasses import dataclass

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.mesh import kernels
from meanshiftseg.mesh.deform import sample
from meanshiftseg.mesh.triangles import unit_sphere
from meanshiftseg.surface.patch import cell_grid, read_under, resample

_CELLS_PER_RADIUS = 5
_REACH = 3.0
_BLUR = 0.7
_STARTS = (0.65, 1.0, 1.4)
_W0, _W1, _STEPS = 0.3, 0.15, 20
_ROUNDNESS = 0.3
_SIZE_SPREAD = 0.6
_DARK_HANDICAP = 0.5


@dataclass(frozen=True, eq=False)
class Blob:
    """An object as first found. ``inside`` and ``outside`` are its typical intensity and that around it."""

    ellipsoid: Ellipsoid
    inside: float
    outside: float
    score: float


def ball(center: Floats, radius: float) -> Ellipsoid:
    return Ellipsoid(center, np.eye(3), np.full(3, radius))


def fitted(values: Floats, start: Ellipsoid, widths: Floats, roundness: float) -> Ellipsoid:
    center, frame = start.center.copy(), (start.axes.T * start.radii) @ start.axes
    kernels.fit_ellipsoid(values, center, frame, unit_sphere(2).vertices, widths, roundness)
    return Ellipsoid.from_matrix(center, frame @ frame.T)


def shells(values: Floats, ellipsoid: Ellipsoid, distances: Floats) -> Floats:
    rays = unit_sphere(2).vertices @ (ellipsoid.axes.T * ellipsoid.radii) @ ellipsoid.axes
    return sample(values, ellipsoid.center + distances[:, None, None] * rays)


def locate(image: Volume, seed: Floats, radius: float, polarity: str) -> Blob | None:
    cells = cell_grid(image.grid, ball(seed, radius), _REACH, radius / _CELLS_PER_RADIUS)
    source = read_under(image, cells)
    values = resample(source.with_voxels(source.voxels.astype(np.float32)), cells, _BLUR)
    middle = cells.to_kji(seed)
    blobs = []
    for sign in {"bright": (1,), "dark": (-1,), "auto": (1, -1)}[polarity]:
        signed = sign * values
        for size in _STARTS:
            found = fitted(signed, ball(middle, size * _CELLS_PER_RADIUS), np.geomspace(_W0, _W1, _STEPS), _ROUNDNESS)
            core, inner, outer, far = shells(signed, found, np.array([0.5, 0.75, 1.25, 1.5]))
            seen = np.isfinite(inner - outer)
            if seen.sum() < 10 or found.relative_distance(middle) > 1.15:
                continue
            falls = (inner - outer)[seen]
            score = max(np.mean(np.sign(falls) * np.sqrt(np.abs(falls))), 0) ** 2
            score *= np.exp(-((np.log(found.mean_radius / _CELLS_PER_RADIUS) / _SIZE_SPREAD) ** 2) / 2)
            score *= _DARK_HANDICAP if sign < 0 else 1
            inside, outside = np.nanmedian([core, inner]), np.nanpercentile([outer, far], 25)
            if score > 0 and inside > outside:
                blobs.append(
                    Blob(found.mapped(cells.steps_lps, cells.origin_lps), sign * inside, sign * outside, score)
                )
    return max(blobs, key=lambda blob: blob.score, default=None)
