"""The one way that kernels are compiled."""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordering sums lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _Compilations(event.Listener):
    """Counts the kernels that are being compiled now. numba sends no event for one that it loads from its cache."""

    under_way = 0

    def on_start(self, _event: Any) -> None:
        self.under_way += 1

    def on_end(self, _event: Any) -> None:
        self.under_way -= 1


class _Cache(FunctionCache):
    """numba's own notices edits only in a kernel's file. This one also looks at the files of the kernels it imports."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        files = {inspect.getfile(each.py_func) for each in function.__globals__.values() if is_jitted(each)}
        self._checksums = sorted(zlib.crc32(Path(file).read_bytes()) for file in files)

    def _index_key(self, *arguments: Any) -> tuple[Any, ...]:
        return *super()._index_key(*arguments), *self._checksums


_compilations = _Compilations()
event.register("numba:compile", _compilations)


def is_compiling() -> bool:
    return _compilations.under_way > 0


def kernel(function: Function) -> Function:
    """Compile ``function`` on first call, cached on disk and releasing the GIL."""
    return _compiled(function, _FAST_MATH)


def exact_kernel(function: Function) -> Function:
    """A ``kernel`` that rounds as it is written.

    One that takes short arrays may otherwise round by where in memory they lie, and so differ from run to run.
    """
    return _compiled(function, False)


def _compiled(function: Function, fast_math: set[str] | bool) -> Function:
    compiled = numba.njit(nogil=True, fastmath=fast_math, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
        compiled._cache = _Cache(function)
    return compiled
