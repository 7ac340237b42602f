"""Memory that lasts for one iteration of a loop."""

from collections.abc import Iterable, Set

from pglc.frontend.escapes import Escapes
from pglc.frontend.instructions import Translator
from pglc.ir.dataflow import inputs
from pglc.ir.expr import Var, nodes
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Block

# Clang marks no lifetime for these, and no variable can have their names.
_UNNAMED = ("%agg.tmp", "%.compoundliteral")


def unmarked_temporaries(flow: Flow, loop: Loop, escapes: Escapes) -> dict[Instruction, list[str]]:
    """Struct arguments and compound literals, by the instruction at which each starts to exist."""
    entry = next(iter(flow.function.blocks.values()))
    starts: dict[Instruction, list[str]] = {}
    for name in (
        each.name for each in entry.instructions if each.name and each.name.rstrip("0123456789") in _UNNAMED
    ):
        uses = _uses(flow, name)
        if (
            uses
            and not escapes.of_value(flow.function, name)
            and all(
                each.block.label in loop.blocks
                and each.opcode not in ("phi", "select")
                and not each.callee.startswith("@llvm.lifetime")
                and flow.dominates(uses[0].block.label, each.block.label)
                for each in uses
            )
        ):
            starts.setdefault(uses[0], []).append(name)
    return starts


def is_private(flow: Flow, blocks: Set[str], name: str) -> bool:
    """Whether a local array is only ever loaded and stored, and only in some blocks."""
    if not flow.function.defined_by(name, "alloca"):
        return False
    uses = _uses(flow, name)
    pointers = {name, *(each.name for each in uses if each.opcode == "getelementptr")}
    return all(
        each.opcode == "getelementptr"
        or each.callee.startswith("@llvm.lifetime")
        or (each.block.label in blocks and each.opcode == "load")
        or (each.block.label in blocks and each.opcode == "store" and each.values[0] not in pointers)
        for each in uses
    )


def _uses(flow: Flow, name: str) -> list[Instruction]:
    """Of a pointer, and of offsets from it."""
    names, instructions = {name}, flow.instructions_of()
    for each in instructions:
        if each.opcode == "getelementptr" and each.name and names.intersection(each.mentions):
            names.add(each.name)
    return [each for each in instructions if names.intersection(each.mentions)]


def check_temporaries(translator: Translator, body: Block, results: Iterable[Var]) -> None:
    """Memory that a region declares or allocates must end with it."""
    names = set(translator.locals.values())
    is_used_outside = bool(names) and any(
        each.block.label not in translator.blocks and not each.callee.startswith("@llvm.lifetime.end")
        for each in translator.function.instructions
        if names.intersection(each.mentions)
    )
    if inputs(body) & translator.locals.keys() or is_used_outside:
        raise Refusal(Obstacle.OPERATION, "a local array outlives the iteration that declares it")
    if translator.heap:
        kept = [*results, *(store.value for stmt in body for store in stmt.stores)]
        is_kept = any(each.type.kind == "ptr" for each in nodes(*kept))
        if is_kept or set(translator.heap.values()) != {True}:
            raise Refusal(Obstacle.CALL, "it allocates memory that may outlive the iteration")
