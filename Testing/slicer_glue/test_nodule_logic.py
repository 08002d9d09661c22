import csv
import gc
import json
import sys

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import meanshiftseg as ms
from meanshiftseg.cli.main import main
from meanshiftseg.errors import CancelledError
from meanshiftseg.geometry.grid import swap_ras_lps
from meanshiftseg.geometry.volume import Volume
from meanshiftseg.phantoms.chest import ball, chest_ct, ellipsoid
from meanshiftseg.runtime.threads import limit_threads
from meanshiftseg.slicer_glue.scene.volumes import PlacedVolume, add_volume
from PriorMeanShift import PriorMeanShiftLogic
from slicer_host import user
from slicer_host.mrml import empty_scene

BALL_MM3 = 4 / 3 * np.pi * 5**3


def run(image, seeds, **keywords):
    volume = add_volume(image, "CT")
    return volume, PriorMeanShiftLogic().run(volume, user.point_list(seeds), **keywords)


def world_center_lps(out):
    out.segmentation.CreateClosedSurfaceRepresentation()
    surface = out.segmentation.GetClosedSurfaceInternalRepresentation(user.segment_ids(out.segmentation)[0])
    center_ras = np.zeros(3)
    out.segmentation.TransformPointToWorld(surface.GetCenter(), center_ras)
    return swap_ras_lps(center_ras)


def test_the_scene_holds_what_the_function_returns(chest):
    volume, out = run(chest.image, chest.seeds)

    expected = ms.segment_nodules(chest.image, chest.seeds)
    found = zip(expected, user.table_rows(out.table), user.segment_ids(out.segmentation), out.ellipsoids, strict=True)
    for nodule, row, segment_id, model in found:
        assert row["status"] == nodule.status
        assert {key: row[key] for key in nodule.measurements} == pytest.approx(nodule.measurements, nan_ok=True)
        whole = nodule.region.on(Volume.of(chest.image).grid).voxels
        assert np.array_equal(user.voxels_of(out.segmentation, segment_id, volume), whole)
        on_model = nodule.ellipsoid.relative_distance(swap_ras_lps(slicer.util.arrayFromModelPoints(model)))
        assert on_model == pytest.approx(1, abs=1e-4)
        assert model.GetDisplayNode().GetVisibility2D()
        assert "^Nodule" in out.segmentation.GetSegmentation().GetSegment(segment_id).GetTerminology()
    assert out.segmentation.GetSegmentation().GetNumberOfLayers() == 1


def test_outputs_are_filed_in_one_folder(chest, scene):
    _, out = run(chest.image, chest.seeds)

    hierarchy = scene.GetSubjectHierarchyNode()
    folder = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(out.segmentation))
    assert hierarchy.GetItemName(folder) == "CT nodules"
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(out.table)) == folder
    (subfolder,) = {hierarchy.GetItemParent(hierarchy.GetItemByDataNode(model)) for model in out.ellipsoids}
    assert hierarchy.GetItemParent(subfolder) == folder


def test_the_volume_is_not_copied(chest):
    node = add_volume(chest.image, "CT")
    assert np.shares_memory(PlacedVolume(node).image().voxels, slicer.util.arrayFromVolume(node))


def test_a_later_run_adds_and_flags_a_duplicate(chest):
    volume, first = run(chest.image, chest.seeds[:1])
    before = user.voxels_of(first.segmentation, user.segment_ids(first.segmentation)[0], volume)

    out = PriorMeanShiftLogic().run(volume, user.point_list(chest.seeds), segmentation=first.segmentation)

    assert out.table is first.table
    assert [row["reason"].startswith("Duplicate") for row in user.table_rows(out.table)] == [False, True, False]
    assert len(user.segment_ids(out.segmentation)) == 2
    assert np.array_equal(user.voxels_of(out.segmentation, user.segment_ids(out.segmentation)[0], volume), before)


