"""Work that is shared between local processes, or between the workers of a Dask cluster."""

import gc
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any

from pglc.errors import PglcError
from pglc.support.extras import needs_extra

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60

# A Dask worker runs tasks on threads. A task that fills its process's caches must hold this.
WORKER_LOCK = threading.Lock()

Map = Callable[..., Iterator[Any]]


def cpu_count() -> int:
    return len(os.sched_getaffinity(0))


@contextmanager
def process_pool(jobs: int, scheduler: str | None = None, *, forks: bool = False) -> Iterator[Map]:
    """Yields a `map` that runs on the cluster at `scheduler`, or else on so many processes.

    Where it `forks`, workers start with all that this process has loaded. That is unsafe after torch has run.
    """
    if scheduler:
        yield from _on_dask(scheduler)
    elif jobs <= 1:
        yield map
    else:
        context = multiprocessing.get_context("fork" if forks else "spawn")
        pool = futures.ProcessPoolExecutor(jobs, context, _start_worker, (forks,))
        try:
            yield pool.map
        except futures.BrokenExecutor as error:
            raise PglcError("a worker process died; the same command resumes from what was stored") from error
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker(is_forked: bool) -> None:
    def end_with_parent() -> None:  # or it would wait for ever after the command was killed
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    if is_forked:
        gc.disable()  # which would copy every page that it shares with its parent


def _on_dask(address: str) -> Iterator[Map]:
    """The scheduler gives a dead worker's tasks to the others."""
    with needs_extra("explore"):
        import distributed

    try:
        with distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
            yield client.get_executor(pure=False).map
    except (OSError, ValueError, futures.CancelledError, distributed.KilledWorker) as error:
        raise PglcError(f"the Dask cluster at {address} failed: {error}") from error
