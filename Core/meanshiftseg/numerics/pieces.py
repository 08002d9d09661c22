"""The connected pieces of a mask."""

from itertools import product

import numpy as np

from meanshiftseg.geometry.arrays import Array, Bools
from meanshiftseg.runtime.jit import exact_kernel

BY_CORNERS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
BY_FACES = BY_CORNERS[np.abs(BY_CORNERS).sum(axis=1) == 1]

_index = np.uint64  # unsigned, so that numba adds no test for negative indices


@exact_kernel
def labelled(mask: Bools, steps: Array) -> tuple[Array, Array]:
    """As scipy's ``label``, for voxels that are one of ``steps`` apart; and each label's size, with 0 for label 0."""
    planes, rows, columns = mask.shape
    row, plane = columns + 1, (rows + 1) * (columns + 1)
    offsets = np.empty(len(steps), np.int64)
    for n in range(len(steps)):
        offsets[n] = steps[n, 0] * plane + steps[n, 1] * row + steps[n, 2]
    first = plane + row + 1
    unseen = np.zeros(planes * plane + 2 * first, np.bool_)  # with a gap after each row, and around each plane
    for k in range(planes):
        for j in range(rows):
            for i in range(columns):
                unseen[_index(first + k * plane + j * row + i)] = mask[k, j, i]
    owners = np.zeros(len(unseen), np.uint32)
    queue, sizes = np.empty(mask.size + 1, np.uint32), np.empty(mask.size + 1, np.int64)
    label = sizes[0] = 0
    for seed in range(len(unseen)):
        if unseen[seed]:
            label += 1
            queue[0], unseen[seed], count, visited = seed, False, 1, 0
            while visited < count:
                place = np.int64(queue[_index(visited)])
                owners[_index(place)] = label
                for offset in offsets:
                    queue[_index(count)] = beside = _index(place + offset)
                    count += unseen[beside]
                    unseen[beside] = False
                visited += 1
            sizes[label] = count
    labels = np.empty(mask.shape, np.uint32)
    for k in range(planes):
        for j in range(rows):
            for i in range(columns):
                labels[k, j, i] = owners[_index(first + k * plane + j * row + i)]
    return labels, sizes[: label + 1]


@exact_kernel
def largest_piece(mask: Bools) -> tuple[Bools, tuple[int, int, int]]:
    """The largest set of voxels that share faces, on its bounding box, and where that begins. It may be empty."""
    labels, sizes = labelled(mask, BY_FACES.copy())
    if len(sizes) == 1:
        return np.zeros((1, 1, 1), np.bool_), (0, 0, 0)
    largest = sizes.argmax()
    low, high = mask.shape, (0, 0, 0)
    for k in range(mask.shape[0]):
        for j in range(mask.shape[1]):
            for i in range(mask.shape[2]):
                if labels[k, j, i] == largest:
                    low = (min(low[0], k), min(low[1], j), min(low[2], i))
                    high = (max(high[0], k + 1), max(high[1], j + 1), max(high[2], i + 1))
    piece = np.empty((high[0] - low[0], high[1] - low[1], high[2] - low[2]), np.bool_)
    for k in range(piece.shape[0]):
        for j in range(piece.shape[1]):
            for i in range(piece.shape[2]):
                piece[k, j, i] = labels[low[0] + k, low[1] + j, low[2] + i] == largest
    return piece, low
