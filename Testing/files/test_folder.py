import errno
import json
from itertools import count
from pathlib import Path

import pytest

from meanshiftseg import InputError
from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.lock import holding
from support.runs import folder_contents

OLD = {"a": "old", "sub/b": "old", "gone/c": "old"}
NEW = {"a": "new", "sub/b": "new", "d": "new"}


def write(path, files, stamp=""):
    with holding(path), OutputFolder(path).replacing(stamp) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)


def visible(path):
    return {name: data.decode() for name, data in folder_contents(path).items() if not name.startswith(".meanshift")}


def test_a_new_run_replaces_ours_and_keeps_the_users(tmp_path):
    write(tmp_path, OLD, "1")
    (tmp_path / "sub/notes").write_text("mine")
    write(tmp_path, NEW, "2")
    assert visible(tmp_path) == NEW | {"sub/notes": "mine"}
    assert not (tmp_path / "gone").exists()
    assert [OutputFolder(tmp_path).is_current(stamp) for stamp in "12"] == [False, True]
    (tmp_path / "a").unlink()
    assert not OutputFolder(tmp_path).is_current("2")


@pytest.mark.parametrize(("name", "message"), [("a", "edited"), ("gone/c", "edited"), ("d", "not written by")])
def test_edited_and_foreign_files_stop_the_whole_write(tmp_path, name, message):
    write(tmp_path, OLD)
    (tmp_path / name).write_text("mine")
    before = folder_contents(tmp_path)
    with pytest.raises(InputError, match=message):
        write(tmp_path, NEW)
    assert folder_contents(tmp_path) == before


@pytest.mark.parametrize("earlier", [{}, OLD])
def test_a_full_disk_changes_nothing(tmp_path, monkeypatch, earlier):
    out = tmp_path / "out"
    if earlier:
        write(out, earlier)
    before, write_text = sorted(tmp_path.rglob("*")), Path.write_text
    for room in range(len(NEW) + 2):  # the files, and the two states of the inventory
        calls = count()

        def write_until_full(path, *args, calls=calls, room=room, **kwargs):
            if next(calls) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return write_text(path, *args, **kwargs)

        monkeypatch.setattr(Path, "write_text", write_until_full)
        with pytest.raises(OSError, match="No space"):
            write(out, NEW)
        assert sorted(tmp_path.rglob("*")) == before
        assert visible(out) == earlier


@pytest.mark.parametrize("moves", range(1, len(NEW) + 2))
def test_a_write_that_stops_at_any_move_is_known_unfinished_and_can_be_redone(tmp_path, monkeypatch, moves):
    write(tmp_path, OLD, "1")
    calls, replace = count(), Path.replace

    def replace_until_stopped(path, target):
        if next(calls) == moves:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_until_stopped)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, NEW, "2")
    assert not any(map(OutputFolder(tmp_path).is_current, "12"))
    (tmp_path / ".meanshiftseg-partial-left").mkdir()
    write(tmp_path, NEW, "2")
    assert visible(tmp_path) == NEW
    assert not list(tmp_path.glob("*partial*"))


def test_a_inventory_cannot_reach_outside_its_folder(tmp_path):
    write(tmp_path / "out", {"a": "same"})
    (tmp_path / "outside").write_text("same")
    inventory = json.loads((path := tmp_path / "out/.meanshiftseg.json").read_text())
    inventory["files"] |= dict.fromkeys(["../outside", str(tmp_path / "outside")], inventory["files"]["a"])
    path.write_text(json.dumps(inventory))
    write(tmp_path / "out", NEW)
    assert (tmp_path / "outside").read_text() == "same"


@pytest.mark.parametrize("text", ["", "[]", '{"files": 1}', '{"files": {"a": 1}}'])
def test_a_damaged_inventory_protects_every_file(tmp_path, text):
    write(tmp_path, OLD)
    (tmp_path / ".meanshiftseg.json").write_text(text)
    with pytest.raises(InputError, match="not written by"):
        write(tmp_path, NEW)
