"""A person's work is never lost, and no number goes stale."""

import random

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import meanshiftseg as ms
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.phantoms.chest import ball, chest_ct, tube
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from meanshiftseg.store.codec import study_document
from PriorMeanShift import PriorMeanShiftLogic
from slicer_host import application, user
from support.scene import assert_consistent, shrink
from support.studies import read_rows

CENTERS = [(-14, -12, 0), (12, -12, 2), (-12, 13, -2), (13, 13, 0)]
RADII_MM = [4, 5, 6, 4.5]


def four_nodules(first_radius_mm=RADII_MM[0]):
    parts = map(ball, CENTERS, [first_radius_mm, *RADII_MM[1:]])
    return chest_ct([*parts, tube((0, 0, 0), (0, 0.2, 1), 1.5)], extent_mm=(56, 56, 30), spacing_mm=1)


@pytest.fixture
def logic():
    return PriorMeanShiftLogic()


@pytest.fixture
def workspace(logic):
    return logic.run(add_volume(four_nodules(), "CT"), user.point_list(CENTERS[:3])).workspace


def rows(workspace):
    return user.table_rows(workspace.get("Table"))


def same_rows(expected):
    return [pytest.approx(row, abs=1e-4, nan_ok=True) for row in expected]


def move_seed(workspace, index, point_lps):
    workspace.get("Seeds").SetNthControlPointPositionWorld(index, swap_ras_lps(point_lps).tolist())


def add_point(workspace, role, point_lps):
    workspace.ensure(role).AddControlPointWorld(swap_ras_lps(point_lps).tolist())


def segments(workspace):
    return workspace.get("Segmentation").GetSegmentation()


