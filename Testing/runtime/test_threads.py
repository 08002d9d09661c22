import threading

import pytest

from meanshiftseg.errors import CancelledError
from meanshiftseg.runtime.threads import limit_threads, map_in_threads, thread_count


def test_workers_share_the_callers_threads():
    with limit_threads(4):
        assert map_in_threads(lambda item: (item, thread_count()), "ab") == [("a", 2), ("b", 2)]


def test_cancelling_keeps_what_is_finished():
    cancelled = threading.Event()

    def work(item):
        if item > 2:
            cancelled.wait()
            threading.Event().wait(0.05)
        return item

    def progress(finished, total):
        assert threading.current_thread() is threading.main_thread()
        if finished == 3:
            cancelled.set()
            raise CancelledError

    with limit_threads(1):
        outcomes = map_in_threads(work, range(50), progress)
    assert outcomes[:3] == [0, 1, 2]
    assert outcomes[-1] is None


def test_an_error_in_a_worker_reaches_the_caller():
    with limit_threads(2), pytest.raises(ZeroDivisionError):
        map_in_threads(lambda item: 1 / item, [1, 0, 2])
