"""Runs a pglc command in a copy of a process that has imported the compiler already.

Imports are a third of a small compile. Tests of what a new process does run the installed command instead.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        "pglc.cli.main",
        "pglc.cli.cc",
        "pglc.driver.compile",
        "pglc.driver.region_cache",
        "pglc.pipeline.analysis",
        "pglc.pipeline.emission",
        "pglc.report.wording",
        "pglc.backends.cpu.target",
        "pglc.backends.cpu.coarse.plan",
        "pglc.backends.cpu.recursion.plan",
        "pglc.passes.normalise.diagnosis",
        "pglc.passes.profiled",
        "pglc.passes.graph.lifting",
        "pglc.driver.linking.plan",
        "pglc.driver.linking.revisit",
        "pglc.cli.explain",
        "pglc.backends.gpu.target",
        "pglc.backends.gpu.host",
        "pglc.costmodels.mapper.model",
        "pytest",  # each copy imports the script that started the tests
        __name__,
    ]
)


def forked_pglc(arguments, environment, timeout_seconds):
    """As `subprocess.run` of the command, with its output captured as text."""
    words = ["pglc", *map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _SERVER.Process(target=_run, args=(words, dict(environment), streams))
        process.start()
        try:
            process.join(timeout_seconds)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(words, timeout_seconds)
        finally:
            process.kill()
        stdout, stderr = (each.read_text(errors="replace") for each in streams)
    return subprocess.CompletedProcess(words, process.exitcode, stdout, stderr)


def _run(words, environment, streams):
    from pglc.cli.main import main

    for descriptor, path in enumerate(streams, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, tempfile.tempdir = words, None
    main()
