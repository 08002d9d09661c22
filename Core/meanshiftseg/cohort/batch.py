"""Running a study's cases on an executor, and redoing only what is missing or has changed."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import closing, suppress
from os import PathLike
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from meanshiftseg.cohort.case import Case, CaseRunner
from meanshiftseg.cohort.manifest import read_cases
from meanshiftseg.cohort.summary import SUMMARY_FILES, BatchSummary, Outcome, folder_names, write_summary
from meanshiftseg.cohort.workers import WorkerDiedError, WorkerProcesses
from meanshiftseg.errors import InputError
from meanshiftseg.files.folder import OutputFolder
from meanshiftseg.files.messages import describe_error
from meanshiftseg.files.recipe import Recipe
from meanshiftseg.runtime.threads import HEARTBEAT_S, Progress, limit_threads, thread_count

Task: TypeAlias = Sequence[tuple[Case, Path]]
"""The cases that share an image, each with its folder."""


def run_batch(
    method: str,
    manifest: str | PathLike[str],
    out: str | PathLike[str],
    executor: Executor | None = None,
    *,
    settings: str | PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    **values: Any,
) -> BatchSummary:
    """Segment every case of a study into a folder of its own, and write one table and one review page.

    A case that cannot be processed becomes an error row. Calling again resumes: finished cases are kept.

    Parameters
    ----------
    method
        "nodule" or "surface".
    manifest
        A CSV file with a row for each seed or, for surfaces, a folder of stacks.
    executor
        Any ``concurrent.futures`` executor whose workers see the same files; each case then uses one thread.
    settings
        A settings file or ``run.json``.
    jobs
        Without an executor, the number of worker processes; by default one for each core.
    progress
        Called with the numbers of finished cases and of all cases.
    **values
        Settings by name, such as ``radius=2.0`` or ``channel=1``. They win over ``settings``.
    """
    recipe = Recipe.for_method(method, None if settings is None else Path(settings)).updated(values)
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}; give 1 or more.")
    out = Path(out).absolute()
    cases = read_cases(Path(manifest), recipe)
    OutputFolder(out).check_writable(SUMMARY_FILES)
    out.mkdir(parents=True, exist_ok=True)
    folders = folder_names([case.name for case in cases])
    tasks: dict[Hashable, list[tuple[Case, Path]]] = defaultdict(list)
    for case in cases:
        tasks[case.image.resolve(), case.recipe.selection].append((case, out / folders[case.name]))
    count = min(jobs or thread_count(), len(tasks))
    threads_each = 1 if executor else max(thread_count() // count, 1)
    with closing(WorkerProcesses(count, threads_each)) as own:
        outcomes = _outcomes(list(tasks.values()), executor or own, own, threads_each, progress)
    return write_summary(out, recipe, folders, outcomes)


def run_task(task: Task, threads: int) -> dict[str, Outcome]:
    """Runs in a worker. It is safe to repeat, as a cluster does when it loses one."""
    runner = CaseRunner()
    with limit_threads(threads):
        return {case.name: _run_case(runner, case, folder) for case, folder in task}


def _run_case(runner: CaseRunner, case: Case, path: Path) -> Outcome:
    try:
        folder, stamp = OutputFolder(path), case.stamp()
        if folder.is_current(stamp):
            return Outcome(reused=True, edited=folder.edited_files())
        runner.run(case, folder, stamp)
    except Exception as error:
        return Outcome(case.anonymous(describe_error(error)))
    return Outcome()


def _outcomes(
    tasks: Sequence[Task], executor: Executor, fallback: Executor, threads: int, progress: Progress | None
) -> dict[str, Outcome]:
    """Each case's outcome by its name. What a broken executor leaves undone goes to ``fallback``."""
    outcomes: dict[str, Outcome] = {}
    pending: dict[Future[dict[str, Outcome]], Task] = {}
    finished: SimpleQueue[Future[dict[str, Outcome]]] = SimpleQueue()
    total = sum(map(len, tasks))

    def submit(task: Task, to: Executor) -> None:
        try:
            future = to.submit(run_task, task, threads)
        except BrokenExecutor:
            future = fallback.submit(run_task, task, threads)
        pending[future] = task
        future.add_done_callback(finished.put)

    def collect(future: Future[dict[str, Outcome]]) -> None:
        task = pending.pop(future)
        if future.cancelled():
            outcomes.update((case.name, Outcome("The executor cancelled this case; run again.")) for case, _ in task)
        elif not (error := future.exception()):
            outcomes.update(future.result())
        elif isinstance(error, BrokenExecutor):
            submit(task, fallback)
        elif len(task) > 1:  # find out which case it was
            for one in task:
                submit([one], executor)
        else:
            outcomes[task[0][0].name] = Outcome(_crash_reason(error))

    try:
        for task in tasks:
            submit(task, executor)
        while pending:
            with suppress(Empty):
                collect(finished.get(timeout=HEARTBEAT_S))
            if progress:
                progress(len(outcomes), total)
    finally:
        for future in pending:
            future.cancel()
    return outcomes


def _crash_reason(error: BaseException) -> str:
    if type(error).__name__ in (WorkerDiedError.__name__, "KilledWorker"):  # Dask's, which may not be installed
        return "The worker died on this case; check the image, and that there is enough memory."
    return describe_error(error)
