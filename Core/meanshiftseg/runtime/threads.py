"""Running work on threads, with progress and cancellation.

numba's own ``parallel=True`` is avoided: it adopts Slicer's TBB, or aborts when two threads enter it.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from meanshiftseg.errors import CancelledError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[int, int], None]
"""Called on the caller's thread with (finished, total); raises ``CancelledError`` to stop."""

HEARTBEAT_S = 0.1
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_turn: "ContextVar[threading.Lock | None]" = ContextVar("turn", default=None)


def thread_count() -> int:
    """How many threads the current caller may use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _thread_limit.get() or cores or 1


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Use ``count`` threads inside the block, in place of one per core."""
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def in_turns(function: Callable[[Item], Outcome]) -> Callable[[Item], Outcome]:
    """``function``, which only one thread runs at a time, except where it steps ``out_of_turn``.

    numpy hands the GIL to a waiting thread in most calls, and waking that one takes longer than a short call does.
    """
    lock = threading.Lock()

    def run(item: Item) -> Outcome:
        token = _turn.set(lock)
        try:
            with lock:
                return function(item)
        finally:
            _turn.reset(token)

    return run


@contextmanager
def out_of_turn() -> Iterator[None]:
    """Let another thread take its turn during long work that releases the GIL."""
    if (lock := _turn.get()) is None:
        yield
        return
    token = _turn.set(None)
    lock.release()
    try:
        yield
    finally:
        lock.acquire()
        _turn.reset(token)


def wait_for(future: Future[Any], progress: Progress | None, finished: int = 0, total: int = 1) -> None:
    """``progress`` is called meanwhile, which keeps a GUI responsive."""
    while not wait([future], HEARTBEAT_S).done:
        if progress:
            progress(finished, total)


def map_in_threads(
    function: Callable[[Item], Outcome], items: Sequence[Item], progress: Progress | None = None
) -> list[Outcome | None]:
    """``function`` of each item, in order; None for the items that cancelling left undone.

    The workers share the caller's threads, so nested work does not oversubscribe the cores. ``progress`` is also
    called while an item is still running, which keeps a GUI responsive.
    """
    workers = min(thread_count(), len(items))
    if workers <= 1 and progress is None:
        return [function(item) for item in items]
    threads_each = thread_count() // max(workers, 1)

    def run(item: Item) -> Outcome:
        with limit_threads(threads_each):
            return function(item)

    pool = ThreadPoolExecutor(max(workers, 1))
    futures = [pool.submit(run, item) for item in items]
    try:
        with suppress(CancelledError):
            for finished, future in enumerate(futures):
                wait_for(future, progress, finished, len(items))
                future.result()  # an error ends the run now, not after all the other items
                if progress:
                    progress(finished + 1, len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return [None if future.cancelled() else future.result() for future in futures]
