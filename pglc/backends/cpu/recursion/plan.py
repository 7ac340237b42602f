"""From a recursive function to a region that runs its calls as tasks.

Only the calls from outside it are redirected, so the function itself is as the plain build has it:

    enter(arguments) { return large enough && pglc_enter(...) == PGLC_DONE ? result : function(arguments); }
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pglc.backends import abi
from pglc.backends.cpu.coarse.abi import DECLARATIONS as COARSE_DECLARATIONS
from pglc.backends.cpu.coarse.writer import FAIL, CheckingWriter
from pglc.backends.cpu.recursion.clone import RECORD, RECURSION, RECURSION_WORDS
from pglc.backends.cpu.recursion.dividing import dividing, size_of
from pglc.backends.cpu.recursion.exploring import exploring
from pglc.backends.cpu.recursion.guessing import guessing
from pglc.backends.target import Redirection
from pglc.frontend.instructions import source_name
from pglc.frontend.outline import Use, copy_settings
from pglc.frontend.recursions import Recursion
from pglc.ir.decisions import Applied, Technique, decided
from pglc.ir.llvm.excerpt import own_prefix, transplanted
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.metadata import first_line
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.stand_ins import HAS_PLAIN_HEAP
from pglc.ir.llvm.syntax import string_constant
from pglc.ir.llvm.writer import SHARED, Manner, array_type, function_header, global_variable, i32, i64, ptr
from pglc.ir.machine import Isa
from pglc.ir.remarks import Refusal
from pglc.passes.recursion.board import Board
from pglc.passes.recursion.calls import Calls
from pglc.passes.recursion.division import Division
from pglc.passes.recursion.search import MOST_TALLIES, Search

_CYCLES_PER_ELEMENT, _LEAST_CYCLES = 64, 1 << 18
_SEARCH_CYCLES = 1 << 20  # nothing shows how long one takes
_SERIAL_SPEEDUP = 0.9
_SETTLED = 8  # the field of a pglc_region
_DECLARATIONS = {
    "@pglc_divide": "declare i32 @pglc_divide(ptr, ptr, ptr, ptr, i64) nounwind",
    "@pglc_fork": "declare i64 @pglc_fork(ptr, ptr, i64, i64) nounwind",
    "@pglc_join": "declare void @pglc_join(ptr, i64) nounwind",
    "@pglc_explore": "declare i32 @pglc_explore(ptr, ptr, ptr, ptr, ptr, i64) nounwind",
    "@pglc_defer": "declare ptr @pglc_defer(ptr, ptr, i64) nounwind",
    "@pglc_speculate": "declare i32 @pglc_speculate(ptr, ptr, ptr, ptr, ptr, i64, i64, i64, i32) nounwind",
    "@pglc_guess_call": "declare ptr @pglc_guess_call(ptr, ptr, i64) nounwind",
    "@pglc_guess_return": "declare void @pglc_guess_return(ptr, ptr, i64) nounwind",
    "@pglc_touch": "declare void @pglc_touch(ptr, i64, i64, i64, i32) nounwind cold",
    "@pglc_poll": "declare void @pglc_poll(ptr) nounwind cold",
    "@pglc_stop_guess": "declare void @pglc_stop_guess(ptr) nounwind cold noreturn",
    "@pglc_readable": "declare i32 @pglc_readable(ptr, i64) nounwind",
    HAS_PLAIN_HEAP: COARSE_DECLARATIONS[HAS_PLAIN_HEAP],
}


@dataclass(frozen=True)
class _Tasks:
    recursion: Recursion
    applied: Applied
    symbol: str
    source: Module
    copies: str
    entry: Sequence[str]

    @property
    def callee(self) -> str:
        return f"@{self.symbol}.enter"

    def definitions(self, first_node: int) -> Iterator[str]:
        yield from transplanted(self.copies, self.source, self.recursion.module, self.symbol, first_node)
        yield from (*self.entry, *_DECLARATIONS.values())

    def listing(self) -> str:
        return f"{self.copies}\n"


def as_tasks(recursion: Recursion, symbol: str) -> Redirection:
    host, function, module = recursion.module, recursion.function, recursion.flattened()
    calls, settings = Calls(module, module.functions[function.name], host), copy_settings(host, function)
    version = CheckingWriter()
    version.variable(array_type(RECURSION_WORDS), "zeroinitializer", 8, RECURSION.value)
    if Use.ALLOCATE in recursion.summary.uses:
        version.require(version.compare("ne", version.load("i32", HAS_PLAIN_HEAP), 0, "i32"))
    analysed = _analysed(calls, recursion.extents)
    if isinstance(analysed, Board):
        copies, ran = guessing(analysed, symbol, settings, version)
        how = Applied(
            (decided(Technique.SEARCH_TASKS),), ("each branch has read what the earlier ones left",)
        )
    elif isinstance(analysed, Search):
        copies, ran = exploring(analysed, symbol, settings, version)
        how = Applied((decided(Technique.SEARCH_TASKS),), ("no call reads a tally",) * bool(analysed.tallies))
    else:
        copies, ran = dividing(analysed, symbol, settings, version)
        how = Applied(
            (decided(Technique.DIVIDING_TASKS),), ("each call keeps to its own part of the arrays",)
        )
    version.ret(i32(ran))
    version.start(FAIL)
    version.ret(i32(0))
    copies.append(
        version.text(
            function_header("internal i32", f"@{symbol}.version", [RECORD, ptr("%pglc.call")], settings)
        )
    )
    flags = abi.FLOATS if recursion.summary.has_floats else abi.INTEGERS
    line, versions = first_line(host, function), {Isa.PLAIN: f"{symbol}.version"}
    fields = abi.region_fields(flags, f"{symbol}.name", line, f"{symbol}.cycles", _SERIAL_SPEEDUP, versions)
    entry = [
        string_constant(f"{symbol}.name", source_name(f"%{function.name[1:]}")),
        global_variable(symbol, "internal global", fields),
        _entry(recursion, analysed, symbol, settings),
        _cycles(analysed, symbol, settings),
    ]
    return _Tasks(recursion, how, symbol, module, "\n".join(copies), entry)


def _analysed(calls: Calls, extents: Mapping[int, int]) -> Search | Division:
    """Guessing costs the most, so it comes last."""
    with suppress(Refusal):
        if not (search := Search(calls)).needs_guesses:
            return search
    try:
        return Division(calls)
    except Refusal as refusal:
        try:
            return Board(calls, extents)
        except Refusal as second:
            raise (second if len(calls.calls) < 2 else refusal) from None


def _whole_cycles(writer: CheckingWriter, analysed: Search | Division, arguments: Sequence[Operand]) -> str:
    if isinstance(analysed, Search):
        return str(_SEARCH_CYCLES)
    return writer.binary("mul", size_of(writer, analysed, arguments), _CYCLES_PER_ELEMENT)


def _cycles(analysed: Search | Division, symbol: str, settings: str) -> str:
    writer, given = CheckingWriter(), analysed.calls.function.signature.args
    arguments = [
        Operand(each.type, writer.load(each.type, RECORD.value, 8 * at)) for at, each in enumerate(given)
    ]
    writer.ret(
        Operand("double", writer.cast("sitofp", i64(_whole_cycles(writer, analysed, arguments)), "double"))
    )
    return writer.text(function_header("internal double", f"@{symbol}.cycles", [RECORD], settings))


def _entry(recursion: Recursion, analysed: Search | Division, symbol: str, settings: str) -> str:
    function, writer, region = recursion.function, CheckingWriter(), ptr(f"@{symbol}")
    prefix, arguments, result = own_prefix(function), function.signature.args, function.signature.prefix[-1]
    frame = ptr(writer.variable(array_type(len(arguments) + 1 + MOST_TALLIES), "zeroinitializer"))
    call, outcome = ptr(writer.variable(array_type(abi.CALL_SLOTS))), writer.variable("i32", abi.RUN_ORIGINAL)
    settled = writer.load(
        "i64", writer.element(abi.REGION_TYPE, region.value, i32(0), i32(_SETTLED)), how=SHARED
    )
    least = writer.extreme("sgt", settled, str(_LEAST_CYCLES))
    is_small = writer.compare("slt", _whole_cycles(writer, analysed, arguments), least)
    always = writer.load("i32", "@pglc_enter_always", how=Manner(align=4, order="unordered"))
    with writer.unless(writer.binary("and", is_small, writer.compare("eq", always, 0, "i32"), "i1")):
        for at, each in enumerate(arguments):
            writer.store(*each, frame.value, 8 * at)
        writer.store("i32", writer.call("i32", "@pglc_enter", region, frame, call), outcome)
    answer = writer.load("i32", outcome)
    writer.branch(writer.compare("eq", answer, abi.DONE, "i32"), "pglc.done", "pglc.original")
    writer.start("pglc.done")
    writer.ret(
        None if result == "void" else Operand(result, writer.load(result, frame.value, 8 * len(arguments)))
    )
    writer.start("pglc.original")
    returned = writer.call(prefix, function.name, *function.signature.texts)
    with writer.unless(writer.compare("ne", answer, abi.RUN_ORIGINAL_TIMED, "i32")):
        writer.call("void", "@pglc_leave", region, call)
    writer.ret(Operand(result, returned) if returned else None)
    return writer.text(
        function_header(
            f"internal {prefix}", f"@{symbol}.enter", function.signature.texts, f"noinline {settings}"
        )
    )
