import csv

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import tifffile
from scipy import ndimage

import meanshiftseg as ms
from meanshiftseg.cli.main import main
from meanshiftseg.geometry.ellipsoid import Ellipsoid
from meanshiftseg.geometry.grid import Grid, swap_ras_lps
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.model.reasons import Code
from meanshiftseg.phantoms.microscopy import centred_grid, confocal_nuclei, widefield_nucleus
from meanshiftseg.runtime.threads import limit_threads
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from meanshiftseg.surface import height
from MSGVFSurface import MSGVFSurfaceLogic
from slicer_host import user
from slicer_host.application import settle
from support.nuclei import nuclei_and_a_speck
from support.scene import assert_consistent

SPHERE_UM3 = 4 / 3 * np.pi * 2**3


def sphere(spacing=(0.15, 0.15, 0.3), center=(0, 0, 0)):
    nucleus = Ellipsoid(np.array(center, float), np.eye(3), np.full(3, 2.0))
    return confocal_nuclei([nucleus], centred_grid((9, 9, 9), spacing)).image


def without_unit(image, scale=1.0):
    volume = Volume.of(image)
    return Volume(volume.voxels, Grid(volume.grid.shape, volume.grid.origin_lps * scale, volume.grid.steps_lps * scale))


def run(image, seeds, **settings):
    volume = add_volume(image, "Stack")
    return volume, MSGVFSurfaceLogic().run(volume, user.point_list(seeds), **settings)


def write_stack(path, image, *, calibrated=True):
    """A marker in channel 1 that is twice the nuclear stain in channel 2."""
    stain, (x, y, z) = sitk.GetArrayFromImage(image).astype(np.uint16), image.GetSpacing()
    calibration = {"resolution": (1 / x, 1 / y), "metadata": {"axes": "ZCYX", "spacing": z, "unit": "um"}}
    options = calibration if calibrated else {"metadata": {"axes": "ZCYX"}}
    tifffile.imwrite(path, np.stack([2 * stain, stain], axis=1), imagej=True, **options)
    return str(path)


def test_the_scene_holds_what_the_function_returns(nuclei):
    volume, out = run(nuclei.image, nuclei.seeds, radius=nuclei.radius, unit="um")

    expected = ms.segment_surfaces(nuclei.image, nuclei.seeds, radius=nuclei.radius, unit="um")
    found = zip(expected, user.table_rows(out.table), user.segment_ids(out.segmentation), out.surfaces, strict=True)
    for surface, row, segment_id, model in found:
        assert {key: row[key] for key in surface.measurements} == pytest.approx(
            surface.measurements, rel=1e-4, nan_ok=True
        )
        whole = surface.region.on(Volume.of(nuclei.image).grid).voxels
        assert np.array_equal(user.voxels_of(out.segmentation, segment_id, volume), whole)
        center_lps = swap_ras_lps(model.GetPolyData().GetCenter())
        assert center_lps == pytest.approx(surface.mesh.GetCenter(), abs=1e-3)
    assert len(out.ellipsoids) == len(expected)


@pytest.mark.parametrize(
    ("scale", "unit", "column"), [(1, "um", "volume_um3"), (1e-3, "mm", "volume_mm3"), (1, None, "volume")]
)
def test_the_unit_is_never_guessed_and_survives_saving(scale, unit, column, tmp_path):
    run(without_unit(sphere(), scale), [(0, 0, 0)], radius=2 * scale, unit=unit)
    user.save_and_reopen(tmp_path / "scene.mrb")

    (workspace,) = MSGVFSurfaceLogic().workspaces()
    MSGVFSurfaceLogic().update(workspace)
    (row,) = user.table_rows(workspace.get("Table"))
    assert row[column] / scale**3 == pytest.approx(SPHERE_UM3, rel=0.1)
    assert row["reason"] == ""


@pytest.mark.parametrize("slice_um", [0.15, 0.45, 0.9])
def test_anisotropy_gives_a_solid_mask_of_the_true_volume(slice_um):
    volume, out = run(sphere((0.15, 0.15, slice_um)), [(0, 0, 0)], radius=2.0)
    mask = user.voxels_of(out.segmentation, user.segment_ids(out.segmentation)[0], volume)
    assert np.array_equal(ndimage.binary_fill_holes(mask), mask)
    assert user.table_rows(out.table)[0]["volume_um3"] == pytest.approx(SPHERE_UM3, rel=0.12)