def test_a_painted_neighbour_keeps_its_voxels_and_its_closed_surface(scene):
    image = chest_ct([ball((0, 0, 0), 5)])
    volume = add_volume(image, "CT")
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    segmentation.CreateDefaultDisplayNodes()
    painted = np.zeros(image.GetSize()[::-1], bool)
    painted[..., : image.TransformPhysicalPointToIndex((-3, 0, 0))[0]] = True
    user.paint(segmentation, segmentation.GetSegmentation().AddEmptySegment("mine"), volume, painted)
    segmentation.CreateClosedSurfaceRepresentation()

    PriorMeanShiftLogic().run(volume, user.point_list([(1, 0, 0)]), segmentation=segmentation)

    mine, new = user.segment_ids(segmentation)
    assert np.array_equal(user.voxels_of(segmentation, mine, volume), painted)
    assert not (user.voxels_of(segmentation, new, volume) & painted).any()
    assert all(segmentation.GetClosedSurfaceInternalRepresentation(each).GetNumberOfPoints() for each in (mine, new))


@pytest.mark.parametrize(
    "direction",
    [
        np.eye(3)[[1, 2, 0]],
        np.diag([-1.0, -1, 1]),
        np.diag([1.0, 1, -1]),
        Rotation.from_euler("x", 30, degrees=True).as_matrix(),
        np.array([[1, 0, 0], [0, 1, np.sin(0.26)], [0, 0, np.cos(0.26)]]),
    ],
    ids=["sagittal", "flipped", "left-handed", "oblique", "sheared"],
)
def test_any_grid_gives_the_same_nodule_and_survives_saving(direction, tmp_path):
    _, out = run(chest_ct([ball((3, -2, 1), 5)], direction=direction), [(3, -2, 1)])
    (row,) = user.table_rows(out.table)
    assert row["volume_mm3"] == pytest.approx(BALL_MM3, rel=0.03)
    assert world_center_lps(out) == pytest.approx((3, -2, 1), abs=0.7)

    user.save_and_reopen(tmp_path / "scene.mrb")

    logic = PriorMeanShiftLogic()
    (workspace,) = logic.workspaces()
    assert logic.update(workspace) == []
    assert user.table_rows(workspace.get("Table")) == [pytest.approx(row)]
    assert not workspace.study_node.history.can_undo  # nothing was taken for an edit


@settings(max_examples=8)
@given(st.lists(st.floats(-40, 40), min_size=3, max_size=3))
def test_volume_points_and_segmentation_under_different_transforms(angles):
    scene = empty_scene()
    transforms = [user.rigid_transform(angle, (1, n, 2), (n, 10, -4 * n)) for n, angle in enumerate(angles)]
    volume = add_volume(chest_ct([ball((0, 0, 0), 5)]), "CT")
    volume.SetAndObserveTransformNodeID(transforms[0].GetID())
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    segmentation.SetAndObserveTransformNodeID(transforms[2].GetID())
    center_lps = (0, -10, 0)

    out = PriorMeanShiftLogic().run(volume, user.point_list([center_lps], transforms[1]), segmentation=segmentation)

    assert user.table_rows(out.table)[0]["volume_mm3"] == pytest.approx(BALL_MM3, rel=0.03)
    assert world_center_lps(out) == pytest.approx(center_lps, abs=0.7)
    bounds = np.zeros(6)
    out.ellipsoids[0].GetRASBounds(bounds)
    assert swap_ras_lps(bounds.reshape(3, 2).mean(axis=1)) == pytest.approx(center_lps, abs=0.5)


