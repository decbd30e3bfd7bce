"""Threads that wait for programs."""

from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from threading import Thread

from tagforge.system import process
from tagforge.system.progress import progress


@contextmanager
def thread_pool(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that drops its queue on an error, and on an interrupt also ends the programs it is running."""
    pool = ThreadPoolExecutor(count)
    try:
        try:
            yield pool
        except Exception:
            pool.shutdown(cancel_futures=True)
            raise
        pool.shutdown()
    except KeyboardInterrupt:
        closing = Thread(target=pool.shutdown, kwargs={"cancel_futures": True})
        closing.start()
        while closing.is_alive():
            process.end_running()
            closing.join(0.05)
        raise


def wait_for(description: str, jobs: Collection[Future]) -> None:
    for job in progress(description, as_completed(jobs), len(jobs)):
        job.result()
