from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from scipy import ndimage

import meanshiftseg as ms
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.phantoms.chest import ball, chest_ct, wall_attached_nodule
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from meanshiftseg.slicer_glue.views.visibility import show_volume
from slicer_host import user, views
from slicer_host.application import settle
from support.nodule_panel import CENTERS, clicked, counts, nodes, reasons, shrink, three_nodules
from support.scene import assert_consistent


def test_the_nodule_researchers_day(nodule_panel, scene, tmp_path):
    panel, ui = nodule_panel, nodule_panel.ui
    work = clicked(panel, *CENTERS)
    assert counts(panel) == {3}
    assert ui.clickButton.checked
    assert user.shown_column(panel, "Status") == ["accepted"] * 3

    red = views.slice_view("Red")
    ui.resultsTable.setCurrentCell(1, 0)
    assert red.GetSliceOffset() == pytest.approx(CENTERS[1][2], abs=0.7)

    panel.exit()
    _, edit = shrink(panel, work, 1)
    panel.enter()
    expected = ms.measure(three_nodules(), Volume.of(three_nodules()).with_voxels(edit))
    assert user.table_rows(work.table)[1]["mask_volume_mm3"] == pytest.approx(expected["mask_volume_mm3"])
    assert reasons(panel)[1].startswith("Edited by hand")
    panel.form.editors["solid_threshold_hu"].value = -200
    rows = user.table_rows(work.table)

    user.save_and_reopen(tmp_path / "day.mrb")
    settle(panel)
    work = nodes(panel)
    assert panel.form.editors["solid_threshold_hu"].value == -200
    assert user.table_rows(work.table) == [pytest.approx(row, abs=0.1, nan_ok=True) for row in rows]
    user.press(panel, "segmentAgainButton")
    assert "Nodule 2" in ui.messageLabel.text
    assert np.array_equal(user.voxels_of(work.segmentation, user.segment_ids(work.segmentation)[1], work.volume), edit)
    assert counts(panel) == {3}

    ui.laterSelector.setCurrentNode(add_volume(three_nodules(5 * 2 ** (1 / 3)), "Later"))
    ui.daysSpinBox.value = 200
    user.press(panel, "followUpButton")
    assert ui.volumeSelector.currentNode().GetName() == "Later"
    assert user.shown_column(panel, "Growth")[::2] == ["grown", "stable"]
    assert user.table_rows(nodes(panel).table)[0]["doubling_time_days"] == pytest.approx(200, rel=0.08)
    shrink(panel, nodes(panel), 2)
    assert user.shown_column(panel, "Growth")[2] == "shrunk"

    panel.files.export_to(str(tmp_path / "out"))
    assert "doubling_time_days" in (tmp_path / "out" / "measurements.csv").read_text("utf-8")


def test_every_click_works_after_deleting_and_switching_volume(nodule_panel):
    panel = nodule_panel
    first = clicked(panel, *CENTERS)
    panel.ui.resultsTable.setCurrentCell(1, 0)
    user.press(panel, "deleteButton")
    assert user.shown_column(panel, "Name") == ["Nodule 1", "Nodule 3"]
    assert counts(panel) == {2}

    second = clicked(panel, CENTERS[1])
    assert second.segmentation is not first.segmentation
    assert panel.ui.resultsTable.rowCount == 1

    panel.ui.volumeSelector.setCurrentNode(first.volume)
    assert user.shown_column(panel, "Name") == ["Nodule 1", "Nodule 3"]
    assert not second.seeds.HasObserver(second.seeds.PointEndInteractionEvent)


