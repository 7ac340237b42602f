"""Runs LLVM's passes on a module's text. This is the one place that knows the order of clang's own."""

import subprocess
import tempfile
import time
import weakref
from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

from pglc.errors import PglcError
from pglc.ir.llvm.scans import triple_of
from pglc.toolchain.clang import HOST_TRIPLE, clang_command, run_tool, zig

_IR_TO_IR = ("-x", "ir", "-", "-S", "-emit-llvm", "-o", "-", "-w", "-fno-discard-value-names")
# Clang propagates constants between functions once. A module that is past that must not have it again.
RESUMED = ("-mllvm", "-opt-disable=ipsccp")
_NO_VECTORS = ("-vectorize-loops=false", "-interleave-loops=false", "-vectorize-slp=false")
SCALAR = ("-fno-vectorize", "-fno-slp-vectorize")


class Stage(Enum):
    """A point in clang's pipeline, by the pass that comes next. Each runs once, on the whole module."""

    BEFORE_INLINING = "always-inline"
    BEFORE_VECTORISING = "rpo-function-attrs"


def parsed(content: str | bytes, beside: llvm.ModuleRef | None = None) -> llvm.ModuleRef:
    """Text or bitcode, in a context of its own, since a shared one would rename the struct types."""
    context = beside._context if beside else llvm.create_context()
    module = (llvm.parse_assembly if isinstance(content, str) else llvm.parse_bitcode)(content, context)
    # In a garbage cycle, Python could otherwise free the context first, and the module twice.
    weakref.finalize(module, id, context)
    return module


def _optimiser(text: str, *flags: str) -> list[str]:
    """Clang would give the module its own default triple."""
    return clang_command([*_IR_TO_IR, f"--target={triple_of(text) or HOST_TRIPLE}", *flags])


def optimised_by_clang(text: str, *flags: str) -> str:
    return run_tool(_optimiser(text, *flags), text.encode()).decode()


def optimised_together(
    modules: Iterable[tuple[str, Sequence[str]]], roots: Iterable[str], level: str
) -> list[str]:
    """What link-time optimisation makes of modules with their compiles' flags, but without vectorising.

    Other code uses the `roots`, and `level` is the link's.
    """
    with tempfile.TemporaryDirectory(prefix="pglc-") as folder:
        objects: list[str] = []
        for text, flags in modules:
            objects.append(f"{folder}/{len(objects)}.o")
            target = f"--target={triple_of(text) or HOST_TRIPLE}"
            run_tool(
                clang_command(["-x", "ir", "-", "-c", "-w", target, *flags, "-o", objects[-1]]), text.encode()
            )
        options = [f"--lto-O{level}", "--lto-CGO0", "--save-temps=opt", "--noinhibit-exec", "-pie", "-w"]
        options += [*(f"--mllvm={each}" for each in _NO_VECTORS), *(f"--undefined={each}" for each in roots)]
        run_tool([str(zig()), "ld.lld", *options, *objects, "-o", f"{folder}/program"])
        found = sorted(Path(folder).glob("*.opt.bc"))
        return [run_passes("instruction_namer", each.read_bytes()) for each in found]


def partly_cleaned(text: str, functions: int) -> str:
    """Clang's first passes, cut short before they reach every function. Stored models fix the count."""
    return optimised_by_clang(text, "-mllvm", f"-opt-bisect-limit={5 + 4 * functions}")


def at_stage(stage: Stage, text: str, flags: Sequence[str]) -> str:
    """The module as clang has it there. Clang has no flag to stop by a pass's name, so it is stopped."""
    with tempfile.TemporaryDirectory(prefix="pglc-") as folder:
        source, log = Path(folder, "source"), Path(folder, "log")
        source.write_text(text, encoding="utf-8")
        command = _optimiser(text, *flags, *_dumping(stage, folder, "before", "after"))
        with (
            source.open() as stdin,
            log.open("w") as stderr,
            subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=stderr) as clang,
        ):
            while clang.poll() is None and not any(Path(folder).glob("*-after.ll")):
                time.sleep(0.002)
            clang.kill()
        if not any(Path(folder).glob("*-after.ll")):
            raise PglcError(f"clang did not reach its pass {stage.value}:\n{log.read_text()}")
        return _dumped(folder)


def at_stage_and_end(stage: Stage, text: str, flags: Sequence[str]) -> tuple[str, str]:
    with tempfile.TemporaryDirectory(prefix="pglc-") as folder:
        end = optimised_by_clang(text, *flags, *_dumping(stage, folder, "before"))
        return _dumped(folder), end


def _dumping(stage: Stage, folder: str, *moments: str) -> list[str]:
    options = [f"-ir-dump-directory={folder}", *(f"-print-{each}={stage.value}" for each in moments)]
    return [word for option in options for word in ("-mllvm", option)]


def _dumped(folder: str) -> str:
    (dump,) = Path(folder).glob("*-before.ll")
    return dump.read_text(encoding="utf-8")


@cache
def _target_machine(triple: str) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    return llvm.Target.from_triple(triple or llvm.get_default_triple()).create_target_machine()


def run_passes(passes: str, text: str | bytes) -> str:
    try:
        module = parsed(text)
        module.verify()
    except RuntimeError as error:
        raise PglcError(f"not valid LLVM IR: {error}") from None
    manager = llvm.create_new_module_pass_manager()
    for name in passes.split():
        getattr(manager, f"add_{name}_pass")()
    tuning = llvm.create_pipeline_tuning_options(3)
    manager.run(module, llvm.create_pass_builder(_target_machine(module.triple), tuning))
    return str(module)
