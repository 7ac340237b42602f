"""Borrows the cores that a build leaves idle, from make's jobserver where there is one."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

_Result = TypeVar("_Result")
_JOBSERVER = re.compile(r"--jobserver-(?:auth|fds)=(?:fifo:(\S+)|(\d+),(\d+))?")


@contextmanager
def spare_cores(most: int) -> Iterator[int]:
    """How many this process may use besides its own. A jobserver that cannot be reached lends none."""
    most = min(most, len(os.sched_getaffinity(0)) - 1)
    servers = _JOBSERVER.findall(os.environ.get("MAKEFLAGS", ""))
    pipe = _opened(*servers[-1]) if servers and most > 0 else None
    if pipe is None:
        yield 0 if servers else max(most, 0)
        return
    tokens = b""
    try:
        with suppress(BlockingIOError):
            tokens = os.read(pipe, most)
        yield len(tokens)
    finally:
        os.write(pipe, tokens)
        os.close(pipe)


def _opened(path: str, *descriptors: str) -> int | None:
    """Anew, so that make's own reads still block. It may have closed descriptors that it still names."""
    paths = [path] if path else [f"/proc/self/fd/{each}" for each in descriptors]
    with suppress(OSError):
        first, *others = map(os.stat, paths)
        if stat.S_ISFIFO(first.st_mode) and all(os.path.samestat(first, each) for each in others):
            return os.open(paths[0], os.O_RDWR | os.O_NONBLOCK)
    return None


def side_by_side(tasks: Iterable[Callable[[], _Result]], count: int) -> list[_Result]:
    """The results of `count` tasks that wait for other programs. Each starts while the next is made."""
    with spare_cores(count - 1) as spare:
        if not spare:
            return [task() for task in tasks]
        pool = ThreadPoolExecutor(spare)
        try:
            started = [(task, pool.submit(task)) for task in tasks]
            own = {future: task() for task, future in reversed(started) if future.cancel()}
            return [own[future] if future in own else future.result() for _, future in started]
        finally:
            pool.shutdown(cancel_futures=True)
