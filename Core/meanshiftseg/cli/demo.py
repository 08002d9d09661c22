"""The demo: both methods on phantoms, with the true volume beside the measured one."""

from pathlib import Path

from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.recipe import Extras
from meanshiftseg.files.run import Row, Run
from meanshiftseg.nodule.inputs import NoduleParameters
from meanshiftseg.nodule.pipeline import segment_nodules
from meanshiftseg.phantoms.chest import wall_attached_nodule
from meanshiftseg.phantoms.microscopy import widefield_nucleus
from meanshiftseg.report.export import RUN_FILES, write_run_files
from meanshiftseg.surface.inputs import SurfaceParameters
from meanshiftseg.surface.pipeline import segment_surfaces


def write_demo(out: Path) -> dict[Path, list[Row]]:
    """Write the nodule's run in ``out`` and the nucleus's below it, each with its image; returns their rows."""
    folder = OutputFolder(out)
    folder.check_writable(RUN_FILES)
    runs = {"": _nodule_run(), "nucleus": _nucleus_run()}
    with folder.replacing() as staging:
        for name, run in runs.items():
            write_run_files(staging / name, run, Extras(save_image=True))
    return {out / name: run.rows() for name, run in runs.items()}


def _nodule_run() -> Run:
    chest = wall_attached_nodule()
    truth = [{"true_volume_mm3": float(volume)} for volume in chest.volumes_mm3]
    nodules = segment_nodules(chest.image, chest.seeds)
    return Run(chest.image, nodules, NoduleParameters(), ["Wall-attached nodule"], extra_columns=truth)


def _nucleus_run() -> Run:
    stack = widefield_nucleus()
    parameters = SurfaceParameters(radius=stack.radius, unit="um")
    surfaces = segment_surfaces(stack.image, stack.seeds, parameters=parameters)
    truth = [{"true_volume_um3": float(volume)} for volume in stack.volumes_um3]
    return Run(stack.image, surfaces, parameters, ["Widefield nucleus"], extra_columns=truth)
