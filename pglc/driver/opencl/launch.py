"""One launch of an OpenCL kernel, before it is made: its sizes, and its modelled time on an A100."""

from collections.abc import Mapping
from math import prod

from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.gpu.kernel import bounded_seconds, copy_seconds, evaluated, product, rates_of
from pglc.errors import PglcError
from pglc.frontend.opencl.launchers import Analysed
from pglc.frontend.opencl.workload import GLOBAL_SIZES, GROUP_IDS, LOCAL_IDS, LOCAL_SIZES, Workload
from pglc.ir.build import real
from pglc.ir.expr import Var
from pglc.ir.operations import total

_ASSUMED_ITEMS = 1 << 20
_ASSUMED_GROUPS = ((256, 1, 1), (16, 16, 1), (8, 8, 4))
_WRITTEN_COPIES = (1, 2.5)  # it is sent, and comes back through a staging area


def launch_seconds(workload: Workload, guess: Guess) -> dict[str, float]:
    """On the GPU: the kernel's, and the copies'."""
    items = prod(guess.likely[each] for each in GLOBAL_SIZES)
    buffers = _buffer_bytes(workload, guess, items)
    written = {each.base for each in workload.accesses if each.instruction.opcode != "load"}
    copies = [
        real(size * n) for own, size in buffers.items() for n in _WRITTEN_COPIES[: 1 + (own in written)]
    ]
    every, doubles, cached = (
        product(e, items) for e in (workload.operations, workload.doubles, workload.bytes)
    )
    formulas = {
        "kernels": bounded_seconds(every, doubles, cached, total(map(real, buffers.values())), real(items)),
        "copies": copy_seconds(copies),
    }
    return {part: evaluated(each, guess, rates_of()) for part, each in formulas.items()}


def launch_sizes(analysed: Analysed, values: Mapping[str, int]) -> tuple[dict[Var, int], tuple[str, ...]]:
    """Without a global size, each dimension that the kernel uses is as long as the largest argument given."""
    workload = analysed.workload
    names = {each.name: each for each in (*GLOBAL_SIZES, *LOCAL_SIZES)}
    names |= {"global": GLOBAL_SIZES[0], "local": LOCAL_SIZES[0], **workload.sizes}
    if unknown := sorted(values.keys() - names.keys() - {each.name for each in analysed.kernel.arguments}):
        raise PglcError(
            f"{analysed.kernel.name}() has nothing called {unknown[0]}; it has {', '.join(names)}"
        )
    given = {names[name]: value for name, value in values.items() if name in names}
    if any(not 0 < given.get(each, 1) < 1 << 38 for each in (*GLOBAL_SIZES, *LOCAL_SIZES)):
        raise PglcError("a global or local size must be at least 1, and under 2^38")
    used = frozenset[Var]().union(*(each.offset.expr().variables for each in workload.accesses))
    dimensions = max((at + 1 for at in range(3) if used & {LOCAL_IDS[at], GROUP_IDS[at]}), default=1)
    side = 1 if given.keys() & set(GLOBAL_SIZES) else max(given.values(), default=0)
    side = side if side > 0 else round(_ASSUMED_ITEMS ** (1 / dimensions))
    sizes = {each: side if at < dimensions else 1 for at, each in enumerate(GLOBAL_SIZES)} | given
    group = analysed.kernel.required_size or _ASSUMED_GROUPS[dimensions - 1]
    for whole, own, size in zip(GLOBAL_SIZES, LOCAL_SIZES, group, strict=True):
        sizes.setdefault(own, min(size, sizes[whole]))
    shapes = (" x ".join(str(sizes[e]) for e in each[:dimensions]) for each in (GLOBAL_SIZES, LOCAL_SIZES))
    notes = ["{} work-items in groups of {}; set global0, local0 and so on to change that".format(*shapes)]
    needed = frozenset[Var]().union(*(each.trips.variables for each in workload.loops.values() if each.trips))
    notes += [
        f"{name} is not set, and is taken as 20"
        for name, e in workload.sizes.items()
        if e in needed - {*given}
    ]
    if not all(each.trips for each in workload.loops.values()):
        notes.append("a loop whose count is not known is taken to run 20 times")
    return sizes, tuple(notes)


def _buffer_bytes(workload: Workload, guess: Guess, items: int) -> dict[str, float]:
    """Twice the offset of the middle access, or where data decide that, an element for each work-item."""
    sizes: dict[str, float] = {}
    for each in workload.accesses:
        if each.base:
            middle = workload.middle(each.offset.expr())
            size = (
                2 * abs(evaluated(middle, guess, rates_of())) + each.bytes if middle else items * each.bytes
            )
            sizes[each.base] = max(sizes.get(each.base, 0), size)
    return sizes