def test_a_nucleus_cut_by_the_first_slice_is_flagged():
    _, out = run(sphere(center=(0, 0, -3.5)), [(0, 0, -3.3)], radius=2.0)
    assert [row["status"] for row in user.table_rows(out.table)] == ["doubtful"]
    assert len(out.surfaces) == 1


def test_stacked_nuclei_get_a_segment_each():
    phantom = widefield_nucleus(stacked=True)
    volume, out = run(phantom.image, phantom.seeds, radius=phantom.radius)
    lower, upper = (user.voxels_of(out.segmentation, each, volume) for each in user.segment_ids(out.segmentation))
    assert lower.sum() == pytest.approx(upper.sum(), rel=0.5)
    assert not (lower & upper).any()


def test_300_objects_share_one_layer_and_arrive_in_one_update(scene):
    seeds = (np.argwhere(np.ones((3, 10, 10))) - (1, 4.5, 4.5))[:, ::-1] * 6
    cell = sitk.GetArrayFromImage(sphere((0.5, 0.5, 0.5)))[3:-3, 3:-3, 3:-3]
    image = Volume(np.tile(cell, (3, 10, 10)), centred_grid((60, 60, 18), (0.5, 0.5, 0.5)), "um")
    segmentation, updates = scene.AddNewNodeByClass("vtkMRMLSegmentationNode"), []
    segmentation.AddObserver(slicer.vtkSegmentation.SegmentAdded, lambda *_: updates.append(1))

    volume, _ = run(image, seeds, radius=2.0, segmentation=segmentation)

    assert (len(user.segment_ids(segmentation)), segmentation.GetSegmentation().GetNumberOfLayers()) == (300, 1)
    assert len(updates) == 1
    assert user.voxels_of(segmentation, user.segment_ids(segmentation)[-1], volume)[-6, -6, -6]


def test_the_microscopists_day(surface_panel, nuclei, tmp_path, monkeypatch):
    panel, ui = surface_panel, surface_panel.ui
    panel.importing.open(write_stack(tmp_path / "cells.tif", nuclei.image))
    assert (ui.axesLineEdit.text, ui.spacingZSpinBox.value) == ("ZCYX", pytest.approx(nuclei.image.GetSpacing()[2]))
    ui.channelSpinBox.value = 2
    user.press(panel, "importButton")
    assert ui.volumeSelector.currentNode().GetName() == "cells channel 2"
    assert panel.form.editors["unit"].currentText == "µm"

    panel.form.editors["radius"].value = nuclei.radius
    seeds = np.subtract(nuclei.seeds, nuclei.image.GetOrigin())
    user.press(panel, "clickButton")
    user.click_in_view(panel, seeds[0])
    workspace = panel.nodes.workspace()
    (rough,) = user.table_rows(workspace.get("Table"))
    assert rough["mean_intensity_ch1"] == pytest.approx(2 * rough["mean_intensity_ch2"])

    with monkeypatch.context() as patch:
        patch.setattr(height, "force_field", lambda *_: pytest.fail("The field was computed again."))
        panel.form.editors["smoothness"].value = 0.9
        user.press(panel, "fieldButton")
    assert user.table_rows(workspace.get("Table"))[0]["sphericity"] != rough["sphericity"]
    assert user.models("field arrows")[0].GetDisplayNode().GetVisibility2D()
    user.press(panel, "fieldButton")
    assert not user.models("field arrows")
    user.press(panel, "compareButton")
    assert "GVF" in ui.messageLabel.text
    assert len(user.models("comparison")) == 1

    user.press(panel, "findAllButton")
    assert len(user.segment_ids(workspace.get("Segmentation"))) == len(nuclei.seeds)
    others = list(workspace.observations().values())[1:]
    user.drag(panel, workspace.get("Seeds"), 0, seeds[0] + 0.4)
    assert list(workspace.observations().values())[1:] == others
    assert_consistent(workspace)
    assert not user.models("comparison")

    user.save_and_reopen(tmp_path / "day.mrb")
    settle(panel)
    panel.files.export_to(str(tmp_path / "out"))
    assert panel.ui.messageLabel.text.startswith("Exported")
    rows = list(csv.DictReader((tmp_path / "out" / "measurements.csv").read_text("utf-8-sig").splitlines()))
    assert sum(float(row["volume_um3"] or 0) for row in rows) == pytest.approx(sum(nuclei.volumes_um3), rel=0.15)
    assert len(list((tmp_path / "out" / "models").glob("*surface*"))) == len(nuclei.seeds)
    assert ms.read_image(tmp_path / "out" / "labels.tif").GetSpacing() == pytest.approx(nuclei.image.GetSpacing())

    panel.files.save_settings(str(tmp_path / "settings.json"))
    (tmp_path / "stacks").mkdir()
    write_stack(tmp_path / "stacks" / "next.tif", sphere())
    command = ["batch", "surface", tmp_path / "stacks", "--settings", tmp_path / "settings.json", "--channel", "2"]
    assert main([*map(str, command), "--jobs", "1", "--out", str(tmp_path / "batch")]) == 0


