"""Folders and settings of the first release open whole. Its scenes are tested with the Slicer glue."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import SimpleITK as sitk

import meanshiftseg as ms
from meanshiftseg.cli.main import main
from meanshiftseg.files.settings import read_settings
from meanshiftseg.model.reasons import Code, Reason
from meanshiftseg.store.folder import StudyFolder
from meanshiftseg.store.format_1 import coded_reasons
from meanshiftseg.study.table import entries, rows
from support.stored import unpack_format_1
from support.studies import read_rows


@pytest.fixture
def stored(tmp_path):
    return unpack_format_1(tmp_path)


def batch(stored, manifest="study.csv"):
    with ThreadPoolExecutor(1) as executor:
        return ms.run_batch("nodule", stored / manifest, stored / "cohort", executor)


@pytest.mark.parametrize("name", ["run", "surfaces", "exported", "exported_later", "cohort/B", "cohort/D"])
def test_a_folder_keeps_every_cell_and_voxel(stored, name):
    study = StudyFolder(stored / name).read()
    for old, new in zip(read_rows(stored / name), rows(study, 0), strict=True):
        for key, text in old.items():
            if text and not key.startswith("setting_"):
                assert new[key] == (text if isinstance(new[key], str) else pytest.approx(float(text))), key
    labels = sitk.GetArrayFromImage(sitk.ReadImage(stored / name / "labels.nrrd"))
    for entry in entries(study, 0):
        assert (entry.observation.region.on(study.scans[0].grid).voxels == (labels == entry.label)).all()


def test_a_cohort_goes_on_with_the_correction_that_was_made_in_it(stored):
    before = read_rows(stored / "cohort")
    (corrected,) = read_rows(stored / "cohort" / "B")

    assert len(batch(stored).errors) == 1

    after = read_rows(stored / "cohort")
    assert [row["case"] for row in after] == [row["case"] for row in before]
    assert [(row["case"], row["volume_mm3"]) for row in after if row["origin"] == "corrected"] == [
        ("B", corrected["volume_mm3"])
    ]


def test_a_cohort_keeps_the_cases_that_a_smaller_manifest_leaves_out(stored):
    before = read_rows(stored / "cohort")
    header, *lines = (stored / "study.csv").read_text().splitlines()
    (stored / "one.csv").write_text("\n".join([header, *(line for line in lines if line.startswith("D,"))]))
    batch(stored, "one.csv")
    after = read_rows(stored / "cohort")
    assert [(row["case"], row["status"]) for row in after] == [(row["case"], row["status"]) for row in before]


def test_a_run_is_repeated_from_its_record(stored):
    arguments = [stored / "baseline.nrrd", "--settings", stored / "run" / "run.json", "--out", stored / "again"]
    assert main(["nodule", *map(str, arguments)]) == 0
    for old, new in zip(read_rows(stored / "run"), read_rows(stored / "again"), strict=True):
        assert (new["name"], new["status"]) == (old["name"], old["status"])


def test_settings(stored):
    assert read_settings(stored / "settings.json", ms.NoduleParameters) == ms.NoduleParameters(max_candidates=6)


def test_sentences_become_codes():
    reasons = (Reason(Code.CUT_BY_IMAGE_EDGE), Reason(Code.NOT_IN_LUNG))
    found = coded_reasons(" ".join(reason.sentence for reason in reasons) + " Something else.")
    assert [reason.code for reason in found] == [Code.CUT_BY_IMAGE_EDGE, Code.NOT_IN_LUNG, Code.REFUSED]
    assert found[-1].sentence == "Something else."