@pytest.mark.parametrize(
    ("displacement", "stretch"),
    [
        (lambda p: p[..., 2:] * (0, 0.27, 0), 1.0),
        (lambda p: np.clip(p[..., 2:], -10, 10) * (0, 0, 0.25), 1.25),
    ],
    ids=["gantry tilt", "uneven slices"],
)
def test_a_volume_under_a_non_linear_transform_is_measured_in_the_world(displacement, stretch, tmp_path):
    volume = add_volume(chest_ct([ball((0, 0, 0), 5)], extent_mm=60), "CT")
    volume.SetAndObserveTransformNodeID(user.grid_transform(displacement).GetID())
    logic = PriorMeanShiftLogic()

    out = logic.run(volume, user.point_list([(0, 0, 0)]))
    logic.run(volume, user.point_list([(1, 0, 0)]), segmentation=out.segmentation)

    first, second = user.table_rows(out.table)
    assert first["volume_mm3"] == pytest.approx(BALL_MM3 * stretch, rel=0.04)
    assert second["reason"].startswith("Duplicate")
    mask = user.voxels_of(out.segmentation, user.segment_ids(out.segmentation)[0], volume)
    assert mask[slicer.util.arrayFromVolume(volume) > -200].mean() > 0.97

    user.save_and_reopen(tmp_path / "scene.mrb")
    (workspace,) = logic.workspaces()
    logic.update(workspace)
    logic.export(workspace, tmp_path / "out", save_image=True)
    assert user.table_rows(workspace.get("Table"))[0]["reason"] == first["reason"]
    image, labels = (ms.read_image(tmp_path / "out" / name) for name in ("image.nrrd", "labels.nrrd"))
    assert ms.measure(image, labels)["volume_mm3"] == pytest.approx(first["volume_mm3"], rel=0.02)


def test_a_segmentation_under_its_own_non_linear_transform_overlays_the_nodule(scene):
    segmentation = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    warp = user.grid_transform(lambda p: 4 * np.cos(p[..., ::-1] / 25))
    segmentation.SetAndObserveTransformNodeID(warp.GetID())

    _, out = run(chest_ct([ball((0, 0, 0), 5)]), [(0, 0, 0)], segmentation=segmentation)

    assert world_center_lps(out) == pytest.approx((0, 0, 0), abs=0.8)


def test_moving_the_volume_moves_the_results(chest):
    volume, out = run(chest.image, chest.seeds[:1])
    (before,) = user.table_rows(out.table)
    shift = user.rigid_transform(0, (0, 0, 1), (0, 0, 7))
    for node in (volume, out.segmentation):
        node.SetAndObserveTransformNodeID(shift.GetID())

    PriorMeanShiftLogic().refresh(out.workspace)

    (after,) = user.table_rows(out.table)
    assert after["centroid_s_mm"] == pytest.approx(before["centroid_s_mm"] + 7)
    assert (after["volume_mm3"], after["reason"]) == (pytest.approx(before["volume_mm3"]), before["reason"])


def test_the_axes_are_lines_of_the_analytic_section():
    axes = Rotation.from_euler("z", 30, degrees=True).as_matrix().T
    run(chest_ct([ellipsoid(ms.Ellipsoid(np.zeros(3), axes, np.array([6.0, 4, 3])))]), [(0, 0, 0)])

    lengths_mm = [user.models(f"{axis} axis")[0].GetLineLengthWorld() for axis in ("long", "short")]
    assert lengths_mm == pytest.approx([12, 8], abs=1.2)


@pytest.mark.parametrize(
    ("offset_hu", "seeds", "message"),
    [(0, [(500, 0, 0)], "outside"), (0, [], "no placed"), (3000, [(0, 0, 0)], "Hounsfield")],
)
def test_bad_input_leaves_the_scene_alone(scene, offset_hu, seeds, message):
    volume, points = add_volume(chest_ct([ball((0, 0, 0), 5)]) + offset_hu, "CT"), user.point_list(seeds)
    count = scene.GetNumberOfNodes()
    with pytest.raises(ms.InputError, match=message):
        PriorMeanShiftLogic().run(volume, points)
    with pytest.raises(ms.InputError, match="Expected a volume"):
        PriorMeanShiftLogic().run(None, points)
    assert scene.GetNumberOfNodes() == count


def test_cancelling_keeps_what_is_finished():
    seeds = [(x, y, 0) for x in range(-45, 46, 15) for y in range(-45, 46, 15)]
    image = chest_ct([ball(seed, 3) for seed in seeds], extent_mm=(110, 110, 20))

    def cancel(finished, total):
        if finished:
            raise CancelledError

    with limit_threads(1):
        _, out = run(image, seeds, progress=cancel)

    statuses = [row["status"] for row in user.table_rows(out.table)]
    logic, finished = PriorMeanShiftLogic(), user.segment_ids(out.segmentation)
    assert 0 < len(finished) == len(seeds) - statuses.count("waiting") < len(seeds)
    assert "failed" not in statuses
    logic.segmentWaiting(out.workspace)
    assert user.segment_ids(out.segmentation)[: len(finished)] == finished
    assert len(user.segment_ids(out.segmentation)) == len(seeds)


