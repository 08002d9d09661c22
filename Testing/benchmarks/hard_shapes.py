"""How often a nodule of a hard shape is measured right, flagged, or accepted though wrong.

python -m benchmarks.hard_shapes
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import meanshiftseg as ms
from benchmarks.tables import print_table
from meanshiftseg.phantoms.chest import ball, chest_ct, tube, wall

ORIGIN = np.zeros(3)
LUNG_HU = -850
TOLERANCE = 0.15
OUTCOMES = ("Right", "Flagged", "Wrong")


# Each shape gives the nodule's parts, any other parts, and a click. ``axes`` are three random directions.
def part_solid(rng, _axes, widths_mm, heights_hu):
    core_mm, width_mm = rng.uniform(2, 8), rng.uniform(*widths_mm)
    halo = ball(ORIGIN, core_mm + width_mm, LUNG_HU + rng.uniform(*heights_hu))
    return [halo, ball(rng.normal(0, 0.15 * width_mm, 3), core_mm)], [], ORIGIN


def core_aside(rng, axes):
    core_mm = rng.uniform(2, 5)
    whole_mm = core_mm + rng.uniform(2.5, 6)
    center = axes[0] * (whole_mm - core_mm) * rng.uniform(0.5, 1.1)
    return [ball(ORIGIN, whole_mm, LUNG_HU + rng.uniform(150, 370)), ball(center, core_mm)], [], center


def vessel_alongside(rng, axes, calibres):
    radius_mm = rng.uniform(2.5, 10)
    vessel_mm = radius_mm * rng.uniform(*calibres)
    vessel = tube(axes[0] * (radius_mm + rng.uniform(-0.3, 1) * vessel_mm), axes[1], vessel_mm)
    return [ball(ORIGIN, radius_mm)], [vessel], ORIGIN


def with_arms(rng, axes):
    radius_mm = rng.uniform(4, 8)
    arm_mm = radius_mm * rng.uniform(0.3, 0.5)
    ways = [axes[0], -axes[0] / 2 + 0.87 * axes[1], -axes[0] / 2 - 0.87 * axes[1]][: rng.integers(1, 4)]
    steps_mm = np.arange(radius_mm / 2, radius_mm * rng.uniform(1.2, 2.3), arm_mm / 2)
    return [ball(ORIGIN, radius_mm), *(ball(way * mm, arm_mm) for way in ways for mm in steps_mm)], [], ORIGIN


def open_hollow(rng, axes):
    radius_mm = rng.uniform(6, 12)
    hollow_mm, offset_mm = radius_mm * rng.uniform(0.5, 0.9), radius_mm * rng.uniform(0.6, 1)
    click = axes[0] * (offset_mm - hollow_mm - radius_mm) / 2
    return [ball(ORIGIN, radius_mm), ball(axes[0] * offset_mm, hollow_mm, LUNG_HU)], [], click


def sunk_in_wall(rng, axes):
    radius_mm = rng.uniform(3, 10)
    surface = axes[0] * radius_mm * rng.uniform(0, 0.6)
    return (
        [ball(ORIGIN, radius_mm), wall(surface, axes[0], LUNG_HU)],
        [wall(surface, axes[0])],
        -axes[0] * radius_mm / 2,
    )


def calcified(rng, _axes):
    radius_mm = rng.uniform(3, 10)
    return [ball(ORIGIN, radius_mm), ball(ORIGIN, radius_mm - rng.uniform(0, 2), 900)], [], ORIGIN


SHAPES = {
    "A halo of 2.5 to 6 mm, 150 to 370 HU above lung": partial(part_solid, widths_mm=(2.5, 6), heights_hu=(150, 370)),
    "A wider one, up to 14 mm": partial(part_solid, widths_mm=(6, 14), heights_hu=(100, 370)),
    "A narrower one, from 1 mm": partial(part_solid, widths_mm=(1, 2.5), heights_hu=(150, 370)),
    "A fainter one, from 60 HU": partial(part_solid, widths_mm=(2.5, 6), heights_hu=(60, 150)),
    "A core at one side of its halo": core_aside,
    "A vessel along the side, 0.4 to 1 times as wide": partial(vessel_alongside, calibres=(0.4, 1)),
    "A thinner one": partial(vessel_alongside, calibres=(0.15, 0.4)),
    "One to three arms": with_arms,
    "A hollow that is open to the lung": open_hollow,
    "Up to half sunk in the wall": sunk_in_wall,
    "Calcium under less than 2 mm of tissue": calcified,
}


def segmented(name, seed):
    """The result on a random phantom, and its true volume."""
    rng = np.random.default_rng(seed)
    own, others, click = SHAPES[name](rng, Rotation.random(random_state=seed).as_matrix())
    scanning = {"spacing_mm": (0.7, 0.7, rng.choice([0.8, 1.25, 2.5])), "noise_hu": rng.uniform(15, 45), "seed": seed}
    # All of the nodule is painted 1000 above the lung, so that its blurred sum is its volume.
    painted = [replace(part, hu=LUNG_HU + 1000 * (part.hu > LUNG_HU)) for part in own]
    truth = sitk.GetArrayFromImage(chest_ct(painted, extent_mm=48, spacing_mm=0.7, noise_hu=0))
    volume_mm3 = (truth.astype(int) - LUNG_HU).sum() / 1000 * 0.7**3
    return ms.segment_nodule(chest_ct([*own, *others], extent_mm=52, **scanning), click), volume_mm3


def outcome(name, seed):
    nodule, volume_mm3 = segmented(name, seed)
    if nodule.status != "accepted":
        return "Flagged", 0
    found = nodule.measurements
    error = found["volume_mm3"] / volume_mm3 - 1
    is_right = abs(error) < TOLERANCE or found["volume_low_mm3"] < volume_mm3 < found["volume_high_mm3"]
    return ("Right", 0) if is_right else ("Wrong", error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=20_000, help="the flags were tuned with lower ones")
    parser.add_argument("--count", type=int, default=100, help="of phantoms for each shape")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    rows = []
    with ProcessPoolExecutor() as pool:
        for name in SHAPES:
            outcomes, errors = zip(*pool.map(partial(outcome, name), seeds), strict=True)
            counts = Counter(outcomes)
            rows.append([name, *(counts[each] for each in OUTCOMES), f"{max(errors, key=abs):+.0%}"])
    print_table(["Shape", *OUTCOMES, "Worst of the wrong"], rows)


if __name__ == "__main__":
    main()
