"""Compiling and caching, in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import meanshiftseg

CLIMB = "import meanshiftseg as ms; assert abs(ms.seek_mode([0, 1, 5, 1, 0], 1).position[0] - 2) < 1e-3"


def test_two_processes_may_compile_at_once(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "meanshiftseg", "demo", "--out"]
    runs = [subprocess.Popen([*command, tmp_path / name], env=environment) for name in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    cached = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")}
    subprocess.run([*command, tmp_path / "c"], env=environment, check=True)
    assert cached == {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nbc")} != {}
    assert len({(tmp_path / name / "measurements.csv").read_bytes() for name in "abc"}) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="moves the user's cache folder as Linux does")
@pytest.mark.parametrize("has_user_cache", [True, False])
def test_a_read_only_install(tmp_path, has_user_cache):
    package, user_cache = tmp_path / "meanshiftseg", tmp_path / "cache"
    shutil.copytree(Path(meanshiftseg.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root from writing there.
    (package / "meanshift" / "__pycache__").touch()
    user_cache.mkdir() if has_user_cache else user_cache.touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    subprocess.run(
        [sys.executable, "-c", CLIMB], cwd=tmp_path, env=environment | {"XDG_CACHE_HOME": str(user_cache)}, check=True
    )
    assert any(tmp_path.rglob("*.nbc")) == has_user_cache


def test_compiling_is_reported_only_with_a_cold_cache(tmp_path):
    watch = (
        "import threading, time; from meanshiftseg.runtime.jit import is_compiling\n"
        f"work = threading.Thread(target=exec, args=[{CLIMB!r}]); work.start(); seen = False\n"
        "while work.is_alive(): seen |= is_compiling(); time.sleep(0.001)\n"
        "print(seen, is_compiling())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [subprocess.check_output([sys.executable, "-c", watch], env=environment, text=True) for _ in range(2)]
    assert [each.split() for each in printed] == [["True", "False"], ["False", "False"]]


def test_a_cached_kernel_follows_an_edit_of_one_that_it_imports(tmp_path):
    header = "from meanshiftseg.runtime.jit import kernel\n"
    (tmp_path / "caller.py").write_text(f"{header}from callee import value\n@kernel\ndef twice(): return 2 * value()")
    command = [sys.executable, "-B", "-c", "from caller import twice; print(twice(), len(twice.stats.cache_hits))"]
    printed = []
    for value in (1, 1, 20):
        (tmp_path / "callee.py").write_text(f"{header}@kernel\ndef value(): return {value}")
        printed.append(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert printed == [["2", "0"], ["2", "1"], ["40", "0"]]