def test_dragging_redoes_that_nodule_alone_and_once(nodule_panel):
    work = clicked(nodule_panel, *CENTERS[:2])
    untouched = nodule_panel.nodes.workspace().observations()[2]

    user.drag(nodule_panel, work.seeds, 0, CENTERS[1], CENTERS[2])

    assert nodule_panel.nodes.workspace().observations()[2] is untouched
    assert user.table_rows(work.table)[0]["centroid_p_mm"] == pytest.approx(CENTERS[2][1], abs=0.3)
    assert_consistent(nodule_panel.nodes.workspace())
    user.press(nodule_panel, "undoButton")
    assert user.table_rows(work.table)[0]["centroid_p_mm"] == pytest.approx(CENTERS[0][1], abs=0.3)
    assert counts(nodule_panel) == {2}


def test_each_bad_click_says_why_and_can_be_undone(nodule_panel):
    clicked(nodule_panel, (-22, 20, 10), (0, 0, 300), CENTERS[0])
    assert user.shown_column(nodule_panel, "Status") == ["failed", "failed", "accepted"]
    assert "outside" in reasons(nodule_panel)[1]
    user.press(nodule_panel, "nextFlaggedButton")
    assert nodule_panel.ui.reasonLabel.text == reasons(nodule_panel)[0] != ""
    for _ in range(3):
        user.press(nodule_panel, "undoButton")
    assert counts(nodule_panel) == {0}


def test_corrections_reach_the_pipeline_and_are_undone_in_order(nodule_panel):
    panel, image = nodule_panel, chest_ct([ball((0, 0, 0), 5), ball((6, 0, 0), 4)])
    add_volume(image, "CT")
    settle(panel)
    user.press(panel, "clickButton")
    user.click_in_view(panel, (0, 0, 0))
    for button, point in (("excludeButton", (7, 0, 0)), ("includeButton", (-4, 0, 0))):
        user.press(panel, button)
        user.click_in_view(panel, point)

    for corrections in ({"exclude": [(7, 0, 0)], "include": [(-4, 0, 0)]}, {"exclude": [(7, 0, 0)]}, {}):
        expected = ms.segment_nodule(image, (0, 0, 0), **corrections).measurements["volume_mm3"]
        assert user.table_rows(nodes(panel).table)[0]["volume_mm3"] == pytest.approx(expected)
        user.press(panel, "undoButton")
    assert counts(panel) == {0}


def test_alternatives_are_counted_and_go_both_ways(nodule_panel):
    panel, label, phantom = nodule_panel, nodule_panel.ui.alternativeLabel, wall_attached_nodule()
    panel.ui.volumeSelector.setCurrentNode(add_volume(phantom.image, "CT"))
    user.press(panel, "clickButton")
    user.click_in_view(panel, phantom.seeds[0])
    (first,) = user.table_rows(nodes(panel).table)
    count = int(label.text.removeprefix("1 of "))
    assert count > 2

    user.press(panel, "nextAlternativeButton")
    (second,) = user.table_rows(nodes(panel).table)
    later_ones = (ms.segment_nodule(phantom.image, phantom.seeds[0], candidate=n) for n in range(1, count + 1))
    expected = next(each for each in later_ones if each.status != "failed")
    assert (label.text, second["origin"]) == (f"2 of {count}", "corrected")
    assert second["volume_mm3"] == pytest.approx(expected.measurements["volume_mm3"])
    assert_consistent(panel.nodes.workspace())
    assert not user.models("rejected fit")
    user.press(panel, "showRejectedCheckBox")
    assert user.models("rejected fit")
    user.press(panel, "showRejectedCheckBox")
    assert not user.models("rejected fit")

    user.press(panel, "previousAlternativeButton")
    assert user.table_rows(nodes(panel).table) == [first]
    user.press(panel, "previousAlternativeButton")
    assert label.text == f"{count} of {count}"


