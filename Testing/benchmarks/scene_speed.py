"""What the scene adds to the computation, on real MRML with the panel open, and what the modules cost at start-up.

cd Testing && python -m benchmarks.scene_speed

No view is drawn, so rendering is not included.
"""

import statistics
import subprocess
import sys
import time

import numpy as np
import SimpleITK as sitk

from benchmarks.speed import tiled
from meanshiftseg.geometry.grid import Grid
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.phantoms.chest import ball, chest_ct
from meanshiftseg.phantoms.microscopy import widefield_nucleus
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from slicer_host import application, user
from slicer_host.mrml import empty_scene

START_UP = """
import time
from slicer_host import application
application.start()
started = time.perf_counter()
for name in ("PriorMeanShift", "MSGVFSurface"):
    application.load_module(name)
print(time.perf_counter() - started)
"""


def split_time(panel, action):
    """Seconds that an action spends in the pipeline, and outside it."""
    method, inside = panel.logic.method, []

    def timed(*arguments):
        started = time.perf_counter()
        results = type(method).segment(method, *arguments)
        inside.append(time.perf_counter() - started)
        return results

    method.segment = timed
    started = time.perf_counter()
    action()
    return sum(inside), time.perf_counter() - started - sum(inside)


def whole_scan(count):
    """A 512 × 512 × 600 CT with nodules all over the lungs' extent, and their centres."""
    grid = Grid((600, 512, 512), np.zeros(3), np.diag([0.7, 0.7, 0.6])[:, ::-1])
    voxels = np.full(grid.shape, -850, np.int16)
    block = sitk.GetArrayFromImage(chest_ct([ball((0, 0, 0), 5)], spacing_mm=(0.7, 0.7, 0.6)))
    cells = np.random.default_rng(0).permutation(np.argwhere(np.ones((7, 6, 7))))[:count]
    corners = cells * block.shape + 55
    for corner in corners:
        voxels[tuple(map(slice, corner, corner + block.shape))] = block
    return Volume(voxels, grid), grid.to_lps(corners + np.subtract(block.shape, 1) / 2)


def clicks():
    image, seeds = whole_scan(50)
    add_volume(image, "CT")
    with application.open_panel("PriorMeanShift") as panel:
        user.press(panel, "clickButton")
        added_ms = [1000 * split_time(panel, lambda seed=seed: user.click_in_view(panel, seed))[1] for seed in seeds]
        assert len(user.segment_ids(panel.selection.get("Segmentation"))) == len(seeds)
    print(
        f"A click on a 512 × 512 × 600 CT, added by the scene: first {added_ms[0]:.0f} ms, 50th {added_ms[-1]:.0f} ms, "
        f"median {statistics.median(added_ms):.0f} ms, slowest {max(added_ms):.0f} ms (target: 200 ms)"
    )


def nuclei():
    phantom = widefield_nucleus()
    stack, seeds = tiled(phantom.image, phantom.seeds, (1, 15, 20))
    volume = add_volume(stack, "Stack")
    with application.open_panel("MSGVFSurface") as panel:
        panel.logic.run(volume, user.point_list(seeds[:1]), radius=phantom.radius)  # loads the kernels
        panel.logic.setSettings(radius=phantom.radius)
        panel.ui.seedsSelector.setCurrentNode(user.point_list(seeds))
        inside_s, outside_s = split_time(panel, lambda: user.press(panel, "segmentButton"))
        assert len(user.segment_ids(panel.selection.get("Segmentation"))) == len(seeds)
    print(f"300 nuclei: {inside_s:.1f} s; the scene adds {outside_s:.1f} s, {outside_s / inside_s:.0%} (target: 25%)")


def start_up():
    command = [sys.executable, "-c", START_UP]
    runs = [
        subprocess.run(command, cwd=application.ROOT / "Testing", capture_output=True, check=True) for _ in range(3)
    ]
    print(f"Start-up of both: {1000 * statistics.median(float(run.stdout) for run in runs):.0f} ms (target: 200 ms)")


if __name__ == "__main__":
    application.start()
    for benchmark in (start_up, clicks, nuclei):
        empty_scene()
        benchmark()
