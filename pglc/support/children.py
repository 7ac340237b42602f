"""Work in a copy of this process, which leaves nothing behind however it ends."""

import importlib
import os
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # or numpy starts threads, which spin for 0.1 s
_imported_by_children = Counter[str]()


class ChildFailure(Exception):
    """`number` is that of the signal that stopped the child, if one did."""

    def __init__(self, reason: str, number: int | None = None) -> None:
        super().__init__(reason)
        self.number = number


@contextmanager
def in_child(work: Callable[[], object], scratch: Path) -> Iterator[Callable[[], None]]:
    """Start `work`, with its temporary files in `scratch`. Yields a function that waits for it.

    If that is not called, the child is killed with all that it has started.
    """
    _import_for_children()
    child = os.fork()
    if not child:
        try:
            tempfile.tempdir = str(scratch)
            os.environ.update(_ONE_THREAD)
            inherited = set(sys.modules)
            work()
            own = (each for each in sys.modules if each.startswith("pglc.") and each not in inherited)
            (scratch / f"{os.getpid()}.modules").write_text(" ".join(own))
            os._exit(0)
        except Exception as error:
            import traceback

            text = f"{error!r:.300}\n{traceback.format_exc()}"
            (scratch / f"{os.getpid()}.failure").write_text(text, errors="replace")
        finally:
            os._exit(1)

    def wait() -> None:
        ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)  # its number stays its own until below
        assert ended
        if ended.si_code != os.CLD_EXITED:
            name = signal.strsignal(ended.si_status)
            raise ChildFailure(f"the pipeline was stopped by a signal ({name})", ended.si_status)
        if ended.si_status:
            log = scratch / f"{child}.failure"
            raise ChildFailure(log.read_text() if log.exists() else "the pipeline stopped early")
        _imported_by_children.update((scratch / f"{child}.modules").read_text().split())

    try:
        yield wait
    finally:
        _kill_with_descendants(child)
        os.waitpid(child, 0)


def _import_for_children() -> None:
    """What two children have had to import, the rest inherit."""
    names = [name for name, times in _imported_by_children.items() if times > 1 and name not in sys.modules]
    if names:
        environment = dict(os.environ)
        os.environ.update(_ONE_THREAD)
        for name in names:
            importlib.import_module(name)
        os.environ.clear()
        os.environ.update(environment)


def _kill_with_descendants(process: int) -> None:
    """A group of its own would be simpler, but would miss the signals that a terminal or a build sends."""
    if _signalled(process, signal.SIGSTOP, until="TtZX") in "Tt":
        for each in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
            if _status(int(each))[1] == process:
                _kill_with_descendants(int(each))
    _signalled(process, signal.SIGKILL, until="ZX")


def _signalled(process: int, number: int, until: str) -> str:
    with suppress(ProcessLookupError):
        os.kill(process, number)
    while (state := _status(process)[0]) not in until:
        time.sleep(0.001)
    return state


def _status(process: int) -> tuple[str, int]:
    """The letter for its state, and its parent."""
    try:
        state, parent, *_ = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return "X", 0
    return state.decode(), int(parent)