def test_a_hand_edit_outlives_moving_and_deleting_its_seed(nodule_panel):
    work = clicked(nodule_panel, CENTERS[0])
    segment_id, edit = shrink(nodule_panel, work, 0)

    user.drag(nodule_panel, work.seeds, 0, np.add(CENTERS[0], 1))
    assert counts(nodule_panel) == {1}
    user.drag(nodule_panel, work.seeds, 0, CENTERS[1])
    assert len(user.segment_ids(work.segmentation)) == 2
    shrink(nodule_panel, work, 1)
    user.press(nodule_panel, "deleteButton")

    assert len(user.segment_ids(work.segmentation)) == 2
    assert np.array_equal(user.voxels_of(work.segmentation, segment_id, work.volume), edit)
    assert "Edited by hand" in nodule_panel.ui.messageLabel.text


def test_segment_editors_undo_takes_back_one_step_at_a_time(nodule_panel):
    panel = nodule_panel
    work = clicked(panel, CENTERS[0])
    editor = user.segment_editor(work.segmentation)
    slicer.modules.SegmentEditorWidget = SimpleNamespace(editor=editor)
    editor.saveStateForUndo()
    segment_id, edit = shrink(panel, work, 0)
    user.click_in_view(panel, CENTERS[1])
    user.drag(panel, work.seeds, 1, CENTERS[2])

    def step(action):
        action()
        settle(panel)
        return counts(panel)

    assert step(editor.undo) == {2}
    assert swap_ras_lps(work.seeds.GetNthControlPointPositionWorld(1)) == pytest.approx(CENTERS[1])
    assert step(editor.undo) == {1}
    assert np.array_equal(user.voxels_of(work.segmentation, segment_id, work.volume), edit)
    assert step(editor.redo) == {2}
    assert user.table_rows(work.table)[1]["centroid_l_mm"] == pytest.approx(CENTERS[1][0], abs=0.3)
    editor.undo()
    assert step(editor.undo) == {1}
    assert reasons(panel) == [""]


@pytest.mark.parametrize("role", ["seeds", "segmentation", "table"])
def test_work_goes_on_after_a_node_is_deleted(nodule_panel, scene, role):
    landmarks = user.point_list([CENTERS[2]])
    scene.RemoveNode(getattr(clicked(nodule_panel, CENTERS[0]), role))
    settle(nodule_panel)
    if not nodule_panel.ui.clickButton.checked:
        user.press(nodule_panel, "clickButton")
    user.click_in_view(nodule_panel, CENTERS[1])

    assert counts(nodule_panel) == {2}
    assert landmarks.GetNumberOfControlPoints() == 1


@pytest.mark.parametrize("ending", ["close", "delete volume", "cleanup"])
def test_no_observer_is_left_behind(nodule_panel, scene, ending):
    work = clicked(nodule_panel, CENTERS[0])
    if ending == "cleanup":
        nodule_panel.cleanup()
        nodule_panel.follower.stop()
    else:
        scene.Clear(False) if ending == "close" else scene.RemoveNode(work.volume)
        settle(nodule_panel)
        assert nodule_panel.ui.resultsTable.rowCount == 0
        assert nodule_panel.ui.clickButton.toolTip == "Choose a volume first."

    assert not work.seeds.HasObserver(work.seeds.PointEndInteractionEvent)
    work.segmentation.InvokeEvent(slicer.vtkSegmentation.SegmentAdded)
    assert not nodule_panel.follower.refresh_timer.isActive()


def test_an_existing_list_waits_for_the_button(nodule_panel):
    add_volume(three_nodules(), "CT")
    nodule_panel.ui.seedsSelector.setCurrentNode(user.point_list(CENTERS))
    settle(nodule_panel)
    assert nodule_panel.ui.resultsTable.rowCount == 0
    user.press(nodule_panel, "segmentButton")
    assert counts(nodule_panel) == {3}
    assert nodule_panel.ui.segmentButton.isHidden()

    user.press(nodule_panel, "undoButton")
    assert nodule_panel.ui.segmentButton.text == "Segment waiting seeds (3)"