def test_a_speck_stays_doubtful_when_it_is_segmented_again_by_itself(surface_panel):
    panel, editors = surface_panel, surface_panel.form.editors
    add_volume(nuclei_and_a_speck(), "Stack")
    settle(panel)
    editors["radius"].value = 3.0
    user.press(panel, "findAllButton")
    workspace = panel.nodes.workspace()
    row = [each["status"] for each in user.table_rows(workspace.get("Table"))].index("doubtful")

    def speck():
        return list(workspace.observations().values())[row]

    found = speck()
    user.drag(panel, workspace.get("Seeds"), row, (6.3, 0, 0))
    dragged = speck()
    editors["smoothness"].value = 0.9
    settle(panel)
    assert len({found, dragged, speck()}) == 3
    assert all(each.has_reason(Code.MAY_BE_DEBRIS) for each in (found, dragged, speck()))


def test_a_stack_without_calibration_waits_for_a_voxel_size(surface_panel, tmp_path):
    ui = surface_panel.ui
    surface_panel.importing.open(write_stack(tmp_path / "plain.tif", sphere(), calibrated=False))
    user.press(surface_panel, "importButton")
    assert "voxel size" in ui.importMessageLabel.text
    assert ui.volumeSelector.currentNode() is None

    ui.spacingXSpinBox.value, ui.spacingYSpinBox.value, ui.spacingZSpinBox.value = 0.064, 0.064, 0.2
    user.press(surface_panel, "importButton")
    assert ui.volumeSelector.currentNode().GetSpacing() == pytest.approx((0.064, 0.064, 0.2))


def test_the_unit_belongs_to_the_volume(surface_panel):
    panel, unit = surface_panel, surface_panel.form.editors["unit"]
    first = add_volume(without_unit(sphere()), "First")
    settle(panel)
    user.press(panel, "clickButton")
    user.click_in_view(panel, (0, 0, 0))
    table = panel.nodes.workspace().get("Table")
    size = user.table_rows(table)[0]["volume"]

    unit.currentIndex = unit.findText("µm")
    assert user.table_rows(table)[0]["volume_um3"] == pytest.approx(size)
    panel.ui.volumeSelector.setCurrentNode(add_volume(without_unit(sphere()), "Second"))
    assert unit.currentText == "Not stated"
    panel.ui.volumeSelector.setCurrentNode(first)
    assert unit.currentText == "µm"


def test_refining_leaves_the_rough_segment_alone(surface_panel, scene):
    volume = add_volume(sphere(), "Stack")
    source = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    source.CreateDefaultDisplayNodes()
    rough = np.zeros(slicer.util.arrayFromVolume(volume).shape, bool)
    rough[9:21, 19:41, 19:41] = True
    user.paint(source, source.GetSegmentation().AddEmptySegment("box", "Box"), volume, rough)
    surface_panel.ui.sourceSelector.setCurrentNode(source)
    surface_panel.ui.segmentComboBox.currentIndex = 1

    user.press(surface_panel, "refineButton")

    assert user.shown_column(surface_panel, "Name") == ["Box"]
    assert float(user.shown_column(surface_panel, "Volume")[0]) == pytest.approx(SPHERE_UM3, rel=0.12)
    assert np.array_equal(user.voxels_of(source, "box", volume), rough)
    (workspace,) = surface_panel.logic.workspaces()
    (record,) = workspace.records()
    other = surface_panel.logic.compareFields(workspace, record)
    assert isinstance(other.forces.start, np.ndarray)  # from the segment, like the surface that it is compared with


