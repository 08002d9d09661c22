import threading

import pytest

from meanshiftseg.errors import CancelledError
from meanshiftseg.runtime.threads import in_turns, limit_threads, map_in_threads, out_of_turn, thread_count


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


def test_threads_take_turns_except_where_they_step_out():
    inside, seen = [], []
    meeting = threading.Barrier(3, timeout=30)

    def work(item):
        for _ in range(2):
            inside.append(item)
            threading.Event().wait(0.002)
            seen.append(len(inside))
            inside.remove(item)
            with out_of_turn(), out_of_turn():
                meeting.wait()
        return item

    with limit_threads(3):
        assert map_in_threads(in_turns(work), "abc") == list("abc")
    assert seen == [1] * 6


def test_an_error_out_of_turn_holds_up_no_other_thread():
    def work(item):
        with out_of_turn():
            return 1 / item

    divide = in_turns(work)
    with pytest.raises(ZeroDivisionError):
        divide(0)
    assert divide(2) == 0.5
