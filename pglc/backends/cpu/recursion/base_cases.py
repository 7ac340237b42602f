"""Splits a recursive function in two, so that a call which returns at once is no call at all.

    f(n) { if (n < 2) return 1; return f(n - 1) + f(n - 2); }
    ->  inline f(n) { return n < 2 ? 1 : rest(n); }   rest(n) { return f(n - 1) + f(n - 2); }

Most calls of a search are of that kind, and the checks of a copy make its calls dearer than the original's.
"""

from collections.abc import Iterable

from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.instruction import Instruction, Operand, targets
from pglc.ir.llvm.module import Module
from pglc.ir.llvm.writer import Writer, definition, function_header
from pglc.support.reachability import reachable

_MOST_INSTRUCTIONS = 1200  # that inlining adds


def with_base_cases_inlined(text: str, split: str) -> str:
    """Every way to a call of itself passes through the block `split`, which is in no loop."""
    (function,) = Module(f"\n{text}\n").functions.values()
    flow, signature = Flow(function), function.signature
    first = list(reachable([next(iter(flow.order))], lambda it: () if it == split else flow.successors(it)))
    rest = list(reachable([split], flow.successors))
    early = [each for label in first if label != split for each in function.blocks[label].instructions]
    late = [each for label in rest for each in function.blocks[label].instructions]
    phis = function.blocks[split].phis
    made = {each.name for each in late if each not in phis}
    used = (
        it
        for each in late
        if each not in phis
        for it in (_incoming(each, rest).values() if each.opcode == "phi" else each.operands)
    )
    passed = list(dict.fromkeys(each for each in used if each.value[0] == "%" and each.value not in made))
    calls = sum(each.callee == function.name for each in late)
    if (
        not any(each.opcode == "ret" for each in early)
        or any(each.opcode == "alloca" for each in early)
        or any(each in rest for each in flow.predecessors[split])
        or len(early) * calls > _MOST_INSTRUCTIONS
    ):
        return text

    def copied(labels: Iterable[str], sources: list[str]) -> Writer:
        writer = Writer("pglc.split")
        for label in labels:
            writer.start(label)
            for each in function.blocks[label].instructions:
                if each.opcode != "phi":
                    writer.lines.append(each.text)
                elif ways := _incoming(each, sources):
                    edges = (way for way in ways for to in targets(function.blocks[way].lines) if to == label)
                    writer.phi(each.type, *((ways[way].value, way) for way in edges), name=each.name)
        return writer

    head, tail = copied(first, [each for each in first if each != split]), copied(rest, rest)
    result, name = signature.prefix[-1], f"{function.name}.rest"
    head.start(split)
    del head.lines[len(phis) :]
    returned = head.call(result, name, *passed)
    head.ret(Operand(result, returned) if returned else None)
    prefix, settings = " ".join(signature.prefix), signature.suffix.removesuffix("{")
    return "".join(
        definition(function_header(prefix, own, parameters, f"{how} {settings}"), writer.blocks)
        for own, parameters, how, writer in (
            (function.name, signature.args, "alwaysinline", head),
            (name, passed, "noinline", tail),
        )
    ).rstrip()


def _incoming(phi: Instruction, sources: list[str]) -> dict[str, Operand]:
    return {label: value for label, value in phi.incoming.items() if label in sources}
