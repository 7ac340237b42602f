"""Runs the compiles that `compare` sends on standard input, with whichever pglc is on PYTHONPATH.

Each runs in a fork, so that none sees another's state. Importing costs as much as a small compile, so this
process imports whatever its last child did.
"""

import importlib
import json
import multiprocessing
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pglc.cli.main import main


def _compile(arguments: list[str], scratch: Path) -> None:
    with (scratch / "remarks").open("w") as remarks:
        os.dup2(remarks.fileno(), sys.stderr.fileno())
    sys.argv = ["pglc", *arguments, "-o", str(scratch / "ll")]
    try:
        main()
    finally:
        (scratch / "modules").write_text(" ".join(sys.modules))


if __name__ == "__main__":
    for stem, arguments in json.load(sys.stdin).items():
        with tempfile.TemporaryDirectory(dir=Path(stem).parent) as name:
            scratch = Path(name)
            child = multiprocessing.get_context("fork").Process(target=_compile, args=(arguments, scratch))
            child.start()
            child.join()
            (scratch / "remarks").replace(f"{stem}.remarks")
            if child.exitcode == 0:
                (scratch / "ll").replace(f"{stem}.ll")
                for module in (scratch / "modules").read_text().split():
                    with suppress(ImportError):  # some are made by others, and have no file
                        importlib.import_module(module)
