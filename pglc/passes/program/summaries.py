"""Summarises a module as clang's front end gave it."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pglc.ir.llvm import tally
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.linkage import is_hidden, linkage_of
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import names_in
from pglc.ir.summary import INDIRECT, FunctionSummary, LoopSummary, ModuleSummary, Work
from pglc.passes.program.waiting import LIBRARY


def summarise(llvm: str) -> ModuleSummary:
    module = Module(llvm)
    variables = {name: linkage_of(each.flags) for name, each in module.variables.items()}
    declared = {name for name in module.declarations if not name.startswith("@llvm.")}
    visible = {*declared, *module.functions, *(name for name in variables if variables[name] != "local")}
    functions, loops = {}, []
    # Clang gives no label to the one block of a function that it makes up for its own use.
    for flow in (Flow(each) for each in module.functions.values() if each.blocks):
        function, name = flow.function, flow.function.name[1:]
        ends = (label for label in flow.order if not flow.successors(label))
        returns = [label for label in ends if function.blocks[label].instructions[-1].opcode == "ret"]
        functions[name] = FunctionSummary(
            **vars(_work(flow, function.blocks, returns, flow.loops, visible)),
            linkage=linkage_of(function.signature.prefix),
            is_hidden=is_hidden(function.signature.prefix),
            is_movable=not tally.is_rooted(function.text) and '"' not in name,
        )
        for loop in flow.all_loops:
            work = _work(flow, loop.blocks, loop.latches, loop.children, visible)
            loops.append(LoopSummary(**vars(work), function=name, is_counted=_is_counted(flow, loop)))
    leading = _leading_to({name[1:] for name in declared} - LIBRARY, functions)
    shared = sorted(name[1:] for name, linkage in variables.items() if linkage == "shared")
    return ModuleSummary(functions, [each for each in loops if not leading.isdisjoint(each.symbols)], shared)


def _work(
    flow: Flow, labels: Collection[str], ends: Sequence[str], loops: Sequence[Loop], visible: set[str]
) -> Work:
    def text_of(labels: Iterable[str]) -> str:
        return "".join(f"\n{line}" for label in labels for line in flow.function.blocks[label].lines)

    text = text_of(labels)
    callees = tally.callees(text_of(each for each in _unavoidable(flow, ends, loops) if each in labels))
    return Work(
        tally.instructions(text),
        tally.has_float_arithmetic(text),
        bool(loops),
        sorted(name[1:] for name in visible.intersection(names_in(text, "@"))),
        sorted(
            {name[1:] if name[0] == "@" else INDIRECT for name in callees if not name.startswith("@llvm.")}
        ),
    )


def _unavoidable(flow: Flow, ends: Sequence[str], loops: Iterable[Loop]) -> Iterator[str]:
    """The blocks on every way to the `ends`, taking each of the `loops` on that way to run at least once."""
    label = ends[0] if ends else None
    found = set()
    while label is not None and label not in found:
        found.add(label)
        label = flow.dominator[label]
    found = {label for label in found if all(flow.dominates(label, each) for each in ends[1:])}
    yield from found
    for loop in loops:
        if loop.header in found:
            yield from loop.blocks.intersection(_unavoidable(flow, loop.latches, loop.children))


def _is_counted(flow: Flow, loop: Loop) -> bool:
    """Whether its test compares two numbers or iterators, unlike a walk to the end of a string or list."""
    tests = (a for a, _ in flow.exits(loop) if a == loop.header or a in loop.latches)
    return any(_compares(flow.function, label) for label in tests)


def _compares(function: Function, label: str) -> bool:
    branch = function.blocks[label].instructions[-1]
    test = function.definitions.get(branch.values[0]) if branch.opcode == "br" and branch.values else None
    if test is None or test.opcode != "icmp":
        return test is not None and test.opcode == "call"
    return test.predicate not in ("eq", "ne") or (test.predicate == "ne" and test.values[1][0] == "%")


def _leading_to(names: set[str], functions: dict[str, FunctionSummary]) -> set[str]:
    leading = set(names)
    while (
        more := {name for name, each in functions.items() if not leading.isdisjoint(each.symbols)} - leading
    ):
        leading |= more
    return leading
