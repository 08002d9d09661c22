"""What each tuned constant of the nodule method earns: the figures with it switched off, from three clicks a nodule.

    python -m benchmarks.constants DATA [NAME=VALUE ...]

A gain that is real shows in most of the five folds of patients, and not only in the total.
"""

import argparse
import ast
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

import meanshiftseg as ms
from benchmarks.lidc import FOLDS, nodule_cases
from benchmarks.tables import print_table
from meanshiftseg.nodule import tuning
from support.nuclei import dice

SWITCHED_OFF = {
    "HEADROOM_HU": 2000,
    "WIDER_STARTS": (),
    "HALO_SHOULDER": (100, 100),
    "HALO_OVER_BLUR_HU": -2000,
    "THIN_HALO_HU": 2000,
    "FAINT_HALO_HU": 2000,
    "HAZY_SIDE": 2,
    "ROUNDING": 0,
    "TOLERATED_DIP": 0,
    "FAINT_EDGE_RISE": 0,
    "MIN_FACING_COSINE": -1,
    "MAX_SPIKE_RATIO": 100,
    "REFINEMENTS": 0,
    "SAME_OUTLINE": 0,
    "SAME_FIT": 0,
    "LOBE_COST": 0,
    "LEFTOVER_COST": 0,
    "LOOSE_COST": 0,
    "FAINTNESS_COST": 0,
    "SMALLNESS_COST": 0,
    "MISS_COST_PER_MM": 0,
    "FREE_BALL": 0,
    "FOOT_LEVEL": 0.5,
    "ATTACHED_RISE": 0,
    "RISE_PER_CALCIUM_HU": 0,
    "MARGIN_MM": 0.01,
    "DENOISE_MM": 0,
    "FAINT_DENOISE_IN_RADII": 0,
    "CORE_DEPTH_MM": 1000,
}


@cache
def cases_in(data):
    return list(nodule_cases(data))


def scores(data, number, changes):
    """One nodule's mean Dice, the shares of its clicks that are blunders and accepted, and whether they differ."""
    case = cases_in(data)[number]
    with patch.dict(vars(tuning), changes):
        results = [ms.segment_nodule(case.image, click) for click in case.clicks]
    overlaps = np.array([dice(case.mask_of(each), case.truth) for each in results])
    volumes = [each.measurements.get("volume_mm3", 0) for each in results]
    accepted = np.mean([each.status == "accepted" for each in results])
    return overlaps.mean(), (overlaps < case.blunder_dice).mean(), accepted, np.ptp(volumes) > 0.1 * np.mean(volumes)


def rows(data, variants):
    folds = np.array([case.fold for case in cases_in(data)])
    count = len(folds)
    with ProcessPoolExecutor() as pool:
        default = None
        for changes in [{}, *variants]:
            found = np.array(list(pool.map(scores, [data] * count, range(count), [changes] * count, chunksize=8)))
            default = found if default is None else default
            worse = sum((found - default)[folds == fold, 0].mean() < 0 for fold in range(FOLDS))
            name = ", ".join(f"{key} = {value}" for key, value in changes.items()) or "Defaults"
            yield [name, f"{found[:, 0].mean():.4f}", f"{worse} of {FOLDS}", *found[:, 1:].mean(axis=0)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("variants", nargs="*", help="constants to try in place of all those switched off")
    arguments = parser.parse_args()
    given = [{name: ast.literal_eval(value)} for name, value in (each.split("=") for each in arguments.variants)]
    variants = given or [{name: value} for name, value in SWITCHED_OFF.items()]
    header = ["With", "Dice", "Folds that are worse", "Blunders", "Accepted", "Volume changes with the click"]
    print_table(header, rows(arguments.data, variants))


if __name__ == "__main__":
    main()
