"""Checking the points that a user gives."""

from collections.abc import Sized

import numpy as np

from meanshiftseg.errors import InputError
from meanshiftseg.geometry.arrays import Floats, Point
from meanshiftseg.geometry.grid import Grid, swap_ras_lps

MAX_SEEDS = 20_000


def format_point(point: Point) -> str:
    return "(" + ", ".join(f"{coordinate:g}" for coordinate in point) + ")"


def check_seed_count(seeds: Sized) -> None:
    if len(seeds) > MAX_SEEDS:
        raise InputError(f"There are {len(seeds)} seeds in one image; split them into runs of at most {MAX_SEEDS}.")


def checked_point(point_lps: Point, grid: Grid, role: str = "seed") -> Floats:
    """The point as an array, if it is three finite numbers inside the grid."""
    try:
        point = np.array(point_lps, float).reshape(3)
    except (TypeError, ValueError):
        raise InputError(f"The {role} is {point_lps!r}; give three numbers (L, P, S).") from None
    if not np.isfinite(point).all():
        raise InputError(f"The {role} is {format_point(point)}; give three finite numbers (L, P, S).")
    if not grid.contains(point):
        first, *_, last = grid.corners_lps()
        remedy = (
            "it would be inside with RAS and LPS swapped, so check which system its coordinates are in"
            if grid.contains(swap_ras_lps(point))
            else "check that it belongs to this image and is in physical coordinates, not voxel indices"
        )
        raise InputError(
            f"The {role} at LPS {format_point(point)} is outside the image, which runs from "
            f"{format_point(first)} to {format_point(last)}; {remedy}."
        )
    return point