def test_settings_are_bound_both_ways_and_saved(nodule_panel, tmp_path):
    editor = nodule_panel.form.editors["max_candidates"]
    editor.value = 2
    assert nodule_panel.logic.settings() == ms.NoduleParameters(max_candidates=2)
    nodule_panel.files.save_settings(str(tmp_path / "settings.json"))
    nodule_panel.logic.setSettings(max_candidates=7)
    assert editor.value == 7
    nodule_panel.files.load_settings(str(tmp_path / "settings.json"))
    assert editor.value == 2
    assert nodule_panel.ui.settingsSection.collapsed


@pytest.mark.parametrize(("offset_hu", "slice_mm", "hint"), [(3000, 1, "Hounsfield"), (0, 5, "5.0 mm apart")])
def test_an_unsuitable_scan_is_pointed_out(nodule_panel, offset_hu, slice_mm, hint):
    add_volume(chest_ct([], spacing_mm=(0.7, 0.7, slice_mm)) + offset_hu, "CT")
    settle(nodule_panel)
    assert hint in nodule_panel.ui.volumeHintLabel.text


def test_closing_the_scene_during_a_run_leaves_it_empty(nodule_panel, scene, monkeypatch):
    clicked(nodule_panel)
    monkeypatch.setattr(nodule_panel.tasks, "progress", lambda *_: scene.Clear(False))
    user.click_in_view(nodule_panel, CENTERS[0])
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_clicks_go_only_to_the_scan_that_the_views_show(nodule_panel):
    work = clicked(nodule_panel, CENTERS[0])
    assert views.background_of("Red") is work.volume

    show_volume(add_volume(three_nodules(), "Next patient"))
    assert not nodule_panel.ui.clickButton.checked
    user.press(nodule_panel, "clickButton")
    assert views.background_of("Red") is work.volume


def test_a_click_during_a_run_is_segmented_after_it(nodule_panel, monkeypatch):
    work, waiting = clicked(nodule_panel), [CENTERS[1]]

    def click_meanwhile(finished, total):
        if waiting:
            work.seeds.AddControlPoint(swap_ras_lps(waiting.pop()).tolist())
            slicer.app.processEvents()

    monkeypatch.setattr(nodule_panel.tasks, "progress", click_meanwhile)
    user.click_in_view(nodule_panel, CENTERS[0])
    assert counts(nodule_panel) == {2}


def test_an_edited_nodule_is_measured_with_its_own_settings(nodule_panel):
    work = clicked(nodule_panel, CENTERS[0])
    nodule_panel.form.editors["solid_threshold_hu"].value = -700
    user.click_in_view(nodule_panel, CENTERS[1])
    segment_id = user.segment_ids(work.segmentation)[0]
    larger = ndimage.binary_dilation(user.voxels_of(work.segmentation, segment_id, work.volume))
    user.paint(work.segmentation, segment_id, work.volume, larger)
    settle(nodule_panel)

    expected = ms.measure(three_nodules(), Volume.of(three_nodules()).with_voxels(larger))
    assert user.table_rows(work.table)[0]["solid_volume_mm3"] == pytest.approx(expected["solid_volume_mm3"])


def test_deleted_results_stay_deleted(nodule_panel, scene):
    work = clicked(nodule_panel, CENTERS[0])
    for node in (work.seeds, work.segmentation, work.table):
        scene.RemoveNode(node)
    settle(nodule_panel)
    assert not slicer.util.getNodesByClass("vtkMRMLTableNode")

    user.press(nodule_panel, "clickButton")
    user.click_in_view(nodule_panel, CENTERS[1])
    assert counts(nodule_panel) == {1}


def test_clicks_work_after_a_point_is_snapped_to_a_slice(nodule_panel):
    seeds = clicked(nodule_panel, CENTERS[0]).seeds
    seeds.InvokeEvent(seeds.PointStartInteractionEvent)
    user.click_in_view(nodule_panel, CENTERS[1])
    assert counts(nodule_panel) == {2}
