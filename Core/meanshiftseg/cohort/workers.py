"""Worker processes that may die one at a time.

``ProcessPoolExecutor`` does not serve a study: one crash breaks the whole pool without telling which task did it,
its workers outlive a killed parent, and each runs the caller's main script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")


class WorkerDiedError(Exception):
    """The process ended while it ran this task."""


class WorkerProcesses(ThreadPoolExecutor):
    """An executor each of whose threads hands its tasks to a process of its own, and replaces it if it dies."""

    def __init__(self, count: int, threads_each: int) -> None:
        super().__init__(count)
        paths = os.pathsep.join(path for path in sys.path if path)
        self._environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads_each)) | {"PYTHONPATH": paths}
        self._process_of: dict[int, subprocess.Popen[bytes]] = {}
        self._starting = threading.Lock()
        self._is_stopped = False

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, (function, args, kwargs))

    def close(self) -> None:
        """End the processes now, whatever they are doing."""
        with self._starting:
            self._is_stopped = True
            processes = list(self._process_of.values())
        for process in processes:
            process.kill()
        self.shutdown(cancel_futures=True)
        for process in processes:
            _reap(process)

    def _call(self, task: Any) -> Any:
        process = self._own_process()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump(task, process.stdin)
            process.stdin.flush()
            value, error = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            _reap(process)
            raise WorkerDiedError from None
        if error:
            raise error
        return value

    def _own_process(self) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._is_stopped:
                raise WorkerDiedError
            process = self._process_of.get(threading.get_ident())
            if process is None or process.poll() is not None:
                process = self._process_of[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=self._environment,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            return process


def _reap(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError, ValueError):  # its pipes may be broken or closed already
        process.communicate()
    process.wait()


def _serve() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    requests, replies = (os.fdopen(os.dup(number), mode) for number, mode in ((0, "rb"), (1, "wb")))
    for number in (0, 1):  # a library that prints must not garble the replies
        os.dup2(os.open(os.devnull, os.O_RDWR), number)
    tasks: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_receive, args=(requests, tasks), daemon=True).start()
    while True:
        function, args, kwargs = tasks.get()
        try:
            reply = pickle.dumps((function(*args, **kwargs), None))
        except Exception as error:
            reply = pickle.dumps((None, error))
        replies.write(reply)
        replies.flush()


def _receive(requests: BinaryIO, tasks: SimpleQueue[Any]) -> NoReturn:
    """The pipe closes when the parent ends, however it ends, and this process goes with it."""
    try:
        while True:
            tasks.put(pickle.load(requests))
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
