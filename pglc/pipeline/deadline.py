"""Limits on CPU time. The others count work, so that builds are reproducible; these catch what they miss."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pglc.ir.remarks import Obstacle, Refusal

LOOP_SECONDS = 30.0
FILE_SECONDS = 300.0


def _expire(*_: object) -> None:
    raise Refusal(Obstacle.BUDGET, f"its analysis passed the limit of {LOOP_SECONDS:g} CPU seconds")


@contextmanager
def loop_deadline(applies: bool = True) -> Iterator[None]:
    """Refuses the loop at hand when its time is up. Python handles signals only on the main thread."""
    if not applies or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGVTALRM, _expire)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, LOOP_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def start_file_deadline() -> None:
    """SIGPROF ends this process when its time is up, even inside a native library."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, FILE_SECONDS)
