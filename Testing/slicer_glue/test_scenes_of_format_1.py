import numpy as np
import pytest
import slicer

import meanshiftseg as ms
from MSGVFSurface import MSGVFSurfaceLogic
from PriorMeanShift import PriorMeanShiftLogic
from slicer_host import user
from support.scene import assert_consistent
from support.stored import unpack_format_1
from support.studies import read_rows


@pytest.fixture
def stored(tmp_path):
    return unpack_format_1(tmp_path)


def all_masks():
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return {
        each: slicer.util.arrayFromSegmentBinaryLabelmap(node, each)
        for node in nodes
        for each in user.segment_ids(node)
    }


def test_a_scene_opens_whole_and_stays_whole(stored, scene):
    assert scene.ReadFromMRB(str(stored / "scene.mrb"))
    masks = all_masks()
    tables = [user.table_rows(node) for node in slicer.util.getNodesByClass("vtkMRMLTableNode")]
    logics = (PriorMeanShiftLogic(), MSGVFSurfaceLogic())

    for _ in ("upgraded", "saved and reopened"):
        workspaces = [(logic, workspace) for logic in logics for workspace in logic.workspaces()]
        for (logic, workspace), old_rows in zip(workspaces, tables, strict=True):
            assert logic.update(workspace) == []
            assert not workspace.study_node.history.can_undo
            assert_consistent(workspace)
            for old, new in zip(old_rows, user.table_rows(workspace.get("Table")), strict=True):
                # An edited outline's ellipsoid is now its own, and no longer the fit that it began as.
                kept = {key: old[key] for key in old if new["origin"] != "edited" or "ellipsoid" not in key}
                for key, value in kept.items():
                    same = value if isinstance(value, str) else pytest.approx(value, 1e-4, 1e-4, nan_ok=True)
                    assert new[key] == same, key
        assert all(np.array_equal(mask, masks[segment_id]) for segment_id, mask in all_masks().items())
        assert len(user.models("long axis")) == 6
        assert logics[0].settings() == ms.NoduleParameters(max_candidates=6)
        baseline, later, nuclei = (workspace for _, workspace in workspaces)
        assert [each.origin for each in baseline.observations().values()] == [
            "automatic",
            "corrected",
            "edited",
            "automatic",
        ]
        assert (later.study is baseline.study, later.scan.days) == (True, 180)
        assert all(each.mesh for each in nuclei.observations().values())
        user.save_and_reopen(stored / "again.mrb")


def test_work_goes_on_in_an_upgraded_scene(stored, scene):
    scene.ReadFromMRB(str(stored / "scene.mrb"))
    logic = PriorMeanShiftLogic()
    baseline, later = logic.workspaces()
    assert logic.segmentAgain(baseline) == ["Edited"]
    baseline.get("Exclude").RemoveAllControlPoints()
    logic.update(baseline)
    assert user.table_rows(later.get("Table"))[1]["volume_change_percent"] == pytest.approx(0, abs=1)
    assert_consistent(baseline)


@pytest.mark.parametrize(
    ("folder", "images", "logic"),
    [
        ("exported", ["baseline"], PriorMeanShiftLogic),
        ("exported_later", ["later"], PriorMeanShiftLogic),
        ("run", ["later", "baseline"], PriorMeanShiftLogic),
        ("surfaces", ["nuclei"], MSGVFSurfaceLogic),
    ],
)
def test_a_folder_opens_in_the_scene(stored, folder, images, logic):
    for name in images:
        slicer.modules.volumes.logic().AddArchetypeVolume(str(stored / f"{name}.nrrd"), name)

    out = logic().load(stored / folder)

    assert out.workspace.get("Volume").GetName() == images[-1]
    assert len(logic().workspaces()) == len(images)
    for old, new in zip(read_rows(stored / folder), user.table_rows(out.table), strict=True):
        for key in old.keys() - {"label", "seed_l", "seed_p", "seed_s"}:
            if old[key]:
                assert new[key] == (old[key] if isinstance(new[key], str) else pytest.approx(float(old[key]))), key
    assert_consistent(out.workspace)
