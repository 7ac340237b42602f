"""Other spellings of a call that computes a floating-point value, and tags that follow one through clang."""

import re
from collections.abc import Iterable, Iterator, Mapping

from pglc.ir.llvm.editing import rewritten
from pglc.ir.llvm.instruction import CallSite, Instruction
from pglc.ir.llvm.module import Function, Module

FENCE = "@llvm.arithmetic.fence"
_TAG = re.compile(r"%pglc\.site(\d+)_")
_TAGGED_LINES = 1 << 24
_PROBE = re.compile(r'@llvm\.sideeffect\(\) .*\[ "pglc\.probe(\d+)"(\(.*\)) \]')


def tagged(module: Module, lines: Mapping[Instruction, str], tags: Mapping[Instruction, int]) -> str:
    """The module with other lines for some instructions. Those that have `tags` are also named for them.

    A name changes nothing that LLVM decides, and starts the name of each copy that LLVM makes.
    """
    return rewritten(module, lines, {each: f"pglc.site{tag}_" for each, tag in tags.items()})


def tag_of(instruction: Instruction) -> int | None:
    found = _TAG.match(instruction.name or "")
    return int(found[1]) if found else None


def tagged_functions(module: Module) -> list[Function]:
    return [each for each in module.functions.values() if _TAG.search(each.text)]


def with_attributes(module: Module, call: Instruction, *added: str, without: Iterable[str] = ()) -> str:
    attributes = sorted(module.attributes_of(call.call).difference(without).union(added))
    head, newline, labels = call.text.removesuffix(call.attachments).partition("\n")  # which an invoke has
    head = head.removesuffix(call.call.suffix).rstrip()
    return f"{head} {' '.join(attributes)}{newline}{labels}{call.attachments}"


def label(number: int) -> str:
    """An attribute that a call's copies keep, and that stops LLVM from merging it with another."""
    return f'"pglc-site"="{number}"'


def with_arguments(call: Instruction, values: Mapping[int, str]) -> Instruction:
    old = zip(call.call.texts, call.values, strict=True)
    new = (text.removesuffix(value) + values.get(at, value) for at, (text, value) in enumerate(old))
    return Instruction(call.text.replace(f"({', '.join(call.call.texts)})", f"({', '.join(new)})", 1))


def fused(product: Instruction) -> str:
    """A multiply-add that is rounded once, on any machine and in any constant."""
    return product.text.replace("@llvm.fmuladd.", "@llvm.fma.", 1)


def unfused(product: Instruction, number: int) -> str:
    (type, a), (_, b), (_, c) = product.call.args
    place, name = _place(product), f"%pglc.product{number}"
    return f"  {name} = fmul {type} {a}, {b}{place}\n  {product.name} = fadd {type} {name}, {c}{place}"


def fenced(product: Instruction, number: int) -> str:
    """A multiply-add whose first factor LLVM cannot see. Its cost models take the fence to be free."""
    (type, a), (_, b), (_, c) = product.call.args
    fence, name = product.callee.replace("@llvm.fmuladd", FENCE), f"%pglc.fence{number}"
    return (
        f"  {name} = call {type} {fence}({type} {a})\n"
        f"  {product.name} = call {type} {product.callee}({type} {name}, {type} {b}, {type} {c})"
        f" nomerge {label(number)}"
    )


def probed(call: Instruction, number: int) -> str:
    """A call after a probe, which shows its operands even once it is folded, and is free in cost models."""
    operands = ", ".join(map(str, call.operands))
    attributes = "nomerge memory(inaccessiblemem: readwrite)"
    return f'  call void @llvm.sideeffect() {attributes} [ "pglc.probe{number}"({operands}) ]\n{call.text}'


def probes(function: Function) -> Iterator[tuple[int, list[str]]]:
    """Each one's number, and the values that its call had."""
    for number, operands in dict.fromkeys(_PROBE.findall(function.text)):
        yield int(number), [each.value for each in CallSite.parse(f"@f{operands}").args]


def followed_by_mark(line: str, instruction: Instruction, name: str) -> str:
    """The mark has no use, so LLVM's first pass removes it."""
    return f"{line}\n  {name} = freeze i1 true{_place(instruction)}"


def _place(instruction: Instruction) -> str:
    return f", !dbg {node}" if (node := instruction.metadata("dbg")) else ""


def with_own_lines(module: Module, calls: Iterable[Instruction]) -> tuple[dict[Instruction, str], list[str]]:
    """Each call at a source line of its own, which a vector of it keeps, and the nodes that say so."""
    first, lines, nodes = module.next_node, {}, []
    for number, call in enumerate(calls):
        lines[call] = call.text.replace(_place(call), f", !dbg !{first + number}" * bool(_place(call)), 1)
        if node := module.metadata.get(call.metadata("dbg") or ""):
            line = f"line: {_TAGGED_LINES + number}"
            nodes.append(f"!{first + number} = " + re.sub(r"line: \d+", line, node))
    return lines, nodes


def inlined_position(module: Module, instruction: Instruction) -> tuple[str, ...]:
    """Its line and column, and those of the calls that it was inlined into. Empty if they are lost."""
    chain, node = [], module.metadata.get(instruction.metadata("dbg") or "", "")
    while found := re.match(r"!DILocation\((line: [1-9].*?), scope: !\d+(?:, inlinedAt: (!\d+))?", node):
        chain.append(found[1])
        node = module.metadata.get(found[2], "")
    return tuple(chain)
