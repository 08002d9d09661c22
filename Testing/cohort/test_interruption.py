"""Real processes, stopped in the middle of a case."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from meanshiftseg.cli.main import main
from support.studies import read_rows, wait_until, watch_new_processes, write_study

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def has_ended(process_id):
    try:
        return psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (9, -9)])
def test_the_same_command_resumes_and_no_worker_is_left(tmp_path, monkeypatch, capsys, stop, status):
    stalled_process = watch_new_processes(tmp_path / "site", monkeypatch)
    manifest = write_study(tmp_path, ["a", "slow", "b"])
    command = ["batch", "nodule", str(manifest), "--out", str(tmp_path / "out"), "--jobs", "1"]
    # A shell's background job ignores SIGINT, and its children would inherit that.
    options = {
        "stderr": subprocess.PIPE,
        "encoding": "utf-8",
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    }
    with subprocess.Popen([sys.executable, "-m", "meanshiftseg", *command], **options) as run:
        worker = stalled_process()
        run.send_signal(stop)
        assert "Traceback" not in run.communicate()[1]
    assert run.returncode == status
    wait_until(lambda: has_ended(worker))
    assert main(command) == 0
    assert "Cases: 3 (1 already done). Results: 3 accepted." in capsys.readouterr().out


def test_a_dask_cluster_that_loses_a_worker(tmp_path, monkeypatch):
    stalled_process = watch_new_processes(tmp_path / "site", monkeypatch)
    manifest, contact = write_study(tmp_path, ["a", "slow", "b", "c"]), tmp_path / "scheduler.json"
    with ExitStack() as cleanup, ThreadPoolExecutor(1) as thread:

        def start(*arguments):
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen([sys.executable, "-m", "dask", *arguments, *loopback], cwd=tmp_path)
            cleanup.enter_context(process)
            cleanup.callback(process.kill)

        start("scheduler", "--port", "0", "--scheduler-file", str(contact))
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        for _ in range(2):
            start("worker", address, "--no-nanny", "--nthreads", "1")
        run = thread.submit(
            main, ["batch", "nodule", str(manifest), "--out", str(tmp_path / "out"), "--scheduler", address]
        )
        os.kill(stalled_process(), 9)
        assert run.result() == 0
    assert [row["status"] for row in read_rows(tmp_path / "out")] == ["accepted"] * 4
