import random

import numpy as np
import pytest
import slicer

import meanshiftseg as ms
from meanshiftseg.slicer_glue.scene.volumes import add_volume
from slicer_host import user
from support.four_nodules import (
    CENTERS,
    add_point,
    four_nodules,
    move_seed,
    rows,
    same_rows,
    segments,
)
from support.scene import assert_consistent, shrink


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
