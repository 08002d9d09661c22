"""The files that people and other programs read in a result folder. All are derived from the study."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from meanshiftseg.files.labels import LabelMap
from meanshiftseg.files.models import ellipsoid_polydata, write_model
from meanshiftseg.files.nrrd_writing import write_nrrd
from meanshiftseg.files.recipe import Extras
from meanshiftseg.files.settings import settings_document
from meanshiftseg.files.tables import write_table
from meanshiftseg.files.text import write_json
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.report.filing import Filing
from meanshiftseg.report.items import Item, items_of, scan_folders
from meanshiftseg.report.page import PAGE
from meanshiftseg.report.pictures import PLOT, picture_name, write_pictures
from meanshiftseg.report.plot import volume_plot
from meanshiftseg.report.run_page import write_run_page
from meanshiftseg.study.course import history_of
from meanshiftseg.study.scan import Scan
from meanshiftseg.study.study import Study
from meanshiftseg.study.table import Entry, Row, columns_of, entries, rows

TABLE = "measurements.csv"
RECORD = "run.json"
LABELS = "labels.nrrd"
SEGMENTATION = "segmentation.seg.nrrd"
IMAGE = "image.nrrd"
LABEL_TIFF = "labels.tif"
DICOM_FOLDER = "dicom"
RUN_FILES = (TABLE, PAGE, RECORD, LABELS, SEGMENTATION)
LEADING_COLUMNS = ("label", "name", "status", "reason")


@dataclass(frozen=True)
class Listing:
    """A study's rows for its top scan, and its items."""

    rows: list[Row]
    items: list[Item]

    @classmethod
    def of(cls, study: Study, top_index: int) -> "Listing":
        return cls(rows(study, top_index), items_of(study, top_index))


def write_outlines(folder: Path, study: Study, images: Mapping[int, Volume], extras: Extras, top_index: int) -> None:
    """Write the labels, pictures and models into a new folder. A scan whose image is not given gets no pictures."""
    for index, name in scan_folders(study, top_index).items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        _write_scan(folder / name, study, index, images.get(index), extras)


def write_tables(folder: Path, study: Study, listing: Listing, filing: Filing, pictures_in: Path) -> None:
    """Write all that a review can change. The pages take the pictures from the folder ``pictures_in``."""
    for index, name in scan_folders(study, filing.top_index).items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        table = listing.rows if index == filing.top_index else rows(study, index)
        write_table(folder / name / TABLE, columns_of(table, LEADING_COLUMNS), table)
        write_run_page(folder / name / PAGE, study, index, listing.items, filing, pictures_in)
    for label, finding in enumerate(study.findings, 1) if len(study.scans) > 1 else ():
        if plot := volume_plot(history_of(study, finding)):
            _with_parent(folder / picture_name(label, PLOT)).write_text(plot, encoding="utf-8")


def _write_scan(folder: Path, study: Study, scan_index: int, image: Volume | None, extras: Extras) -> None:
    scan = study.scans[scan_index]
    listed = entries(study, scan_index)
    labels = LabelMap(scan, listed)
    labels.write_nrrds(folder / LABELS, folder / SEGMENTATION)
    if extras.label_tiff:
        labels.write_tiff(folder / LABEL_TIFF)
    if extras.save_fields and study.method.has_fields:
        _write_fields(folder, listed, scan)
    if image:
        image = Volume(image.voxels, image.grid, scan.unit, scan.source)
        write_pictures(folder, listed, image, study.method)
        if extras.save_image:
            write_nrrd(folder / IMAGE, image)
    _write_models(folder, listed, scan.source.slicer_scale)
    write_json(folder / RECORD, _record(study, scan_index, listed))


def _record(study: Study, scan_index: int, listed: Sequence[Entry]) -> dict[str, Any]:
    """All that is needed to describe and repeat the run. The image's path is left out: it may name a patient."""
    scan = study.scans[scan_index]
    return {
        **settings_document(scan.parameters),
        "image": {
            "size": [int(count) for count in scan.grid.shape[::-1]],
            "spacing": scan.grid.spacing_kji[::-1].tolist(),
            "unit": scan.unit,
        },
        "reading": dict(scan.reading),
        "detected": scan.is_detected,
        "seeds": [_seed_record(entry) for entry in listed],
        "references": [study.method.reference],
    }


def _seed_record(entry: Entry) -> dict[str, Any]:
    click = entry.observation.click
    record = {
        "name": entry.finding.name,
        "lps": list(map(float, click.seed)),
        "include_lps": [list(map(float, point)) for point in click.include],
        "exclude_lps": [list(map(float, point)) for point in click.exclude],
        "candidate": None if click.candidate is None else int(click.candidate) + 1,
        "radius": click.radius,
        "looseness": click.looseness,
    }
    return {key: value for key, value in record.items() if value}


def _write_models(folder: Path, listed: Sequence[Entry], slicer_scale: float) -> None:
    to_slicer = (slicer_scale * np.eye(3), np.zeros(3))
    for entry in listed:
        stem = folder / "models" / f"{entry.label:03}"
        if ellipsoid := entry.observation.ellipsoid:
            write_model(
                _with_parent(Path(f"{stem}_ellipsoid.vtk")),
                ellipsoid_polydata(ellipsoid if slicer_scale == 1 else ellipsoid.mapped(*to_slicer)),
            )
        if mesh := entry.observation.mesh:
            write_model(_with_parent(Path(f"{stem}_surface.vtk")), mesh.mapped(*to_slicer).to_polydata())


def _write_fields(folder: Path, listed: Sequence[Entry], scan: Scan) -> None:
    """Only a surface that was computed in this process still has its field."""
    from meanshiftseg.surface.pipeline import field_image  # a nodule run should not wait for this to load
    from meanshiftseg.surface.result import Surface

    for entry in listed:
        surface = entry.observation.computed
        if isinstance(surface, Surface) and surface.outline:
            vectors = field_image(surface)
            grid = Volume.of(sitk.VectorIndexSelectionCast(vectors, 0)).grid
            field = Volume(sitk.GetArrayViewFromImage(vectors), grid, scan.unit, scan.source)
            write_nrrd(_with_parent(folder / "fields" / f"{entry.label:03}.nrrd"), field)


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(exist_ok=True)
    return path
