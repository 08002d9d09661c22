"""The hot loops of prior-constrained mean shift, always in 3D: fewer dimensions are leading axes of length one.

Every climb maximises the log of the paper's constrained scale space (eqs. 4 and 8),

    log L(x) + Σ log Q(x) over attractors + Σ log(1 - Q̃(x)) over repellers.

``priors`` has a row per prior: the centre, the inverse covariance by rows, and 1 to repel or 0 to attract.
"""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.numerics.matrices import composed, inverse, principal_axes, sandwiched
from meanshiftseg.runtime.jit import exact_kernel, kernel

_TRUST_RADIUS = 0.6
"""Longest step, in kernel widths: shorter than any basin that the kernel can resolve."""
_MIN_GAIN = 0.25
_MAX_GAIN = 50.0
_MIN_SPAN = 1e-3
"""Of the vectors along their narrowest direction, over their widest."""


@kernel
def _scale_space(
    values: Floats, spacing: Floats, sigma: float, reach: float, point: Floats, tables: Floats, gradient: Floats
) -> float:
    """L at ``point`` (eq. 1), leaving ∇L in ``gradient``. The kernel ends, continuously, at ``reach`` widths."""
    tail = math.exp(-0.5 * reach * reach)
    for axis in range(3):
        first = max(math.ceil((point[axis] - reach * sigma) / spacing[axis]), 0)
        last = min(math.floor((point[axis] + reach * sigma) / spacing[axis]), values.shape[axis] - 1)
        tables[axis, 2, 0] = first
        tables[axis, 2, 1] = max(last + 1 - first, 0)
        for n in range(last + 1 - first):
            offset = ((first + n) * spacing[axis] - point[axis]) / sigma
            bell = math.exp(-0.5 * offset * offset)
            tables[axis, 0, n] = bell - tail
            tables[axis, 1, n] = bell * offset / sigma
    # Unsigned indices spare the inner loop numba's test for negative ones.
    first_k, first_j, first_i = np.uint64(tables[0, 2, 0]), np.uint64(tables[1, 2, 0]), np.uint64(tables[2, 2, 0])
    total = slope_k = slope_j = slope_i = 0.0
    for k in range(np.uint64(tables[0, 2, 1])):
        plane = plane_j = plane_i = 0.0
        for j in range(np.uint64(tables[1, 2, 1])):
            row = row_i = 0.0
            for i in range(np.uint64(tables[2, 2, 1])):
                value = values[first_k + k, first_j + j, first_i + i]
                row += value * tables[2, 0, i]
                row_i += value * tables[2, 1, i]
            plane += row * tables[1, 0, j]
            plane_j += row * tables[1, 1, j]
            plane_i += row_i * tables[1, 0, j]
        total += plane * tables[0, 0, k]
        slope_k += plane * tables[0, 1, k]
        slope_j += plane_j * tables[0, 0, k]
        slope_i += plane_i * tables[0, 0, k]
    gradient[0], gradient[1], gradient[2] = slope_k, slope_j, slope_i
    return total


@kernel
def _add_priors(priors: Floats, point: Floats, gradient: Floats) -> float:
    """The priors' part of the objective, adding their part of its gradient."""
    objective = 0.0
    for prior in priors:
        dk, dj, di = point[0] - prior[0], point[1] - prior[1], point[2] - prior[2]
        pull_k = prior[3] * dk + prior[4] * dj + prior[5] * di
        pull_j = prior[6] * dk + prior[7] * dj + prior[8] * di
        pull_i = prior[9] * dk + prior[10] * dj + prior[11] * di
        exponent = -0.5 * (dk * pull_k + dj * pull_j + di * pull_i)
        if prior[12]:
            complement = max(-math.expm1(exponent), 1e-30)
            objective += math.log(complement)
            weight = (1 - complement) / complement
        else:
            objective += exponent
            weight = -1.0
        gradient[0] += weight * pull_k
        gradient[1] += weight * pull_j
        gradient[2] += weight * pull_i
    return objective


