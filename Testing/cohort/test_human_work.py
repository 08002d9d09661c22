"""What a person did to a case is input to the next batch, and is what the cohort reports."""

import json
import random
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from meanshiftseg import InputError, measure, run_batch, segment_nodule
from meanshiftseg.cli.main import main
from meanshiftseg.cohort import case as case_module
from meanshiftseg.phantoms.chest import ball, chest_ct
from meanshiftseg.phantoms.microscopy import nuclei_cluster
from meanshiftseg.study.nodules import NodulePipeline
from support.nuclei import nuclei_and_a_speck
from support.runs import folder_contents
from support.studies import read_rows, shrink

CENTERS = [(-10, -8, 0), (10, 8, 0)]
EXCLUDED = (-6, -8, 0)


def two_nodules(first_radius_mm=5):
    return chest_ct([ball(CENTERS[0], first_radius_mm), ball(CENTERS[1], 4)], extent_mm=(44, 40, 24), spacing_mm=1)


def labels_in(folder):
    return sitk.GetArrayFromImage(sitk.ReadImage(folder / "labels.nrrd"))


class Cohort:
    """Two cases of two nodules each, and what a person can do to them without Slicer."""

    def __init__(self, folder):
        self.image = folder / "ct.nrrd"
        self.manifest = folder / "study.csv"
        self.out = folder / "out"
        sitk.WriteImage(two_nodules(), self.image)
        self.batch()

    def batch(self, cases="AB", **settings):
        lines = [f"{case},ct.nrrd,{','.join(map(str, center))}" for case in cases for center in CENTERS]
        self.manifest.write_text("\n".join(["case,image,l,p,s", *lines]))
        with ThreadPoolExecutor(1) as executor:
            return run_batch("nodule", self.manifest, self.out, executor, **settings)

    def single_run(self, out, *points):
        return main(["nodule", str(self.image), *map(str, points), "--out", str(out)])

    def correct(self, case, center=CENTERS[0], excluded=EXCLUDED):
        return self.single_run(self.out / case, "--seed-lps", *center, "--exclude-lps", *excluded)

    def column(self, name):
        return [row[name] for row in read_rows(self.out)]


@pytest.fixture
def cohort(tmp_path):
    return Cohort(tmp_path)


@pytest.mark.parametrize("then", ["nothing", "same batch", "new settings", "new version", "smaller manifest"])
def test_a_correction_stays_and_is_in_the_cohorts_table(cohort, then, monkeypatch):
    assert cohort.correct("B") == 0
    if then == "new version":
        monkeypatch.setattr(case_module, "__version__", "99")
    if then != "nothing":
        settings = {"solid_threshold_hu": -200} if then == "new settings" else {}
        assert not cohort.batch("A" if then == "smaller manifest" else "AB", **settings).errors

    assert cohort.column("case") == ["A", "A", "B", "B"]
    assert cohort.column("origin") == ["automatic", "automatic", "corrected", "automatic"]
    expected = segment_nodule(two_nodules(), CENTERS[0], exclude=[EXCLUDED]).measurements["volume_mm3"]
    plain, _, corrected, _ = map(float, cohort.column("volume_mm3"))
    assert corrected == pytest.approx(expected) != plain
    assert (cohort.out / "report.html").read_text(encoding="utf-8").count("B/report.html") >= 2


def test_a_new_version_measures_a_persons_outline_again(cohort, monkeypatch):
    cohort.correct("B")
    former = NodulePipeline.measure
    monkeypatch.setattr(case_module, "__version__", "99")
    monkeypatch.setattr(NodulePipeline, "measure", lambda *arguments: former(*arguments) | {"mean_hu": 1234.0})
    cohort.batch()
    assert cohort.column("mean_hu")[2] == "1234"


