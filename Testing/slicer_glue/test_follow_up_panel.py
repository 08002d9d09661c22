from types import SimpleNamespace

import slicer

from meanshiftseg.phantoms.chest import ball, chest_ct
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from slicer_host import user
from slicer_host.application import settle
from support.nodule_panel import CENTERS, clicked, nodes, reasons, shrink, three_nodules


def test_follow_up_flags_a_nodule_that_has_gone_and_redo_leaves_it(nodule_panel):
    clicked(nodule_panel, *CENTERS[1:])
    later = chest_ct([ball(CENTERS[0], 5), ball(CENTERS[2], 6)], extent_mm=(64, 64, 40))
    nodule_panel.ui.laterSelector.setCurrentNode(add_volume(later, "Later"))
    user.press(nodule_panel, "followUpButton")
    reason = reasons(nodule_panel)[0]
    user.press(nodule_panel, "segmentAgainButton")

    assert user.shown_column(nodule_panel, "Status")[0] == "failed"
    assert reasons(nodule_panel)[0] == reason
    assert user.shown_column(nodule_panel, "Growth") == ["gone", "stable"]


def test_the_interval_comes_from_the_dicom_database(nodule_panel, monkeypatch):
    dates = {"1.1": "20240101", "1.2": "20240301"}
    monkeypatch.setattr(
        slicer,
        "dicomDatabase",
        SimpleNamespace(instanceValue=lambda uid, tag: dates.get(uid, "") if tag == "0008,0020" else ""),
        False,
    )
    volumes = [add_volume(chest_ct([]), "CT") for _ in dates]
    for volume, uid in zip(volumes, dates, strict=True):
        volume.SetAttribute("DICOM.instanceUIDs", f"{uid} 9.9")
    nodule_panel.ui.laterSelector.setCurrentNode(volumes[1])
    assert nodule_panel.ui.daysSpinBox.value == 60


def test_the_interval_belongs_to_one_pair_of_scans(nodule_panel):
    ui, volumes = nodule_panel.ui, [add_volume(chest_ct([]), "CT") for _ in range(3)]
    settle(nodule_panel)
    ui.volumeSelector.setCurrentNode(volumes[0])
    ui.laterSelector.setCurrentNode(volumes[1])
    ui.daysSpinBox.value = 200
    ui.volumeSelector.setCurrentNode(volumes[2])
    assert ui.daysSpinBox.value == 0


def followed_up(panel):
    """The nodes of a baseline and of a later scan that is just the same."""
    baseline = clicked(panel, CENTERS[0])
    panel.ui.laterSelector.setCurrentNode(add_volume(three_nodules(), "Later"))
    user.press(panel, "followUpButton")
    return baseline, nodes(panel)


def test_the_later_table_follows_an_edit_of_the_baseline(nodule_panel):
    baseline, later = followed_up(nodule_panel)
    assert user.table_rows(later.table)[0]["growth"] == "stable"
    shrink(nodule_panel, baseline, 0)
    assert user.table_rows(later.table)[0]["growth"] == "grown"