@kernel
def climb(
    values: Floats,
    spacing: Floats,
    sigma: float,
    reach: float,
    priors: Floats,
    fusion: Floats,
    tolerance: float,
    path: Floats,
) -> int:
    """Climb from ``path[0, :3]``, filling a row per point visited, and return how many there are.

    A row is the point, the objective's gradient there and the objective. The direction ``fusion · gradient`` is the
    paper's step (eqs. 2 and 6), and eq. 10's without its damping. Its length comes from a secant estimate, is kept
    inside a trust radius, and is halved until the objective rises.
    """
    tables = np.empty(
        (3, 3, int(min(2 * reach * sigma / min(spacing[0], spacing[1], spacing[2]), max(values.shape))) + 3)
    )
    direction = np.zeros(3)
    count = 0
    gain = 1.0
    slope = 0.0
    length = 0.0
    while count < len(path):
        point = path[count, :3]
        gradient = path[count, 3:6]
        level = _scale_space(values, spacing, sigma, reach, point, tables, gradient)
        if level <= 1e-300:  # nothing under the kernel, so only the priors can lead
            level = 1e-300
        for axis in range(3):
            gradient[axis] /= level
        path[count, 6] = math.log(level) + _add_priors(priors, point, gradient)
        if count and path[count, 6] <= path[count - 1, 6]:
            gain /= 2
        else:
            if count:
                slope_left = direction[0] * gradient[0] + direction[1] * gradient[1] + direction[2] * gradient[2]
                gain = min(max(gain * slope / max(slope - slope_left, 0.25 * slope), _MIN_GAIN), _MAX_GAIN)
            for axis in range(3):
                direction[axis] = (
                    fusion[axis, 0] * gradient[0] + fusion[axis, 1] * gradient[1] + fusion[axis, 2] * gradient[2]
                )
            slope = direction[0] * gradient[0] + direction[1] * gradient[1] + direction[2] * gradient[2]
            length = math.sqrt(direction[0] ** 2 + direction[1] ** 2 + direction[2] ** 2)
            gain = min(gain, _TRUST_RADIUS * sigma / max(length, 1e-300))
            count += 1
        if gain * length < tolerance * sigma or count == len(path):
            break
        for axis in range(3):
            path[count, axis] = path[count - 1, axis] + gain * direction[axis]
    return count


@kernel
def gather_vectors(
    values: Floats,
    spacing: Floats,
    sigma: float,
    reach: float,
    priors: Floats,
    fusion: Floats,
    mode: Floats,
    offsets: Floats,
    products: Floats,
) -> int:
    """Climb from each offset around a mode, and return how many climbs came back to it.

    Along those, the mean shift vectors m at points y give rows A = m / h and B = mode - y - m, with A Σ = B for a
    Gaussian. ``products`` gains AᵀA and BᵀB.
    """
    path = np.empty((8, 7))
    returned = 0
    for offset in offsets:
        for axis in range(3):
            path[0, axis] = mode[axis] + sigma * offset[axis]
        count = climb(values, spacing, sigma, reach, priors, fusion, 0.25, path)
        end = path[count - 1]
        if (end[0] - mode[0]) ** 2 + (end[1] - mode[1]) ** 2 + (end[2] - mode[2]) ** 2 > sigma * sigma:
            continue
        returned += 1
        for row in path[:count]:
            for a in range(3):
                for b in range(3):
                    products[0, a, b] += row[3 + a] * row[3 + b]
                    products[1, a, b] += (mode[a] - row[a] - sigma * sigma * row[3 + a]) * (
                        mode[b] - row[b] - sigma * sigma * row[3 + b]
                    )
    return returned


@exact_kernel
def solve_covariance(products: Floats, ndim: int) -> Floats:
    """The symmetric positive definite Σ of A Σ ≈ B, which solves Σ AᵀA Σ = BᵀB. It uses up the ``products``.

    It is empty unless the vectors span all ``ndim`` directions.
    """
    for product in products:
        for unused in range(3 - ndim):
            product[unused, unused] = product[2, 2]
    a_axes, a_spans = principal_axes(products[0])
    b_spans = principal_axes(products[1].copy())[1]
    if not (a_spans[2] > _MIN_SPAN * a_spans[0] and b_spans[2] > _MIN_SPAN * b_spans[0]):
        return np.empty((0, 0))
    # With R the root of AᵀA, R Σ R is the root of R BᵀB R.
    root = composed(a_axes, a_spans)
    middle = composed(*principal_axes(sandwiched(root, products[1])))
    return sandwiched(inverse(root), middle)
