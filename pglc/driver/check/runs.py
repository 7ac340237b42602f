"""Runs builds of one program so that nothing but the build differs: not its name, its input or its files."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

STATUS, STDERR = "exit status", "standard error"


@dataclass(frozen=True)
class Run:
    """`outputs` are the streams, the exit status and the named files that exist. A `status` of None means
    that the run was stopped at its limit. It was ready to run, but had no CPU, for `queued_seconds`."""

    seconds: float
    cpu_seconds: float
    status: int | None
    outputs: Mapping[str, bytes]
    queued_seconds: float = 0


class Runner:
    """The `files` are put back as they were before each run. `stdin` is a descriptor, if there is input."""

    def __init__(
        self, name: str, arguments: Sequence[str], stdin: int | None, files: Sequence[Path], scratch: Path
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.command = [str(self.folder / name), *arguments]
        self.input = _Input(stdin)
        self.saved = {each: Path(tempfile.mkdtemp(dir=scratch), "saved") for each in files}
        for path in filter(Path.exists, files):
            shutil.copyfile(path, self.saved[path])
        self._contents: dict[bytes, bytes] = {}  # so that equal outputs are held once
        self._first: Run | None = None

    def run(self, program: Path, limit_seconds: float | None = None, **variables: str) -> Run:
        Path(self.command[0]).unlink(missing_ok=True)
        Path(self.command[0]).hardlink_to(program)
        self._restore_files()
        with (
            tempfile.TemporaryFile(dir=self.folder) as stdout,
            tempfile.TemporaryFile(dir=self.folder) as stderr,
            self.input.replayed() as stdin,
        ):
            cpu_before, started = _cpu_seconds(), time.perf_counter()
            process = subprocess.Popen(
                self.command,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env={**os.environ, **variables},
                start_new_session=True,
            )
            status, queued_seconds = _wait(process, limit_seconds)
            seconds, cpu_seconds = time.perf_counter() - started, _cpu_seconds() - cpu_before
            stdout.seek(0)
            stderr.seek(0)
            outputs = {
                STATUS: _ending(status).encode(),
                "standard output": stdout.read(),
                STDERR: stderr.read(),
            }
        outputs |= {f"file {path}": path.read_bytes() for path in self.saved if path.exists()}
        shared = {name: self._contents.setdefault(each, each) for name, each in outputs.items()}
        run = Run(seconds, cpu_seconds, status, shared, queued_seconds)
        self._first = self._first or run
        return run

    def leave_files(self) -> None:
        """As the first run left them, so that they end as if the program had run once."""
        self._restore_files()
        for path in self.saved:
            if self._first and (content := self._first.outputs.get(f"file {path}")) is not None:
                path.write_bytes(content)

    def _restore_files(self) -> None:
        for path, saved in self.saved.items():
            if saved.exists():
                shutil.copyfile(saved, path)
            else:
                path.unlink(missing_ok=True)


def _wait(process: subprocess.Popen[bytes], limit_seconds: float | None) -> tuple[int | None, float]:
    """Popen's own time limit polls, which would blur the time."""
    expired = threading.Event()

    def stop() -> None:
        expired.set()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its children too

    timer = threading.Timer(limit_seconds or threading.TIMEOUT_MAX, stop)
    timer.start()
    try:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        account = Path(f"/proc/{process.pid}/schedstat")  # which not every kernel keeps
        queued_ns = int(account.read_text().split()[1]) if account.exists() else 0
        status = process.wait()
        return None if expired.is_set() else status, queued_ns / 1e9
    finally:
        timer.cancel()
        stop()
        process.wait()


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _ending(status: int | None) -> str:
    if status is None:
        return "stopped, since it took far longer than the plain build"
    return f"killed ({signal.strsignal(-status)})" if status < 0 else str(status)


class _Input:
    """A file is rewound. A pipe is read only as far as a run wants, since it may never end, and replayed."""

    def __init__(self, descriptor: int | None) -> None:
        self.descriptor = descriptor
        is_file = descriptor is not None and stat.S_ISREG(os.fstat(descriptor).st_mode)
        self.start = os.lseek(descriptor or 0, 0, os.SEEK_CUR) if is_file else None
        self.chunks: list[bytes] = []
        self.reading = threading.Lock()

    @contextmanager
    def replayed(self) -> Iterator[int]:
        if self.descriptor is None:
            yield subprocess.DEVNULL
        elif self.start is not None:
            os.lseek(self.descriptor, self.start, os.SEEK_SET)
            yield self.descriptor
        else:
            theirs, ours = os.pipe()
            threading.Thread(target=self._feed, args=(self.descriptor, ours), daemon=True).start()
            try:
                yield theirs
            finally:
                os.close(theirs)

    def _feed(self, source: int, destination: int) -> None:
        with suppress(OSError), os.fdopen(destination, "wb") as pipe:
            for number in count():
                if number == len(self.chunks):
                    with self.reading:
                        if number == len(self.chunks):
                            self.chunks.append(os.read(source, 1 << 16))
                if not pipe.write(self.chunks[number]):
                    return
                pipe.flush()