@pytest.mark.parametrize("file_name", ["labels.nrrd", "segmentation.seg.nrrd"])
def test_a_label_file_that_was_edited_in_place_is_measured_and_kept(cohort, file_name):
    count = shrink(cohort.out / "A", 2, file_name)
    theirs = (cohort.out / "A" / file_name).read_bytes()
    for settings in ({}, {"solid_threshold_hu": -200}):
        assert not cohort.batch(**settings).errors
        assert cohort.column("origin") == ["automatic", "edited", "automatic", "automatic"]
        assert float(cohort.column("mask_volume_mm3")[1]) == count == np.count_nonzero(labels_in(cohort.out / "A") == 2)
    assert (cohort.out / "A" / "edited" / "1" / file_name).read_bytes() == theirs


def test_an_edited_nucleus_is_not_found_a_second_time(tmp_path):
    phantom = nuclei_cluster()
    (tmp_path / "stacks").mkdir()
    sitk.WriteImage(phantom.image, tmp_path / "stacks" / "a.nrrd")
    out = tmp_path / "out"
    with ThreadPoolExecutor(1) as executor:
        run_batch("surface", tmp_path / "stacks", out, executor, radius=phantom.radius)
        count = shrink(out / "a", 3)
        run_batch("surface", tmp_path / "stacks", out, executor, radius=phantom.radius, smoothness=0.7)
    assert len(read_rows(out)) == len(phantom.seeds)
    assert (read_rows(out)[2]["origin"], np.count_nonzero(labels_in(out / "a") == 3)) == ("edited", count)


def test_a_speck_is_still_debris_when_the_nuclei_around_it_are_kept(tmp_path):
    (tmp_path / "stacks").mkdir()
    sitk.WriteImage(nuclei_and_a_speck(), tmp_path / "stacks" / "a.nrrd")
    out = tmp_path / "out"
    with ThreadPoolExecutor(1) as executor:
        run_batch("surface", tmp_path / "stacks", out, executor, radius=3.0)
        nuclei = [number for number, row in enumerate(read_rows(out), 1) if row["status"] == "accepted"]
        for number in nuclei[:4]:
            shrink(out / "a", number)
        run_batch("surface", tmp_path / "stacks", out, executor, radius=3.0, smoothness=0.7)
    rows = read_rows(out)
    assert [row["origin"] for row in rows].count("edited") == 4
    assert ["debris" in row["reason"] for row in rows].count(True) == 1


def test_a_single_run_takes_no_voxel_from_an_object_that_stays(tmp_path):
    sitk.WriteImage(two_nodules(), tmp_path / "ct.nrrd")
    command = ["nodule", str(tmp_path / "ct.nrrd"), "--out", str(out := tmp_path / "out"), "--seed-lps"]
    main([*command, *map(str, CENTERS[1])])
    drawn = sitk.ReadImage(out / "labels.nrrd")
    i, j, k = drawn.TransformPhysicalPointToIndex(CENTERS[0])
    drawn[i + 2 : i + 6, j - 1 : j + 2, k - 1 : k + 2] = 1  # it now reaches into the other nodule
    sitk.WriteImage(drawn, out / "labels.nrrd")

    assert main([*command, *map(str, CENTERS[0])]) == 0

    counts = [np.count_nonzero(labels_in(out) == label) for label in (1, 2)]
    assert [float(row["mask_volume_mm3"]) for row in read_rows(out)] == counts
    assert counts[0] == np.count_nonzero(sitk.GetArrayFromImage(drawn))


def test_a_single_run_does_not_take_the_place_of_a_cohort(cohort, capsys):
    before = folder_contents(cohort.out)
    assert cohort.single_run(cohort.out, "--seed-lps", *CENTERS[0]) == 2
    assert "holds a cohort" in capsys.readouterr().err
    assert folder_contents(cohort.out) == before


def test_another_image_does_not_replace_a_persons_work(cohort):
    cohort.correct("B")
    before = folder_contents(cohort.out / "B")
    sitk.WriteImage(two_nodules(6), cohort.image)
    errors = cohort.batch().errors
    assert list(errors) == ["B"]
    assert "a person's work on another image" in errors["B"]
    assert folder_contents(cohort.out / "B") == before


