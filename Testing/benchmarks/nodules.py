"""Nodule accuracy beside the peers, what each part of the method earns, and volume bias on phantoms.

    python -m benchmarks.nodules DATA [--plot bland_altman.png]

DATA/nodules holds cases.csv, ID_ct.nrrd and ID_mask.nrrd; DATA/chest holds whole scans.
"""

import argparse
from collections import defaultdict
from itertools import combinations, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import meanshiftseg as ms
from benchmarks import nodule_peers
from benchmarks.lidc import nodule_cases, whole_scans
from benchmarks.tables import print_table
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.meanshift import parsing
from meanshiftseg.meanshift.fitting import Gaussian
from meanshiftseg.nodule import proposals
from meanshiftseg.phantoms.chest import ball, chest_ct
from support.nuclei import dice

GROUPS = {
    "all": lambda case: True,
    "full context": lambda case: case.has_full_context,
    "attached": lambda case: case.row["attached"] == "1",
    "ground glass": lambda case: float(case.row["texture"]) < 2.5,
}


def balls_at_the_click(scales, start, attract=(), repel=()):
    """In place of mean shift: at each scale, a ball of that size where the search began."""
    return [] if repel else [Gaussian(start, 2 * each.sigma**2 * np.eye(3), each, 1.0) for each in scales]


def masks_by_method(case):
    click = case.clicks[0]

    def mask(**settings):
        return case.mask_of(ms.segment_nodule(case.image, click, parameters=ms.NoduleParameters(**settings)))

    with patch.object(parsing, "fit_across_scales", balls_at_the_click):
        without_mean_shift = mask()
    with patch.object(
        proposals, "inhibit_return", lambda *given, **named: islice(parsing.inhibit_return(*given, **named), 1)
    ):
        without_inhibition = mask()
    return {
        "As published, without inhibition of return": mask(algorithm="published", max_candidates=1),
        "As published": mask(algorithm="published"),
        "Ours, with balls at the click for mean shift": without_mean_shift,
        "Ours, without inhibition of return": without_inhibition,
        "Ours": mask(),
        "GrowCut, background painted": nodule_peers.growcut(case.image, click, case.truth),
        "Threshold and opening": nodule_peers.threshold_and_opening(case.image, click, case.truth),
    }


def compare_methods(cases):
    scores = defaultdict(list)
    for case in cases:
        for name, mask in masks_by_method(case).items():
            scores[name].append((dice(mask, case.truth), abs(mask.sum() / case.truth.sum() - 1)))
    members = [np.array([*map(is_member, cases)]) for is_member in GROUPS.values()]
    rows = [
        [name, *(overlap[member].mean() for member in members), (overlap >= 0.5).mean(), np.median(errors)]
        for name, (overlap, errors) in ((name, np.transpose(each)) for name, each in scores.items())
    ]
    print_table(["Method", *GROUPS, "found", "median volume error"], rows)


def random_points(image, zone, rng, count):
    return Volume.of(image).grid.to_lps(rng.choice(np.argwhere(zone), count)) if zone.any() else []


def far_from(labels, image):
    return ~ndimage.maximum_filter(labels > 0, 2 * np.ceil(15 / np.array(image.GetSpacing()[::-1])).astype(int) + 1)


def largest_error(mask, case):
    """The deepest voxel of the largest piece that is wrong."""
    pieces = [
        labels == np.bincount(labels[labels > 0]).argmax()
        for wrong in (case.truth & ~mask, mask & ~case.truth)
        if wrong.any() and (labels := ndimage.label(wrong)[0]).any()
    ]
    piece = max(pieces, key=np.sum)
    spacing = np.array(case.image.GetSpacing()[::-1])
    depth = ndimage.distance_transform_edt(np.pad(piece, 1), spacing)[1:-1, 1:-1, 1:-1]
    deepest = np.argwhere(depth > depth.max() - 1e-6)
    return tuple(deepest[np.linalg.norm((deepest - np.argwhere(piece).mean(axis=0)) * spacing, axis=1).argmin()])


def correction_figures(case, mask):
    """A simulated user clicks the largest error, up to five times, and stops at Dice 0.85."""
    grid = Volume.of(case.image).grid
    voxels = []
    for count in range(1, 6):
        if (before := dice(mask, case.truth)) < 0.85:
            voxels.append(largest_error(mask, case))
            include, exclude = ([grid.to_lps(each) for each in voxels if case.truth[each] == is_in] for is_in in (1, 0))
            mask = case.mask_of(ms.segment_nodule(case.image, case.clicks[0], include=include, exclude=exclude))
            yield "Corrections that cost over 0.02", dice(mask, case.truth) < before - 0.02
            yield "Corrections with every point honoured", all(mask[each] == case.truth[each] for each in voxels)
        if count in (1, 5):
            yield f"Dice after up to {count} of them", dice(mask, case.truth)