ACTIONS = {
    "alternative": lambda logic, work: logic.stepAlternative(work, work.records()[0]),
    "drag": lambda logic, work: move_seed(work, 0, CENTERS[3]),
    "click": lambda logic, work: add_point(work, "Seeds", CENTERS[3]),
    "exclude": lambda logic, work: add_point(work, "Exclude", np.add(CENTERS[0], (3, 0, 0))),
    "delete": lambda logic, work: logic.delete(work, work.records()[0]),
    "delete the seed": lambda logic, work: work.get("Seeds").RemoveNthControlPoint(0),
    "delete the segment": lambda logic, work: segments(work).RemoveSegment(work.records()[0].id),
    "edit": lambda logic, work: shrink(work, work.records()[0]),
    "rename": lambda logic, work: segments(work).GetNthSegment(0).SetName("Lingula"),
    "review": lambda logic, work: logic.review(work, work.records()[0], "rejected", "A vessel"),
    "new settings": lambda logic, work: (logic.setSettings(solid_threshold_hu=-100), logic.segmentAgain(work)),
    "follow-up": lambda logic, work: logic.followUp(work, add_volume(four_nodules(5), "Later"), 100),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_undo_and_redo_take_back_the_last_action_whatever_it_was(logic, workspace, action):
    before = rows(workspace)
    ACTIONS[action](logic, workspace)
    logic.update(workspace)
    after = rows(workspace)
    assert after != before

    for step, expected in ((logic.undoLastClick, before), (logic.redoLastClick, after), (logic.undoLastClick, before)):
        step(workspace)
        assert rows(workspace) == same_rows(expected)
        for each in logic.workspaces():
            assert_consistent(each)


@pytest.mark.parametrize("name", ["RUL & RML", 'the "big" one', "a\tb", "<b>'x'</b>", "患者/1: 5%;"])
def test_any_name_survives_saving(logic, workspace, name, tmp_path):
    segments(workspace).GetNthSegment(0).SetName(name)
    seeds = user.point_list([CENTERS[3]])
    seeds.SetNthControlPointLabel(0, name)
    logic.run(workspace.get("Volume"), seeds, segmentation=workspace.get("Segmentation"))
    before = rows(workspace)

    user.save_and_reopen(tmp_path / "scene.mrb")

    (reopened,) = logic.workspaces()
    assert [row["volume_mm3"] for row in rows(reopened)] == pytest.approx([row["volume_mm3"] for row in before], 1e-4)
    logic.refresh(reopened)
    assert rows(reopened) == same_rows(before)
    assert [record.name for record in reopened.records()][::3] == [name, name]


def test_numbers_follow_an_edit_in_a_reopened_scene_whose_panel_was_never_opened(app, logic, workspace, tmp_path):
    application.load_module("PriorMeanShift")
    with application.raising_printed_errors():
        user.save_and_reopen(tmp_path / "scene.mrb")
        follower = slicer.modules.PriorMeanShiftInstance._follower
        application.run_timers(follower.refresh_timer)
        assert len(user.models("long axis")) == 3

        (reopened,) = logic.workspaces()
        voxels = shrink(reopened, reopened.records()[1])
        application.run_timers(follower.refresh_timer)
    assert rows(reopened)[1]["mask_volume_mm3"] == voxels.sum()


@pytest.mark.parametrize("how", ["voxels", "transform"])
def test_a_moved_segment_is_measured_again_and_kept_as_an_edit(logic, workspace, how):
    node, volume, first = workspace.get("Segmentation"), workspace.get("Volume"), workspace.records()[0]
    moved = np.roll(user.voxels_of(node, first.id, volume), 7, axis=0)
    if how == "voxels":
        user.paint(node, first.id, volume, moved)
    else:
        node.SetAndObserveTransformNodeID(user.rigid_transform(0, (0, 0, 1), (0, 0, 7)).GetID())

    assert first.name in logic.segmentAgain(workspace)

    assert (rows(workspace)[0]["origin"], rows(workspace)[0]["mean_hu"] < -500) == ("edited", True)
    assert np.array_equal(user.voxels_of(node, first.id, volume), moved)
    assert_consistent(workspace)


@pytest.mark.parametrize("change", ["transform", "both in turn", "harden", "harden both", "origin", "spacing"])
def test_results_follow_a_volume_that_moves(logic, workspace, change, tmp_path):
    volume, transform = workspace.get("Volume"), user.rigid_transform(30, (0, 0, 1), (5, 0, 9))
    edit = shrink(workspace, workspace.records()[1])  # not yet taken in
    masks = [user.voxels_of(workspace.get("Segmentation"), record.id, volume) for record in workspace.records()]
    size = rows(workspace)[0]["volume_mm3"]
    if change == "origin":
        volume.SetOrigin(np.add(volume.GetOrigin(), 3.3))
    elif change == "spacing":
        volume.SetSpacing(1, 1, 1.5)
        size *= 1.5
    else:
        volume.SetAndObserveTransformNodeID(transform.GetID())
    if change.startswith("harden"):
        volume.HardenTransform()
    if change == "harden both":
        workspace.get("Segmentation").SetAndObserveTransformNodeID(transform.GetID())
        workspace.get("Segmentation").HardenTransform()
    logic.refresh(workspace)
    if change == "both in turn":
        workspace.get("Segmentation").SetAndObserveTransformNodeID(transform.GetID())

    assert logic.update(workspace) == []

    for _ in ("now", "reopened"):
        assert_consistent(workspace)
        for record, mask in zip(workspace.records(), masks, strict=True):
            assert np.array_equal(
                user.voxels_of(workspace.get("Segmentation"), record.id, workspace.get("Volume")), mask
            )
        assert [row["origin"] for row in rows(workspace)] == ["automatic", "edited", "automatic"]
        assert [row["status"] for row in rows(workspace)] == ["accepted"] * 3
        assert rows(workspace)[0]["volume_mm3"] == pytest.approx(size, rel=0.02)
        user.save_and_reopen(tmp_path / "scene.mrb")
        (workspace,) = logic.workspaces()
        logic.update(workspace)
    assert edit.any()


def test_undo_after_the_volume_has_moved_stays_on_the_volume(logic, workspace):
    logic.delete(workspace, workspace.records()[0])
    workspace.get("Volume").SetSpacing(1.2, 1.2, 1.2)
    logic.undoLastClick(workspace)
    assert [row["status"] for row in rows(workspace)] == ["accepted"] * 3
    assert_consistent(workspace)


def test_changed_voxels_flag_the_nodules_that_they_touch(logic, workspace):
    volume, first = workspace.get("Volume"), workspace.records()[0]
    logic.review(workspace, first, "accepted")
    slicer.util.arrayFromVolume(volume)[user.voxels_of(workspace.get("Segmentation"), first.id, volume)] -= 300
    slicer.util.arrayFromVolumeModified(volume)

    logic.refresh(workspace)

    assert [row["status"] for row in rows(workspace)] == ["doubtful", "accepted", "accepted"]
    assert "image has changed" in rows(workspace)[0]["reason"]
    assert rows(workspace)[0]["verdict"] == "stale"
    assert_consistent(workspace)
    logic.segmentAgain(workspace)
    assert rows(workspace)[0]["status"] == "accepted"


def test_a_volume_that_is_warped_afterwards_is_flagged(logic, workspace):
    warp = user.grid_transform(lambda points: 4 * np.cos(points[..., ::-1] / 25))
    workspace.get("Volume").SetAndObserveTransformNodeID(warp.GetID())
    logic.update(workspace)
    assert all("image has changed" in row["reason"] for row in rows(workspace))


def test_a_verdict_goes_stale_with_its_outline_and_returns_with_it(logic, workspace):
    logic.review(workspace, workspace.records()[0], "accepted", "=fine", "AB")
    logic.segmentAgain(workspace)
    assert [rows(workspace)[0][key] for key in ("verdict", "comment", "reviewer")] == ["accepted", "=fine", "AB"]
    shrink(workspace, workspace.records()[0])
    logic.refresh(workspace)
    assert rows(workspace)[0]["verdict"] == "stale"
    logic.undoLastClick(workspace)
    assert rows(workspace)[0]["verdict"] == "accepted"


@pytest.fixture
def later(logic, workspace):
    return logic.followUp(workspace, add_volume(four_nodules(5), "Later"), 100).workspace


def test_both_tables_give_the_same_growth(workspace, later):
    columns = ("growth", "days", "volume_change_percent", "doubling_time_days", "follow_up_volume_mm3")
    growths = [[[row[key] for key in columns] for row in rows(each)] for each in (workspace, later)]
    np.testing.assert_equal(*growths)
    assert growths[0][0][:3] == ["grown", 100, pytest.approx(100 * (1.25**3 - 1), abs=10)]


def test_growth_is_never_between_two_nodules(logic, workspace, later):
    move_seed(workspace, 0, CENTERS[3])
    logic.update(workspace)
    assert (rows(later)[0]["growth"], rows(later)[0]["status"]) == ("not measured", "doubtful")

    logic.followUp(workspace, later.get("Volume"))
    assert (rows(later)[0]["growth"], rows(later)[0]["days"]) == ("stable", 100)
    assert rows(later)[0]["centroid_l_mm"] == pytest.approx(CENTERS[3][0], abs=0.3)

    move_seed(later, 0, CENTERS[0])
    logic.update(later)
    assert "not where the baseline puts it" in rows(later)[0]["reason"]


def test_follow_up_again_keeps_what_was_edited_in_the_later_scan(logic, workspace, later):
    edits = [shrink(later, record) for record in later.records()[:2]]
    move_seed(workspace, 0, CENTERS[3])
    logic.update(workspace)

    logic.followUp(workspace, later.get("Volume"))

    kept = [row["mask_volume_mm3"] for row in rows(later) if row["origin"] == "edited"]
    assert sorted(kept) == sorted(edit.sum() for edit in edits)
    assert len(rows(later)) == 4
    assert_consistent(later)


def test_a_doubtful_baseline_keeps_its_later_nodule_doubtful(logic):
    def scan():
        return chest_ct([ball((0, 0, 0), 6, hu=-775), tube((12, 0, 0), (0, 1, 1), 2)], noise_hu=10)

    baseline = logic.run(add_volume(scan(), "CT"), user.point_list([(0, 0, 0)]))
    solid = chest_ct([ball((0, 0, 0), 6), tube((12, 0, 0), (0, 1, 1), 2)], noise_hu=10)
    later = logic.followUp(baseline, add_volume(solid, "Later")).workspace
    logic.segmentAgain(later)
    add_point(later, "Include", (1, 0, 0))
    logic.update(later)
    assert (rows(later)[0]["status"], rows(later)[0]["reason"]) == ("doubtful", "Its baseline outline is doubtful.")


def test_an_erased_later_segment_has_no_verdict(logic, later):
    volume = later.get("Volume")
    nothing = np.zeros(slicer.util.arrayFromVolume(volume).shape, bool)
    user.paint(later.get("Segmentation"), later.records()[0].id, volume, nothing)
    logic.refresh(later)
    assert (rows(later)[0]["status"], rows(later)[0]["growth"]) == ("failed", "not measured")


def test_a_third_scan_is_compared_with_the_second(logic, later, tmp_path):
    third = logic.followUp(later, add_volume(four_nodules(6), "Third"), 50).workspace
    assert rows(third)[0]["volume_change_percent"] == pytest.approx(100 * (1.2**3 - 1), abs=8)
    logic.export(third, tmp_path)
    assert [read_rows(tmp_path / name)[0]["days"] for name in ("baseline", "follow_up", "")] == ["100", "100", "50"]


def test_old_segments_keep_their_rows_through_segment_editors_undo(logic, workspace, scene):
    editor = user.segment_editor(workspace.get("Segmentation"))
    slicer.modules.SegmentEditorWidget = type("Widget", (), {"editor": editor})
    before = rows(workspace)
    move_seed(workspace, 0, CENTERS[3])
    logic.update(workspace)
    scene.RemoveNode(workspace.get("Seeds"))

    editor.undo()
    logic.update(workspace)

    assert rows(workspace) == same_rows(before)
    assert_consistent(workspace)


def test_one_seed_list_on_two_volumes(logic):
    seeds = user.point_list(CENTERS[:2])
    first, second = (
        logic.createWorkspace({"Volume": add_volume(four_nodules(), name), "Seeds": seeds}, logic.settings())
        for name in "AB"
    )
    for each in (first, second):
        logic.update(each)

    segments(second).RemoveSegment(second.records()[0].id)
    for each in (second, first):
        logic.update(each)

    assert [len(rows(each)) for each in (first, second)] == [2, 1]
    assert_consistent(first)
    assert_consistent(second)


def test_a_refused_point_is_taken_back_and_stops_no_other_nodule(logic):
    centers = [(-45, 0, 0), (-30, 0, 0)]
    image = chest_ct([ball(center, 4) for center in centers], extent_mm=(120, 24, 24), spacing_mm=1)
    workspace = logic.run(add_volume(image, "CT"), user.point_list(centers)).workspace
    add_point(workspace, "Include", (55, 0, 0))
    add_point(workspace, "Exclude", (-48, 0, 0))

    with pytest.raises(ms.InputError, match="make it a seed of its own"):
        logic.update(workspace)

    assert [row["origin"] for row in rows(workspace)] == ["corrected", "automatic"]
    assert_consistent(workspace)
    logic.setSettings(solid_threshold_hu=-100)
    logic.segmentAgain(workspace)
    assert {each.parameters.solid_threshold_hu for each in workspace.observations().values()} == {-100}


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


@pytest.mark.parametrize("seed", range(12))
def test_random_actions_keep_everything_in_step_and_lose_no_edit(logic, seed, tmp_path):
    rng = random.Random(seed)
    workspace = logic.run(add_volume(four_nodules(), "CT"), user.point_list(CENTERS[:2])).workspace
    edits = {}  # by segment ID: what was last drawn by hand, unless the user has taken that back

    def near_a_nodule():
        return np.add(rng.choice(CENTERS), [rng.uniform(-3, 3) for _ in range(3)]) + shift_lps

    shift_lps = np.zeros(3)
    for step in range(30):
        records = workspace.records()
        record = rng.choice(records) if records else None
        action = rng.choice(
            ["click", "undo", "redo", "again", "move", "reopen", "through a folder"]
            + ["drag", "correct", "alternative", "edit", "edit", "delete", "remove", "review"] * bool(record)
        )
        try:
            if action == "click":
                add_point(workspace, "Seeds", near_a_nodule())
            elif action == "drag":
                move_seed(workspace, rng.randrange(len(records)), near_a_nodule())
            elif action == "correct":
                add_point(workspace, rng.choice(["Include", "Exclude"]), near_a_nodule())
            elif action == "alternative":
                logic.stepAlternative(workspace, record, rng.choice([-1, 1]))
            elif action == "again":
                logic.segmentAgain(workspace)
            elif action == "review":
                logic.review(workspace, record, "accepted")
            elif action == "edit" and record.observation.has_outline:
                edits[record.id] = shrink(workspace, record)
            elif action == "delete":
                logic.delete(workspace, record)
            elif action == "remove" and record.observation.has_outline:
                segments(workspace).RemoveSegment(record.id)
                edits.pop(record.id, None)
            elif action in ("undo", "redo"):
                (logic.undoLastClick if action == "undo" else logic.redoLastClick)(workspace)
                edits = {each.id: edits[each.id] for each in workspace.records() if _still_has(workspace, each, edits)}
            elif action == "move":
                workspace.get("Volume").SetOrigin(np.add(workspace.get("Volume").GetOrigin(), (0, 0, 2.5)))
                shift_lps[2] += 2.5
            elif action == "reopen":
                user.save_and_reopen(tmp_path / "scene.mrb")
                workspace = logic.workspaces()[-1]
            elif action == "through a folder" and records:
                logic.export(workspace, tmp_path / str(step))
                copy = logic.load(tmp_path / str(step), workspace.get("Volume")).workspace
                assert rows(copy) == same_rows(rows(workspace))
                assert_consistent(copy)
                for role in ("Seeds", "Include", "Exclude", "Segmentation", "Table", "Study"):
                    slicer.mrmlScene.RemoveNode(copy.get(role)) if copy.get(role) else None
                slicer.mrmlScene.RemoveNode(copy.node)
            logic.update(workspace)
        except ms.InputError as error:
            assert "point" in str(error)  # noqa: PT017
        if not workspace.records():  # a correction with no seed to belong to goes on waiting
            for role in ("Include", "Exclude"):
                workspace.ensure(role).RemoveAllControlPoints()
        assert_consistent(workspace)
        for segment_id, voxels in edits.items():
            if voxels.any():
                found = user.voxels_of(workspace.get("Segmentation"), segment_id, workspace.get("Volume"))
                assert np.array_equal(found, voxels), (step, action)


def _still_has(workspace, record, edits):
    if record.id not in edits or not record.observation.is_edited:
        return False
    return np.array_equal(record.observation.region.on(workspace.scan.grid).voxels, edits[record.id])