def test_one_writer_at_a_time(cohort, capsys):
    refusals = []

    def interfere(*_):
        with pytest.raises(InputError, match="Another run is writing to out"):
            cohort.batch()
        refusals.append(cohort.correct("A"))

    assert not cohort.batch(solid_threshold_hu=-200, progress=interfere).errors
    assert set(refusals) == {2}
    assert "Another run is writing" in capsys.readouterr().err
    assert cohort.correct("A") == 0


@pytest.mark.parametrize("content", ["", "{}", "[1]", '{"rows": 3}'])
def test_a_case_with_damaged_rows_is_redone(cohort, content):
    before = read_rows(cohort.out)
    (cohort.out / "A" / ".rows.json").write_text(content)
    summary = cohort.batch()
    assert (summary.errors, summary.reused) == ({}, 1)
    assert read_rows(cohort.out) == before


def test_a_table_that_is_open_in_excel_changes_nothing(cohort, monkeypatch, capsys):
    before = folder_contents(cohort.out)
    replace = Path.replace

    def refuse(source, target):
        if Path(target) == cohort.out / "B" / "measurements.csv":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse)
    assert cohort.correct("B") == 2
    assert "measurements.csv in B cannot be replaced; close it" in capsys.readouterr().err
    assert folder_contents(cohort.out) == before


@pytest.mark.skipif(sys.platform == "win32", reason="reads POSIX modes")
def test_results_are_staged_with_the_usual_permissions(cohort, monkeypatch):
    """On Windows a file keeps the access list of the folder that it was made in, which mode 700 makes private."""
    modes = set()
    replace = Path.replace

    def note(source, target):
        modes.update(stat.S_IMODE(each.stat().st_mode) for each in source.parents if cohort.out in each.parents)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", note)
    cohort.correct("B")
    (usual := cohort.out / "usual").mkdir()
    assert modes == {stat.S_IMODE(usual.stat().st_mode)}


def test_a_folder_from_a_later_release_is_left_alone(cohort):
    path = cohort.out / "A" / ".meanshiftseg.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    before = folder_contents(cohort.out / "A")
    assert "update" in cohort.batch(solid_threshold_hu=-200).errors["A"]
    assert folder_contents(cohort.out / "A") == before


@pytest.mark.parametrize("seed", range(6))
def test_random_actions_lose_no_work_and_leave_no_stale_number(cohort, seed, monkeypatch):
    rng = random.Random(seed)
    worked_on = {}  # the voxels that a person last left, by case and label
    for step in range(10):
        case, label = rng.choice("AB"), rng.choice([1, 2])
        action = rng.choice(["correct", "edit", "batch", "version", "damage"])
        if action == "correct":
            center = CENTERS[label - 1]
            if cohort.correct(case, center, np.add(center, (rng.choice([-4, 4]), 0, 0))) == 0:
                worked_on[case, label] = labels_in(cohort.out / case) == label
        elif action == "edit":
            shrink(cohort.out / case, label)
            worked_on[case, label] = labels_in(cohort.out / case) == label
        elif action == "version":
            monkeypatch.setattr(case_module, "__version__", str(step))
        elif action == "damage":
            (cohort.out / case / ".rows.json").write_text("")
        if action != "correct":
            assert not cohort.batch(rng.choice([case, "AB"]), solid_threshold_hu=rng.choice([-300, -200])).errors

        rows = read_rows(cohort.out)
        assert [(row["case"], row["label"]) for row in rows] == [(name, label) for name in "AB" for label in "12"]
        for row in rows:
            voxels = labels_in(cohort.out / row["case"]) == int(row["label"])
            expected = worked_on.get((row["case"], int(row["label"])))
            assert (row["origin"] == "automatic") == (expected is None)
            assert expected is None or np.array_equal(voxels, expected)
            if voxels.any():
                mask = sitk.GetImageFromArray(voxels.astype(np.uint8))
                mask.CopyInformation(image := sitk.ReadImage(cohort.image))
                assert float(row["volume_mm3"]) == pytest.approx(measure(image, mask, unit="mm")["volume_mm3"])
            else:
                assert row["status"] == "failed"
