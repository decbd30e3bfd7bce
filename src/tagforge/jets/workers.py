"""Numbered pieces of work on this machine's cores or on a Dask cluster."""

import itertools
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent import futures
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from tagforge.errors import InputError, ToolError
from tagforge.system import process
from tagforge.system.extras import has_extra, require_extra

Result = TypeVar("Result")
# A number, and further arguments for the work.
Task = tuple[int, *tuple[Any, ...]]
_CONNECT_TIMEOUT_S = 10
# Results wait in memory until they are taken, so only this many for each worker are under way.
_QUEUED_PER_WORKER = 2


def run_all(
    work: Callable[..., Result], tasks: Iterable[Task], count: int, workers: int | None, scheduler: str | None
) -> Generator[tuple[int, Result]]:
    """Each task's number with its result, once, as they finish. Close it to stop the work."""
    if workers is not None and workers < 1:
        raise InputError(f"--workers {workers}: give 1 or more.")
    if workers is not None and scheduler:
        raise InputError("--workers has no effect with --scheduler, whose cluster has its own. Leave it out.")
    if scheduler:
        return _on_cluster(work, tasks, scheduler)
    workers = min(workers or (process.usable_cores() if has_extra("jets") else 1), count)
    return _in_processes(work, tasks, workers) if workers > 1 else ((task[0], work(*task)) for task in tasks)


def _as_finished(
    submit: Callable[..., Any], wait: Callable[..., Any], tasks: Iterable[Task], room: Callable[[], int]
) -> Iterator[tuple[int, Any]]:
    waiting = iter(tasks)
    running: dict[Any, int] = {}
    while True:
        for task in itertools.islice(waiting, max(room() - len(running), 0)):
            running[submit(*task)] = task[0]
        if not running:
            return
        for future in wait(list(running), return_when="FIRST_COMPLETED").done:
            yield running.pop(future), future.result()


def _follow_parent(parent: int, scratch: str) -> None:
    """A worker leaves Ctrl-C to the parent, and clears up and ends if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        process.end_running()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    tempfile.tempdir = scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _in_processes(
    work: Callable[..., Result], tasks: Iterable[Task], workers: int
) -> Generator[tuple[int, Result]]:
    require_extra("jets", "--workers")
    # Loky, unlike multiprocessing, needs no `__main__` guard in the caller's script.
    import loky

    scratch = tempfile.mkdtemp(prefix="tagforge-")
    pool = loky.ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(), scratch))
    try:
        yield from _as_finished(
            partial(pool.submit, work),
            futures.wait,
            tasks,
            lambda: _QUEUED_PER_WORKER * workers,
        )
    except loky.BrokenProcessPool:
        raise ToolError(
            "A worker process died, perhaps for lack of memory. "
            "Run the same command again to resume, with fewer --workers if it recurs."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)
        shutil.rmtree(scratch, ignore_errors=True)


def _on_cluster(
    work: Callable[..., Result], tasks: Iterable[Task], scheduler: str
) -> Generator[tuple[int, Result]]:
    require_extra("cluster", "--scheduler")
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {scheduler}: no Dask scheduler answers there ({error}). "
            "Give the address that the scheduler prints, such as tcp://HOST:8786."
        ) from None

    def room() -> int:
        return _QUEUED_PER_WORKER * max(sum(client.nthreads().values()), 1)

    with closing(client), client.as_current():
        try:
            yield from _as_finished(partial(client.submit, work, pure=False), distributed.wait, tasks, room)
        except (distributed.KilledWorker, futures.CancelledError, OSError) as error:
            raise ToolError(
                f"--scheduler {scheduler}: the cluster gave up on a shard ({type(error).__name__}). "
                "Check its logs and its workers' memory, then run the same command again to resume."
            ) from None
