"""The rules between objects: existing segments keep their voxels, and the seeds of one call share on equal terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree

from meanshiftseg.geometry.arrays import Bools
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Image, Volume
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.model.result import Result, Status

AnyResult = TypeVar("AnyResult", bound=Result)

_DUPLICATE_SHARE = 0.5
"""Two results are one object when they share more than this part of the smaller."""


def occupied(obstacles: Sequence[Image], grid: Grid) -> Bools:
    """The voxels of ``grid`` that are non-zero in any obstacle. Obstacles are crops of the same lattice."""
    taken = np.zeros(grid.shape, bool)
    for obstacle in map(Volume.of, obstacles):
        here, there = grid.common_boxes(obstacle.grid)
        taken[here] |= obstacle.voxels[there] != 0
    return taken


def settle(image: Volume, results: Sequence[AnyResult], obstacles: Sequence[Image] = ()) -> list[AnyResult]:
    """Fail the duplicates, and give each contested voxel to the ellipsoid that it lies deepest in.

    Results that lose nothing are returned as they are. The outcome does not depend on the order of ``results``.
    """
    settled = [_clear_of(image, result, obstacles) for result in results] if obstacles else list(results)
    pairs = sorted(_overlapping_pairs(settled), key=lambda pair: [_rank(settled[n]) for n in pair])
    for first, second in pairs:
        if _is_duplicate(settled[first].region, settled[second].region):
            reason = Reason(Code.DUPLICATE_OF_SEED, {"number": first + 1})
            settled[second] = settled[second].failure(image, settled[second].seed, reason)
    whole = list(settled)
    for pair in pairs:
        if all(whole[n].status is not Status.FAILED for n in pair):
            lost = _contested_losses(*(whole[n] for n in pair))
            for n, voxels in zip(pair, lost, strict=True):
                settled[n] = _without(settled[n], voxels)
    return [
        result
        if result is before or result.region.voxels.any()
        else result.failure(image, result.seed, Reason(Code.DUPLICATE_OF_NEIGHBOURS))
        for result, before in zip(settled, whole, strict=True)
    ]


def _clear_of(image: Volume, result: AnyResult, obstacles: Sequence[Image]) -> AnyResult:
    taken = occupied(obstacles, result.region.grid) & result.region.voxels
    if taken.sum() > _DUPLICATE_SHARE * result.region.voxels.sum():
        return result.failure(image, result.seed, Reason(Code.DUPLICATE_OF_SEGMENT))
    return _without(result, taken)


def _without(result: AnyResult, lost: Bools) -> AnyResult:
    return replace(result, region=result.region.with_voxels(result.region.voxels & ~lost)) if lost.any() else result


def _rank(result: Result) -> tuple[float, ...]:
    """Of two duplicates the accepted one stays, or else the one whose seed is more central, or else the larger."""
    assert result.ellipsoid is not None
    off_center = round(float(result.ellipsoid.relative_distance(result.seed)), 1)
    return (result.status is not Status.ACCEPTED, off_center, -int(result.region.voxels.sum()), *result.seed)


def _overlapping_pairs(results: Sequence[Result]) -> Iterator[tuple[int, int]]:
    """Pairs of indices, the better ranked first."""
    present = [n for n, result in enumerate(results) if result.status is not Status.FAILED]
    if len(present) < 2:
        return
    grids = [results[n].region.grid for n in present]
    centers_lps = [grid.center_lps() for grid in grids]
    reaches = [np.linalg.norm(np.abs(grid.steps_lps) @ grid.shape) for grid in grids]
    near = KDTree(centers_lps).query_ball_point(centers_lps, reaches)
    for a, b in {(present[min(m, n)], present[max(m, n)]) for m, ns in enumerate(near) for n in ns if m != n}:
        if _shared_count(results[a].region, results[b].region):
            yield (a, b) if _rank(results[a]) <= _rank(results[b]) else (b, a)


def _shared_count(first: Volume, second: Volume) -> int:
    here, there = first.grid.common_boxes(second.grid)
    return int(np.count_nonzero(first.voxels[here] & second.voxels[there]))


def _is_duplicate(first: Volume, second: Volume) -> bool:
    smaller = min(np.count_nonzero(first.voxels), np.count_nonzero(second.voxels))
    return bool(_shared_count(first, second) > _DUPLICATE_SHARE * smaller)


def _contested_losses(first: Result, second: Result) -> tuple[Bools, Bools]:
    """The shared voxels that each result gives up, on its own grid."""
    assert first.ellipsoid is not None
    assert second.ellipsoid is not None
    shared = first.region.voxels & second.region.on(first.region.grid).voxels
    points_lps = first.region.grid.to_lps(np.argwhere(shared))
    first_loses = np.zeros_like(shared)
    first_loses[shared] = first.ellipsoid.relative_distance(points_lps) > second.ellipsoid.relative_distance(points_lps)
    return first_loses, first.region.with_voxels(shared & ~first_loses).on(second.region.grid).voxels
