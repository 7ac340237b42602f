"""Summarises a module as clang's front end gave it."""

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import replace

from pglc.ir.llvm import tally
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.linkage import is_hidden, linkage_of
from pglc.ir.llvm.metadata import loop_location
from pglc.ir.llvm.module import Function, Module
from pglc.ir.llvm.syntax import names_in
from pglc.ir.remarks import Location
from pglc.ir.summary import INDIRECT, FunctionSummary, LoopSummary, ModuleSummary, Work
from pglc.passes.program.waiting import LIBRARY, SELF_SUFFICIENT_DEPTH
from pglc.support.reachability import reachable


def summarise(llvm: str, taken: Container[Location] = ()) -> ModuleSummary:
    """`taken` are the loops that have regions already."""
    module = Module(llvm)
    variables = {name: linkage_of(each.flags) for name, each in module.variables.items()}
    declared = {name for name in module.declarations if not name.startswith("@llvm.")}
    visible = {*declared, *module.functions, *(name for name in variables if variables[name] != "local")}
    functions, loops = {}, list[tuple[Flow, Loop, list[str]]]()
    # Clang gives no label to the one block of a function that it makes up for its own use.
    for flow in (Flow(each) for each in module.functions.values() if each.blocks):
        function, name = flow.function, flow.function.name[1:]
        returns = [label for label in flow.order if tally.returns(function.blocks[label].lines[-1])]
        functions[name] = FunctionSummary(
            **vars(_work(flow, function.blocks, returns, flow.loops, visible)),
            linkage=linkage_of(function.signature.prefix),
            is_hidden=is_hidden(function.signature.prefix),
            is_movable=not tally.is_rooted(function.text) and '"' not in name,
            writes=tally.writes_elsewhere(function.text),
        )
        loops += ((flow, each, returns) for each in flow.all_loops)
    leading = _leading_to({name[1:] for name in declared} - LIBRARY, functions)
    shared = sorted(name[1:] for name, linkage in variables.items() if linkage == "shared")

    def is_served(flow: Flow, loop: Loop) -> bool:
        deep = (
            each for each in loop.nested() if _depth([each]) >= SELF_SUFFICIENT_DEPTH and each is not loop
        )
        return any(loop_location(module, flow, each) in taken for each in deep)

    outgoing = (
        replace(_loop(flow, loop, returns, visible), is_served=is_served(flow, loop))
        for flow, loop, returns in loops
        if flow.function.name[1:] in leading
    )
    return ModuleSummary(
        functions, [each for each in outgoing if not leading.isdisjoint(each.symbols)], shared
    )


def _loop(flow: Flow, loop: Loop, returns: Sequence[str], visible: set[str]) -> LoopSummary:
    work = _work(flow, loop.blocks, loop.latches, loop.children, visible)
    is_counted = _is_counted(flow, loop, set(reachable(returns, flow.predecessors.__getitem__)))
    return LoopSummary(**vars(work), function=flow.function.name[1:], is_counted=is_counted)


def _text(flow: Flow, labels: Iterable[str]) -> str:
    return "".join(f"\n{line}" for label in labels for line in flow.function.blocks[label].lines)


def _work(
    flow: Flow, labels: Collection[str], ends: Sequence[str], loops: Sequence[Loop], visible: set[str]
) -> Work:
    text, unavoidable = _text(flow, labels), {it for it in _unavoidable(flow, ends, loops) if it in labels}
    callees = (each for each in tally.callees(_text(flow, unavoidable)) if not each.startswith("@llvm."))
    return Work(
        tally.instructions(text),
        tally.float_operations(text),
        any(each.header in unavoidable and _compares(flow.function, each.header) for each in loops),
        sorted(name[1:] for name in visible.intersection(names_in(text, "@"))),
        sorted({name[1:] if name[0] == "@" else INDIRECT for name in callees}),
        _depth(loops),
    )


def _depth(loops: Sequence[Loop]) -> int:
    return max((1 + _depth(each.children) for each in loops), default=0)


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


def _is_counted(flow: Flow, loop: Loop, returning: Container[str]) -> bool:
    tests = {source for source, target in flow.exits(loop) if target in returning}
    test, *others = tests or {loop.header}
    if others or test not in (loop.header, *loop.latches) or not _compares(flow.function, test):
        return False
    function, text = flow.function, _text(flow, [test])
    labels = loop.blocks.intersection(_unavoidable(flow, loop.latches, ()))
    always = [each for label in labels for each in function.blocks[label].instructions]
    steps = {each.name for each in always if each.opcode in ("add", "sub", "getelementptr", "trunc")}
    stepped = {each.address.value for each in always if each.opcode == "store" and each.values[0] in steps}
    is_stepped = not stepped.isdisjoint(tally.addresses(text, "load"))
    return is_stepped or bool(tally.callees(text))  # an iterator's operators are calls


def _compares(function: Function, label: str) -> bool:
    """Whether a block tests two numbers or iterators, unlike a walk to the end of a string or list."""
    *others, branch = function.blocks[label].instructions
    test = next((each for each in others if branch.opcode == "br" and [each.name] == branch.values), None)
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
