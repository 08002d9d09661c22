"""A scene and a result folder each open as the other, with nothing lost."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import meanshiftseg as ms
from meanshiftseg.phantoms.chest import ball, chest_ct
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from meanshiftseg.store.codec import study_document
from slicer_host import user
from support.four_nodules import ACTIONS, CENTERS, RADII_MM, add_point, four_nodules, rows, same_rows, segments
from support.scene import assert_consistent, shrink
from support.studies import read_rows


def test_a_folder_opens_as_the_scene_that_wrote_it(logic, workspace, later, scene, tmp_path):
    for action in ("exclude", "rename", "review"):
        ACTIONS[action](logic, workspace)
        logic.update(workspace)
    segments(workspace).GetNthSegment(1).SetColor(0.5, 0.25, 0.125)
    shrink(later, later.records()[2])
    logic.export(workspace, tmp_path, save_image=True)
    written, tables = study_document(workspace.study), [rows(workspace), rows(later)]
    scene.Clear(False)

    out = logic.load(tmp_path)

    assert study_document(out.workspace.study) == written
    for each, table in zip(logic.workspaces(), tables, strict=True):
        assert rows(each) == same_rows(table)
        assert_consistent(each)
    assert segments(out.workspace).GetNthSegment(1).GetColor() == (0.5, 0.25, 0.125)


def test_a_folder_opens_only_on_its_own_image(logic, workspace, tmp_path):
    logic.export(workspace, tmp_path)
    with pytest.raises(ms.InputError, match="load that image"):
        logic.load(tmp_path, add_volume(four_nodules(5), "Another patient"))


@pytest.mark.parametrize("direction", [np.eye(3), np.diag([1.0, 1, -1])], ids=["axial", "left-handed"])
def test_what_is_done_in_slicer_to_a_case_is_what_its_cohort_reports(logic, direction, tmp_path):
    image = chest_ct(list(map(ball, CENTERS, RADII_MM)), extent_mm=(56, 56, 30), spacing_mm=1, direction=direction)
    sitk.WriteImage(image, tmp_path / "ct.nrrd")
    lines = [f"{case},ct.nrrd,{l},{p},{s}" for case in "AB" for l, p, s in CENTERS[:3]]  # noqa: E741
    (manifest := tmp_path / "study.csv").write_text("\n".join(["case,image,l,p,s", *lines]))
    out = tmp_path / "out"
    ms.run_batch("nodule", manifest, out, jobs=1)
    slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / "ct.nrrd"), "CT")

    workspace = logic.load(out / "A").workspace
    edit = shrink(workspace, workspace.records()[0])
    logic.delete(workspace, workspace.records()[1])
    add_point(workspace, "Seeds", CENTERS[3])
    logic.update(workspace)
    logic.export(workspace, out / "A")

    for _ in ("exported", "run again"):
        table = [row for row in read_rows(out) if row["case"] == "A"]
        assert [(row["origin"], float(row["seed_l"])) for row in table] == [
            ("edited", CENTERS[0][0]),
            ("automatic", CENTERS[2][0]),
            ("automatic", CENTERS[3][0]),
        ]
        assert float(table[0]["mask_volume_mm3"]) == edit.sum()
        assert not ms.run_batch("nodule", manifest, out, jobs=1, solid_threshold_hu=-200).errors

    shrink(workspace, workspace.records()[0])
    logic.export(workspace, out / "A")
    assert float(read_rows(out)[0]["mask_volume_mm3"]) < edit.sum()


def test_a_second_patient_is_not_exported_over_a_hand_edit(logic, workspace, tmp_path):
    edit = shrink(workspace, workspace.records()[0])
    logic.export(workspace, tmp_path)
    second = logic.run(add_volume(four_nodules(5), "Second"), user.point_list(CENTERS[:1]))
    with pytest.raises(ms.InputError, match="another image"):
        logic.export(second.workspace, tmp_path)
    assert float(read_rows(tmp_path)[0]["mask_volume_mm3"]) == edit.sum()


def test_two_people_who_open_one_folder_do_not_overwrite_each_other(logic, workspace, tmp_path):
    logic.export(workspace, tmp_path)
    first, second = (logic.load(tmp_path, workspace.get("Volume")).workspace for _ in range(2))
    edits = [shrink(first, first.records()[0]), shrink(second, second.records()[1])]
    for each in (first, second):
        logic.export(each, tmp_path)
    assert [float(row["mask_volume_mm3"]) for row in read_rows(tmp_path)[:2]] == [edit.sum() for edit in edits]

    logic.review(second, second.records()[0], "rejected")
    with pytest.raises(ms.InputError, match="would replace"):
        logic.export(second, tmp_path)