def click_figures(case):
    rng, results = (
        np.random.default_rng(case.truth.sum()),
        [ms.segment_nodule(case.image, each) for each in case.clicks],
    )
    masks = [case.mask_of(result) for result in results]
    overlap, is_accepted = dice(masks[0], case.truth), results[0].status == "accepted"
    yield from ((f"Dice, {name}", overlap) for name, is_member in GROUPS.items() if is_member(case))
    yield "Found", overlap >= 0.5
    yield "Median volume error of the mask", abs(masks[0].sum() / case.truth.sum() - 1)
    yield "Dice between clicks", np.mean([dice(*pair) for pair in combinations(masks, 2)])
    (rim,) = random_points(case.image, case.truth & ~ndimage.binary_erosion(case.truth), rng, 1)
    yield "Dice from a click on the rim", dice(case.mask_of(ms.segment_nodule(case.image, rim)), case.truth)
    yield "Accepted", is_accepted
    yield "Accepted but not found", is_accepted and overlap < 0.5
    if case.blunder_dice:
        yield "Blunders", overlap < case.blunder_dice
        yield "Accepted blunders", is_accepted and overlap < case.blunder_dice
    volumes = [result.measurements.get("volume_mm3", 0) for result in results]
    yield "Volume changes by over 10% with the click", np.ptp(volumes) > 0.1 * np.mean(volumes)
    yield from correction_figures(case, masks[0])
    dense = far_from(case.truth, case.image) & (sitk.GetArrayViewFromImage(case.image) > -200)
    for point in random_points(case.image, dense & case.has_full_context, rng, 3):
        yield "Clicks on other dense tissue accepted", ms.segment_nodule(case.image, point).status == "accepted"


def tabulate_figures(cases):
    samples = defaultdict(list)
    for case in cases:
        for name, value in click_figures(case):
            samples[name].append(value)
    rows = [
        [name, float((np.median if "Median" in name else np.mean)(each)), len(each)] for name, each in samples.items()
    ]
    print_table(["Figure", "Value", "n"], rows)


def false_accepts_in_whole_scans(data):
    accepted, rng = defaultdict(list), np.random.default_rng(0)
    for image, labels, _ in whole_scans(data):
        values, far = sitk.GetArrayFromImage(image), far_from(labels, image)
        aerated = ndimage.uniform_filter(((values < -500) & (values > -980)).astype("f4"), (5, 17, 17))
        zones = {
            "vessels": (values > -200) & (aerated > 0.6),
            "wall and hilum": (values > -200) & (aerated > 0.05) & (aerated <= 0.6),
            "ribs": (values > 300) & (aerated > 0.01),
            "mediastinum and other soft tissue": (values > -200) & (aerated <= 0.05),
            "air": (values < -800) & (aerated > 0.7),
        }
        for name, zone in zones.items():
            accepted[name] += [
                ms.segment_nodule(image, p).status == "accepted" for p in random_points(image, zone & far, rng, 20)
            ]
    print_table(
        ["Click in a whole scan", "accepted"],
        [[name, f"{sum(each)} of {len(each)}"] for name, each in accepted.items()],
    )


def phantom_bias():
    rng, diameters_mm = np.random.default_rng(0), (4, 6, 8, 12, 20)

    def bias(diameter_mm, slice_mm):
        ratios = []
        for seed in range(8):
            center = rng.uniform(-0.5, 0.5, 3) * (0.625, 0.625, slice_mm)
            image = chest_ct(
                [ball(center, diameter_mm / 2)],
                extent_mm=diameter_mm + 26,
                spacing_mm=(0.625, 0.625, slice_mm),
                seed=seed,
            )
            ratios.append(ms.segment_nodule(image, center).measurements["volume_mm3"] / (np.pi / 6 * diameter_mm**3))
        return f"{100 * (np.mean(ratios) - 1):+.1f} ± {100 * np.std(ratios):.1f}%"

    rows = [[f"{slice_mm} mm", *(bias(each, slice_mm) for each in diameters_mm)] for slice_mm in (0.6, 1.25, 2.5, 5)]
    print_table(["Slices", *(f"{each} mm" for each in diameters_mm)], rows)


def bland_altman(cases, path):
    from matplotlib.figure import Figure

    figure = Figure((10, 3.8), layout="constrained")
    results = [(case, ms.segment_nodule(case.image, case.clicks[0])) for case in cases]
    results = [(case, result) for case, result in results if result.measurements]
    truths = np.array([case.truth.sum() * np.prod(case.image.GetSpacing()) for case, _ in results])
    is_accepted = np.array([result.status == "accepted" for _, result in results])
    for axes, key in zip(figure.subplots(1, 2, sharey=True), ("mask_volume_mm3", "volume_mm3"), strict=True):
        volumes = np.array([result.measurements[key] for _, result in results])
        means, differences = (volumes + truths) / 2, 200 * (volumes - truths) / (volumes + truths)
        axes.semilogx(means[is_accepted], differences[is_accepted], ".", label="accepted")
        axes.semilogx(means[~is_accepted], differences[~is_accepted], "x", label="doubtful")
        bias, spread = differences.mean(), 1.96 * differences.std()
        for level, style in ((bias, "-"), (bias - spread, "--"), (bias + spread, "--")):
            axes.axhline(level, color="0.3", linestyle=style, linewidth=1)
        axes.set(title=f"{key}: {bias:+.0f}%, limits {bias - spread:+.0f}% to {bias + spread:+.0f}%")
        axes.set(xlabel="Mean of ours and the radiologists' (mm³)", ylabel="Ours minus theirs (% of the mean)")
        axes.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--plot", type=Path, help="write a Bland-Altman plot of volume (needs matplotlib)")
    arguments = parser.parse_args()
    cases = list(nodule_cases(arguments.data))
    tabulate_figures(cases)
    compare_methods(cases)
    false_accepts_in_whole_scans(arguments.data)
    phantom_bias()
    if arguments.plot:
        bland_altman(cases, arguments.plot)


if __name__ == "__main__":
    main()
