"""Running cases on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from meanshiftseg.errors import InputError

_CONNECT_TIMEOUT_S = 10
_FIRST_WORKER_TIMEOUT_S = 120


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """An executor on the scheduler at ``address``. Its workers must see the study's files under the same paths."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask; install it with: pip install "dask[distributed]"') from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address!r}; start one with: dask scheduler") from None
    with client:
        try:
            client.wait_for_workers(1, _FIRST_WORKER_TIMEOUT_S)
        except TimeoutError:
            raise InputError(f"The scheduler has no workers; start some with: dask worker {address}") from None
        yield client.get_executor(pure=False)  # or Dask would answer a repeated task from memory