def test_the_cancel_button_keeps_what_is_finished(surface_panel, nuclei, monkeypatch):
    panel, ui = surface_panel, surface_panel.ui
    add_volume(nuclei.image, "Stack")
    ui.seedsSelector.setCurrentNode(user.point_list(nuclei.seeds))
    monkeypatch.setattr("meanshiftseg.slicer_glue.panel.tasks._QUIET_S", 0)
    ui.progressBar.connect("valueChanged(int)", lambda finished: finished == 1 and ui.cancelButton.click())

    with limit_threads(1):
        user.press(panel, "segmentButton")

    finished = user.shown_column(panel, "Status").count("accepted")
    assert 0 < finished < len(nuclei.seeds)
    assert user.shown_column(panel, "Status").count("waiting") == len(nuclei.seeds) - finished
    assert "Cancelled" in ui.messageLabel.text
    assert ui.progressFrame.isHidden()
    user.press(panel, "segmentButton")
    assert user.shown_column(panel, "Status").count("accepted") > finished


def test_axes_and_time_point_can_be_chosen(surface_panel, tmp_path):
    ui, frames = surface_panel.ui, np.arange(2 * 3 * 8 * 8, dtype=np.uint16).reshape(2, 3, 8, 8)
    tifffile.imwrite(tmp_path / "mislabelled.tif", frames, imagej=True, metadata={"axes": "TCYX"})
    surface_panel.importing.open(str(tmp_path / "mislabelled.tif"))
    assert (ui.axesLineEdit.text, ui.shapeLabel.text) == ("TCYX", "2 × 3 × 8 × 8")

    ui.axesLineEdit.text, ui.timeSpinBox.value = "tzyx", 2
    ui.spacingXSpinBox.value = ui.spacingYSpinBox.value = ui.spacingZSpinBox.value = 0.2
    user.press(surface_panel, "importButton")

    assert np.array_equal(slicer.util.arrayFromVolume(ui.volumeSelector.currentNode()), frames[1])


def test_later_work_keeps_the_unit_of_the_first_run():
    volume, out = run(without_unit(sphere()), [(0, 0, 0)], radius=2.0, unit="um")
    logic = MSGVFSurfaceLogic()
    for work in (lambda: logic.segmentAgain(out.workspace), lambda: logic.run(volume, segmentation=out.segmentation)):
        work()
        logic.refresh(out.workspace)
        assert user.table_rows(out.table)[0]["volume_um3"] == pytest.approx(SPHERE_UM3, rel=0.1)


def test_the_unit_of_another_volume_never_reaches_a_stack(surface_panel, tmp_path):
    panel, unit = surface_panel, surface_panel.form.editors["unit"]
    stack, out = run(sphere(), [(0, 0, 0)], radius=2.0)
    panel.ui.volumeSelector.setCurrentNode(add_volume(without_unit(sphere()), "MR"))
    unit.currentIndex = unit.findText("mm")
    panel.files.save_settings(str(tmp_path / "mr.json"))

    panel.logic.segmentAgain(out.workspace)
    assert "volume_um3" in user.table_rows(out.table)[0]
    panel.ui.volumeSelector.setCurrentNode(stack)
    panel.files.load_settings(str(tmp_path / "mr.json"))
    assert unit.currentText == "µm"


def test_the_outline_can_be_made_generous(surface_panel):
    panel, outline = surface_panel, surface_panel.form.editors["outline"]
    add_volume(sphere(), "Stack")
    settle(panel)
    user.press(panel, "clickButton")
    user.click_in_view(panel, (0, 0, 0))
    assert outline.currentText == "Tight"
    (tight,) = user.shown_column(panel, "Volume")

    outline.currentIndex = outline.findText("Generous")
    user.press(panel, "segmentAgainButton")
    assert float(user.shown_column(panel, "Volume")[0]) > float(tight)


def test_more_nuclei_add_no_nodes(nuclei, scene):
    """The application's cost of a change, and of saving, goes by the number of nodes."""
    volume = add_volume(nuclei.image, "Stack")
    logic = MSGVFSurfaceLogic()
    first = logic.run(volume, user.point_list(nuclei.seeds[:1]), radius=nuclei.radius)
    count = scene.GetNumberOfNodes()
    rest = logic.run(volume, segmentation=first.segmentation, radius=nuclei.radius)
    assert (len(rest.results), scene.GetNumberOfNodes()) == (7, count)
    assert len(rest.surfaces) == len(rest.ellipsoids) == 7