def test_export_writes_what_the_command_line_writes(chest, tmp_path):
    sitk.WriteImage(chest.image, tmp_path / "ct.nrrd")
    seeds = [text for seed in chest.seeds for text in ("--seed-lps", *map(str, seed))]
    assert main(["nodule", str(tmp_path / "ct.nrrd"), *seeds, "--out", str(tmp_path / "cli")]) == 0
    volume, out = run(chest.image, chest.seeds)
    volume.SetName("Doe^Jane")

    PriorMeanShiftLogic().export(out.workspace, tmp_path / "gui")

    gui, cli = tmp_path / "gui", tmp_path / "cli"
    assert sorted(p.relative_to(gui) for p in gui.rglob("[!.]*")) == sorted(
        p.relative_to(cli) for p in cli.rglob("[!.]*")
    )
    assert (gui / "labels.nrrd").read_bytes() == (cli / "labels.nrrd").read_bytes()
    gui_rows, cli_rows = (
        csv.DictReader((f / "measurements.csv").read_text("utf-8-sig").splitlines()) for f in (gui, cli)
    )
    assert [row | {"name": ""} for row in gui_rows] == [row | {"name": ""} for row in cli_rows]
    assert json.loads((gui / "run.json").read_text())["references"]
    assert not any(b"Doe" in path.read_bytes() for path in gui.rglob("*.*"))


def test_a_scene_from_a_later_release_is_refused(chest):
    _, out = run(chest.image, chest.seeds)
    out.workspace.node.SetParameter("FormatVersion", "3")
    with pytest.raises(ms.InputError, match="update"):
        PriorMeanShiftLogic().update(out.workspace)


def test_a_thousand_clicks_leak_nothing(scene):
    _, out = run(chest_ct([ball((0, 0, 0), 2.5)], extent_mm=16, spacing_mm=1.0), [(0, 0, 0)])
    logic, workspace, seeds = PriorMeanShiftLogic(), out.workspace, out.workspace.get("Seeds")

    def click(times):
        for _ in range(times):
            logic.undoLastClick(workspace)
            seeds.AddControlPoint(0, 0, 0)
            logic.update(workspace)
        gc.collect()
        sys._clear_type_cache()  # it holds on to a few thousand attribute names
        items = scene.GetSubjectHierarchyNode().GetNumberOfItems()
        return scene.GetNumberOfNodes(), items, workspace.node.GetParameterCount(), scene.GetNumberOfNodeReferences()

    warm = click(100)
    blocks = sys.getallocatedblocks()
    assert click(900) == warm
    assert sys.getallocatedblocks() - blocks < 900
    assert len(user.segment_ids(out.segmentation)) == 1


def test_a_segment_edited_during_a_run_keeps_its_voxels(chest):
    volume, out = run(chest.image, chest.seeds)
    logic, (first, second) = PriorMeanShiftLogic(), user.segment_ids(out.segmentation)
    whole = user.voxels_of(out.segmentation, second, volume)
    edit = whole.copy()
    edit[: round(np.argwhere(whole)[:, 0].mean())] = False

    logic.segmentAgain(out.workspace, progress=lambda *_: user.paint(out.segmentation, first, volume, edit))

    assert np.array_equal(user.voxels_of(out.segmentation, first, volume), edit)
    left = user.voxels_of(out.segmentation, user.segment_ids(out.segmentation)[1], volume)
    voxel_mm3 = np.prod(volume.GetSpacing())
    assert user.table_rows(out.table)[1]["mask_volume_mm3"] == pytest.approx(left.sum() * voxel_mm3)
    assert left.sum() < whole.sum()
