"""The `pglc` entry point: a named command, or else a compiler's command line."""

import gc
import importlib
import signal
import sys

from pglc.errors import PglcError
from pglc.support.files import make_rereadable

# Each is a module of this package with a click `command`, imported only when it is asked for.
COMMANDS = "check explain graph partition doctor calibrate opt plugin cost train dse rtl".split()


def main_cxx() -> None:
    """`pglc++`, which is to pglc as clang++ is to clang."""
    main("--driver-mode=g++")


def main(*mode: str) -> None:
    arguments = sys.argv[1:]
    gc.set_threshold(1_000_000, 100)  # expressions last as long as their region, so collections find little
    try:
        make_rereadable(arguments)
        if arguments and arguments[0] in COMMANDS:
            module = importlib.import_module(f"pglc.cli.{arguments[0]}")
            module.command(arguments[1:], prog_name=f"pglc {arguments[0]}")
        else:
            from pglc.cli.cc import run

            # Unwinding removes the intermediate files and stops the children.
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
            status = run(arguments, mode)
            gc.freeze()  # or Python would look through every object once more on its way out
            sys.exit(status)
    except PglcError as error:
        sys.exit(f"pglc: error: {error}")
    except OSError as error:
        sys.exit(f"pglc: error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
