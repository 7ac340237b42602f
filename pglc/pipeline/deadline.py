"""Limits on the analysis. They count work, so that a build's bytes depend on no machine and no load."""

import signal
from contextlib import AbstractContextManager
from math import inf

from pglc.ir import work

# The pipeline takes about 10,000 steps a second, and isl's own work has a budget of its own.
LOOP_STEPS = 300_000
FILE_STEPS = 2_000_000
FILE_SECONDS = 1800.0  # only for a hang, which is reported as an internal error


def loop_deadline(applies: bool = True) -> AbstractContextManager[None]:
    """Refuses the loop at hand once it, or its file, has had its share."""
    return work.limited(min(LOOP_STEPS, FILE_STEPS - work.steps()) if applies else inf)


def start_file_deadline() -> None:
    """SIGPROF ends this process when its time is up, even inside a native library."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, FILE_SECONDS)
