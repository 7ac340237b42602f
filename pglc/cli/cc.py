"""`pglc [cc flags] FILE...`. Builds run this for every file, so it imports little: not even click."""

import os
import re
import shlex
import shutil
import tempfile
from itertools import takewhile
from pathlib import Path

from pglc.driver.build import build
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.toolchain import clang, link
from pglc.toolchain.runtime import runtime_libraries

HELP = """\
Usage: pglc [cc flags] FILE... [--target=hetero|cpu|gpu|cgra] [-o OUT]
       pglc++ [c++ flags] FILE...
       pglc COMPILER [its flags] FILE...
       pglc COMMAND ...

Compiles C or C++ as clang does, and gives its loops threaded, tiled and vectorised versions
with bit-identical results. Every clang flag works. No -O means -O3, and -O0 turns regions off.

Options:
  --target=hetero|cpu    Compile for CPU and GPU (the default), or the CPU alone. Or else a clang triple.
  --target=gpu           Also the GPU versions that look too slow, and loops divided between CPU and GPU.
  --emit=ptx|opencl      Write the GPU kernels to -o, or else to standard output, and stop.
  --emit=llvm|mlir       Write this form to -o, or else to standard output, and stop.
  --target=cgra          Run the loops that map on a simulated CGRA. --emit=cgra writes their mappings.
  --cgra FILE            Its architecture, or scalar, vector or large. --cgra-exact adds CP-SAT.
  --cgra-model=MODEL     Rank its unrolling and tiles too: analytic maps each, and token only the best.
  --print-passes         List the passes. --print-after=PASS prints each region after one of them.
  -Rpass=pglc            A remark for each optimised loop.
  -Rpass-missed=pglc     A remark for each loop left as it was.
  --mapper=FILE|none     Pick the first device with a mapper from `pglc train mapper`, or with none.
  --ranker=FILE|none     Pick schedules with a ranker from `pglc train ranker`, or with the formulas alone.
  --tune[=time|blocks]   Choose each region's schedule by timing the best few, or by the block model.
  --profile[="ARGS"]     Run the program once with these arguments, and use its execution graph.
  --profile-limit=S      Stop that run after S seconds, not 30.
  --profile-save=FILE    Keep its profile. --profile-use=FILE builds with that, and runs nothing.
  -fno-pglc              Compile with the bundled clang alone.
  -fno-pglc-graph        Do not fuse neighbouring loops, run them as tasks or join them on a GPU.
  -fno-pglc-cache        Neither read nor write the cache of compiled regions.
  --libs                 Print what another compiler needs to link pglc's objects.
  --help-clang           List clang's own flags.
  --version, --help

Commands, each with its own --help:
  check     Whether pglc helps a program, where its time goes, and what to change.
  explain   What pglc does with each loop, or why not.
  graph     A program's execution graph and its multifractal spectrum.
  partition Cut that graph into clusters, and simulate them on CPUs and GPUs.
  opt       Transform an LLVM module.
  plugin    Build the pass plugin for clang -fpass-plugin.
  doctor    Check the installation.
  calibrate Measure this machine's CPU and GPU.
  cost      Ask the cost models.
  dse       Explore hardware designs.
  train     Train the cost models.

A compiled program reads PGLC_THREADS=N, PGLC_DEVICE=original|cpu|cuda|opencl|cgra and PGLC_STATS=FILE.
"""


def run(arguments: list[str], mode: tuple[str, ...]) -> int:
    if compiler := _compiler_in(arguments):
        from pglc.driver.launcher import launch

        return launch(compiler, arguments[len(compiler) :])
    # The word after -Xlinker and its like is for another tool.
    own = [
        word for before, word in zip(["", *arguments], arguments, strict=False) if not before.startswith("-X")
    ]
    arguments = [*mode, *arguments]
    if "--help" in own or own == ["-h"]:
        print(HELP, end="")
    elif "--libs" in own:
        print(shlex.join(runtime_libraries(arguments)))
    elif "--version" in own:
        print(_version())
    elif "-print-sysroot" in own or "--print-sysroot" in own:  # gcc's, which builds also ask of clang
        print(_sysroot([word for word in arguments if not word.endswith("-print-sysroot")]))
    elif "-print-prog-name=ld" in own or "--print-prog-name=ld" in own:
        print(_linker([word for word in arguments if not word.endswith("-print-prog-name=ld")]))
    else:
        return build(parse(["--help" if word == "--help-clang" else word for word in arguments]))
    return 0


def _version() -> str:
    """Build systems take the first name and number for the compiler's, and must find clang's."""
    from importlib.metadata import version

    first, *rest = os.fsdecode(clang.run_tool(clang.clang_command(["--version"]))).splitlines()
    return "\n".join([f"{first} (pglc {version('pglc')})", *rest])


def _sysroot(arguments: list[str]) -> str:
    job = clang.compile_jobs([*parse(arguments).arguments, "-c", "-x", "c", os.devnull])[-1]
    return job.value("-isysroot") or ""


def _linker(arguments: list[str]) -> str:
    with tempfile.TemporaryDirectory(prefix="pglc-") as scratch:
        plan = clang.plan([*parse(arguments).arguments, "-lc"], Path(scratch))
    if plan.status or not plan.jobs:
        raise PglcError(plan.diagnostics.removeprefix("pglc: error: ").rstrip())
    return link.linker_program(plan.jobs[-1])


def _compiler_in(arguments: list[str]) -> list[str]:
    """The programs that a command line starts with, such as `ccache gcc` or `env LANG=C cc`."""
    if not arguments or not _is_program(arguments[0]):
        return []
    return list(takewhile(lambda word: _is_program(word) or re.match(r"\w+=", word), arguments))


def _is_program(word: str) -> bool:
    """Sources and libraries may be executable too, but they have extensions and are not sought in PATH."""
    if word.startswith(("-", "@")) or not shutil.which(word):
        return False
    if "/" not in word:
        return not Path(word).is_file()
    return not re.search(r"\.(?!(sh|py|pl|real)$)[a-zA-Z+]+[.\d]*$", Path(word).name)
