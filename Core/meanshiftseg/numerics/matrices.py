"""Linear algebra of 3×3 matrices, for which a call to LAPACK takes twenty times as long as the work."""

import math

import numpy as np

from meanshiftseg.geometry.arrays import Floats
from meanshiftseg.runtime.jit import exact_kernel

_MOST_SWEEPS = 12


@exact_kernel
def _cofactor(matrix: Floats, row: int, column: int) -> float:
    p, q, r, s = (row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3
    return float(matrix[p, r] * matrix[q, s] - matrix[p, s] * matrix[q, r])


@exact_kernel
def determinant(matrix: Floats) -> float:
    total = 0.0
    for column in range(3):
        total += matrix[0, column] * _cofactor(matrix, 0, column)
    return total


@exact_kernel
def inverse(matrix: Floats) -> Floats:
    scale = determinant(matrix)
    inverted = np.empty((3, 3))
    for a in range(3):
        for b in range(3):
            inverted[a, b] = _cofactor(matrix, b, a) / scale
    return inverted


@exact_kernel
def composed(axes: Floats, values: Floats) -> Floats:
    """The symmetric matrix with these eigenvectors, as rows, and eigenvalues."""
    matrix = np.zeros((3, 3))
    for n in range(3):
        for a in range(3):
            for b in range(3):
                matrix[a, b] += axes[n, a] * axes[n, b] * values[n]
    return matrix


@exact_kernel
def sandwiched(outer: Floats, inner: Floats) -> Floats:
    """outer · inner · outerᵀ"""
    matrix = np.zeros((3, 3))
    for a in range(3):
        for b in range(3):
            for p in range(3):
                for q in range(3):
                    matrix[a, b] += outer[a, p] * inner[p, q] * outer[b, q]
    return matrix


@exact_kernel
def principal_axes(matrix: Floats) -> tuple[Floats, Floats]:
    """Of a symmetric matrix, which it uses up: eigenvectors as rows, and the roots of eigenvalues, largest first.

    They are found by Jacobi's rotations.
    """
    axes = np.zeros((3, 3))
    axes[0, 0] = axes[1, 1] = axes[2, 2] = 1
    for turn in range(3 * _MOST_SWEEPS):
        p, q = turn % 3, (turn + 1) % 3
        if abs(matrix[p, q]) <= 1e-15 * (matrix[p, p] + matrix[q, q]):
            continue
        angle = math.atan(2 * matrix[p, q] / (matrix[p, p] - matrix[q, q])) / 2
        cosine, sine = math.cos(angle), math.sin(angle)
        for rows in (axes, matrix):
            for n in range(3):
                rows[p, n], rows[q, n] = (
                    cosine * rows[p, n] + sine * rows[q, n],
                    cosine * rows[q, n] - sine * rows[p, n],
                )
        for n in range(3):
            first, second = matrix[n, p], matrix[n, q]
            matrix[n, p], matrix[n, q] = cosine * first + sine * second, cosine * second - sine * first
    radii = np.empty(3)
    for n in range(3):
        radii[n] = math.sqrt(max(matrix[n, n], 0))
    for p, q in ((0, 1), (1, 2), (0, 1)):
        if radii[p] < radii[q]:
            radii[p], radii[q] = radii[q], radii[p]
            for n in range(3):
                axes[p, n], axes[q, n] = axes[q, n], axes[p, n]
    return axes, radii
