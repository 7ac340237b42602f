"""Gives a nest of the host a version for the sizes that it is likely to have.

for (...) for (k = 0; k < n; k++) ...   ->   if (n == 3) { the nest with k < 3 } else { the same nest }

LLVM then unrolls and packs the first copy's loops. A wrong guess costs one comparison. Left to itself, LLVM
would learn `n` too late to unroll, and would use masked stores, which the next loads have to wait for.
"""

from collections.abc import Mapping
from functools import reduce

from pglc.frontend.small_sizes import key_of, limit_of, size_before
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.editing import (
    renamed,
    with_loop_node,
    with_predecessors,
    with_value,
    without_vectorising,
)
from pglc.ir.llvm.excerpt import with_address
from pglc.ir.llvm.module import Module, function_text
from pglc.ir.llvm.writer import Writer
from pglc.passes.peeling import Header, copy_loop
from pglc.toolchain.llvm_passes import run_passes

_UNWRAPPED = range(128)  # which mean the same in every type of counter


def with_size_versions(llvm: str, nests: Mapping[Header, Mapping[str, int]]) -> str:
    """Each nest comes with the likely bounds of its loops, by their headers."""
    # A value then leaves a loop only through a phi, which is all that a second copy has to join.
    llvm = run_passes("loop_simplify lcssa instruction_namer", llvm)
    for number, ((name, header), sizes) in enumerate(nests.items()):
        module = Module(llvm)
        function = module.functions[name]
        flow, blocks = Flow(function), {label: list(each.lines) for label, each in function.blocks.items()}
        writer = Writer(f"pglc.size{number}", blocks)
        node = f"!{1 + max((int(each[1:]) for each in module.metadata), default=0)}"
        if (nest := flow.innermost.get(header)) and nest.header == header:
            _add_version(writer, flow, nest, sizes, node)
        llvm = module.edited({function: function_text(function, blocks)})
        llvm = without_vectorising(f"{llvm}\n{node} = distinct !{{{node}}}\n", [node])
    return llvm


def _add_version(writer: Writer, flow: Flow, nest: Loop, sizes: Mapping[str, int], scalar: str) -> None:
    """`scalar` is the node of a loop that LLVM must not vectorise."""
    before, gate, blocks = flow.dominator[nest.header], writer.fresh(), writer.blocks
    limits = ((limit_of(flow.function, it), sizes[it.header]) for it in nest.nested() if it.header in sizes)
    found = ((it.bound, size_before(flow, nest, it.bound), guess) for it, guess in limits if it)
    if not (tested := {key_of(flow, nest, bound): (size, guess) for bound, size, guess in found if size}):
        return
    blocks[before][-1] = renamed(blocks[before][-1], {nest.header: gate})
    blocks[nest.header] = with_predecessors(blocks[nest.header], {before: gate})
    names = copy_loop(blocks, flow, nest, writer.prefix)
    for limit in filter(None, (limit_of(flow.function, each) for each in nest.nested())):
        size_and_guess, test = tested.get(key_of(flow, nest, limit.bound)), limit.test
        if size_and_guess and (end := size_and_guess[1] + limit.offset) in _UNWRAPPED:
            at = test.block.line_number(test)
            blocks[names[test.block.label]][at] = renamed(
                with_value(test.text, limit.end.value, str(end)), names
            )
    # Once the loops inside it are unrolled, an outer loop would be vectorised with gathers and scatters.
    for latch in (names[it] for each in nest.nested() if each.children for it in each.latches):
        blocks[latch][-1] = with_loop_node(blocks[latch][-1], scalar)
    writer.start(gate)
    tests = []
    for size, guess in tested.values():
        type, value = size.value
        if size.load:
            address = size.load.address.value
            if (step := flow.function.definitions.get(address)) and step.block.label in nest.blocks:
                address = writer.op(step.text.partition(" = ")[2])
            value = writer.op(with_address(size.load, address).text.partition(" = ")[2])
        else:
            value = writer.freeze(size.value)
        tests.append(writer.compare("eq", value, guess, type))
    is_likely = reduce(lambda a, b: writer.binary("and", a, b, "i1"), tests)
    writer.branch(is_likely, names[nest.header], nest.header)
