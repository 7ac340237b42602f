"""Gives a nest of the host a version for the sizes that it is likely to have.

for (...) for (k = 0; k < n; k++) ...   ->   if (n == 3) { the same nest } else { the same nest }

LLVM then knows `n` in the first copy, and unrolls or packs its loops. A wrong guess costs one comparison.
"""

from collections.abc import Mapping
from functools import reduce

from pglc.frontend.small_sizes import limit_of, size_before
from pglc.ir.llvm.cfg import Flow, Loop
from pglc.ir.llvm.editing import renamed, with_predecessors
from pglc.ir.llvm.excerpt import with_address
from pglc.ir.llvm.module import Module, function_text
from pglc.ir.llvm.writer import Writer
from pglc.passes.peeling import Header, copy_loop
from pglc.toolchain.llvm_passes import run_passes


def with_size_versions(llvm: str, nests: Mapping[Header, Mapping[str, int]]) -> str:
    """Each nest comes with the likely bounds of its loops, by their headers."""
    # A value then leaves a loop only through a phi, which is all that a second copy has to join.
    llvm = run_passes("loop_simplify lcssa instruction_namer", llvm)
    for number, ((name, header), sizes) in enumerate(nests.items()):
        module = Module(llvm)
        function = module.functions[name]
        flow, blocks = Flow(function), {label: list(each.lines) for label, each in function.blocks.items()}
        writer = Writer(f"pglc.size{number}", blocks)
        if (nest := flow.innermost.get(header)) and nest.header == header:
            _add_version(writer, flow, nest, sizes)
        llvm = module.edited({function: function_text(function, blocks)})
    return llvm


def _add_version(writer: Writer, flow: Flow, nest: Loop, sizes: Mapping[str, int]) -> None:
    before, gate, blocks = flow.dominator[nest.header], writer.fresh(), writer.blocks
    limits = ((limit_of(flow.function, it), sizes[it.header]) for it in nest.nested() if it.header in sizes)
    found = ((size_before(flow, nest, limit.bound), guess) for limit, guess in limits if limit)
    if not (tested := {size.key: (size, guess) for size, guess in found if size}):
        return
    blocks[before][-1] = renamed(blocks[before][-1], {nest.header: gate})
    blocks[nest.header] = with_predecessors(blocks[nest.header], {before: gate})
    names = copy_loop(blocks, flow, nest, writer.prefix)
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
