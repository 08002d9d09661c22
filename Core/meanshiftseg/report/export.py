"""Writing a run's folder. The command line, the batch and Slicer's Export all come through here."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.labels import LabelMap
from meanshiftseg.files.models import ellipsoid_polydata, write_model
from meanshiftseg.files.nrrd import write_nrrd, write_vector_nrrd
from meanshiftseg.files.recipe import Extras
from meanshiftseg.files.run import Row, Run
from meanshiftseg.files.tables import write_table
from meanshiftseg.files.text import write_json
from meanshiftseg.model.result import Status
from meanshiftseg.report.picture import draw
from meanshiftseg.report.run_page import write_run_page

TABLE, PAGE, RECORD = "measurements.csv", "report.html", "run.json"
LABELS, SEGMENTATION = "labels.nrrd", "segmentation.seg.nrrd"
RUN_FILES = (TABLE, PAGE, RECORD, LABELS, SEGMENTATION)
LEADING_COLUMNS = ("label", "name", "status", "reason")

_FOLLOW_UP_FOLDER = "follow_up"


def write_run(out: str | PathLike[str], run: Run, **extras: bool) -> None:
    """Write the folder whole or not at all. It may replace an earlier run, but never a foreign or edited file.

    The keywords are the settings of ``Extras``, such as ``label_tiff=True``.
    """
    with OutputFolder(Path(out)).replacing() as staging:
        write_run_files(staging, run, Extras().updated(extras))


def write_run_files(folder: Path, run: Run, extras: Extras, later: Run | None = None) -> None:
    """Write into a new folder, with no protection. ``later`` holds the same objects in a follow-up scan."""
    folder.mkdir(exist_ok=True)
    if later:
        write_run_files(folder / _FOLLOW_UP_FOLDER, later, extras)
    labels = LabelMap(run)
    labels.write_nrrds(folder / LABELS, folder / SEGMENTATION)
    if extras.label_tiff:
        labels.write_tiff(folder / "labels.tif")
    if extras.save_image:
        write_nrrd(folder / "image.nrrd", run.volume)
    if extras.save_fields and run.method == "surface":
        _write_fields(folder, run)
    _write_models(folder, run)
    rows = run.rows()
    write_table(folder / TABLE, columns_of(rows, LEADING_COLUMNS), rows)
    write_json(folder / RECORD, run.record())
    _write_pictures(folder, run)
    write_run_page(folder / PAGE, run, [pictures_of(folder, row["label"]) for row in rows])


def columns_of(rows: Iterable[Row], leading: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(leading) | dict.fromkeys(column for row in rows for column in row))


def pictures_of(folder: Path, label: int) -> list[Path]:
    """An object's picture, and that from its follow-up scan if there is one."""
    return [path for scan in (folder, folder / _FOLLOW_UP_FOLDER) if (path := _picture_path(scan, label)).is_file()]


def _picture_path(folder: Path, label: int) -> Path:
    return folder / "pictures" / f"{label:03}.svg"


def _write_pictures(folder: Path, run: Run) -> None:
    volume = run.volume
    for label, result in enumerate(run.results, 1):
        svg = draw(volume, result, is_lung=run.method == "nodule")
        _with_parent(_picture_path(folder, label)).write_text(svg, encoding="utf-8")


def _write_models(folder: Path, run: Run) -> None:
    for label, result in enumerate(run.results, 1):
        meshes = {
            "ellipsoid": ellipsoid_polydata(result.ellipsoid) if result.ellipsoid else None,
            "surface": getattr(result, "mesh", None),
        }
        for kind, mesh in meshes.items():
            if mesh is not None and mesh.GetNumberOfPoints():
                write_model(_with_parent(folder / "models" / f"{label:03}_{kind}.vtk"), mesh)


def _write_fields(folder: Path, run: Run) -> None:
    from meanshiftseg.surface.pipeline import field_image  # a nodule run should not wait for this to load
    from meanshiftseg.surface.result import Surface

    for label, result in enumerate(run.results, 1):
        if isinstance(result, Surface) and result.status is not Status.FAILED:
            write_vector_nrrd(_with_parent(folder / "fields" / f"{label:03}.nrrd"), field_image(result))


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    return path
