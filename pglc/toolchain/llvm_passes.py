"""Runs LLVM's passes on a module's text, so that every constant comes out as the bundled clang's would."""

import re
import weakref
from functools import cache

import llvmlite.binding as llvm

from pglc.errors import PglcError
from pglc.frontend.callees import is_inexact
from pglc.ir.llvm.module import Module
from pglc.toolchain.clang import clang_command, run_tool

_HIDDEN = "@pglc.hidden."
_CONSTANT_CALL = re.compile(
    r"^  %\S+ = (?:tail )?call [^@\n]*?(\w+) (@[\w.]+)"
    r"\(((?:\w+ (?:[a-z]+ |nofpclass\([^)]*\) )*[-\d][\w.+-]*(?:, )?)+)\).*",
    re.MULTILINE,
)


def parsed(content: str | bytes, beside: llvm.ModuleRef | None = None) -> llvm.ModuleRef:
    """Text or bitcode, in a context of its own, since a shared one would rename the struct types."""
    context = beside._context if beside else llvm.create_context()
    module = (llvm.parse_assembly if isinstance(content, str) else llvm.parse_bitcode)(content, context)
    # In a garbage cycle, Python could otherwise free the context first, and the module twice.
    weakref.finalize(module, id, context)
    return module


def optimised_by_clang(text: str, *flags: str) -> str:
    common = ["-x", "ir", "-", "-S", "-emit-llvm", "-o", "-", "-w", "-fno-discard-value-names"]
    return run_tool(clang_command([*common, *flags]), text.encode()).decode()


def after_passes(passes: str, text: str) -> Module:
    """LLVM folds `cos(0.3)` with the C library that it runs on, and llvmlite's is not clang's.

    So the passes first run with such functions hidden, and clang evaluates the calls that become constant.
    """
    names = [name for name in Module(text).declarations if is_inexact(name)]
    if not names:
        return Module(run_passes(passes, text))
    mention = re.compile(rf"(?:{'|'.join(map(re.escape, names))})(?=\()")
    while True:
        hidden = mention.sub(lambda found: _HIDDEN + found[0][1:], text)
        simplified = run_passes(passes, hidden).replace(_HIDDEN, "@")
        text = _with_calls_folded(simplified, names)
        if text == simplified:
            return Module(run_passes("instruction_combine lcssa instruction_namer", text))


def _with_calls_folded(text: str, names: list[str]) -> str:
    calls = list(dict.fromkeys(call.groups() for call in _CONSTANT_CALL.finditer(text) if call[2] in names))
    if not calls:
        return text
    declarations = dict.fromkeys(
        f"declare {t} {name}({', '.join(each.split()[0] for each in args.split(', '))})"
        for t, name, args in calls
    )
    probes = (
        f"define {t} @p{at}() {{ %r = call {t} {name}({args}) ret {t} %r }}"
        for at, (t, name, args) in enumerate(calls)
    )
    folded = Module(optimised_by_clang("\n".join([*declarations, *probes])))
    values = {
        call: re.search(r"ret \w+ ([-\d]\S*)", folded.functions[f"@p{at}"].text)
        for at, call in enumerate(calls)
    }

    def replacement(call: re.Match[str]) -> str:
        value = values.get(call.groups())
        return f"{call[0].partition(' = ')[0]} = freeze {call[1]} {value[1]}" if value else call[0]

    return _CONSTANT_CALL.sub(replacement, text)


@cache
def _target_machine(triple: str) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    return llvm.Target.from_triple(triple or llvm.get_default_triple()).create_target_machine()


def run_passes(passes: str, text: str) -> str:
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
