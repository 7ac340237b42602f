"""The mapper's graph of an OpenCL kernel: one work-item's, inside a parallel loop for each dimension."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.gpu.kernel import evaluated
from pglc.costmodels.mapper.graph import RATES, GraphBuilder, Loop, kind_of, kind_of_call
from pglc.costmodels.mapper.tables import Tables
from pglc.driver.opencl.launch import launch_seconds, launch_sizes
from pglc.frontend.opencl.launchers import Analysed, DeviceCode
from pglc.frontend.opencl.workload import (
    GLOBAL_SIZES,
    GROUP_IDS,
    LIBRARY_INTRINSICS,
    LOCAL_IDS,
    LOCAL_SIZES,
    Access,
    Workload,
)
from pglc.ir.build import op, real
from pglc.ir.expr import Expr, Var
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.layout import number_types
from pglc.ir.operations import UNKNOWN_TRIPS, OpClass
from pglc.ir.poly import Poly
from pglc.ir.types import F64, I64
from pglc.pipeline.options import Options
from pglc.support.reachability import reachable

_MOVES = {*OpClass.COPY.value, "getelementptr", "extractvalue"}
_MOVES |= {"extractelement", "insertelement", "shufflevector"}


def opencl_kernel(analysed: Analysed) -> GraphBuilder:
    def cycles_at(guess: Guess) -> float:
        items = prod(guess.likely[each] for each in GLOBAL_SIZES)
        return items * (int(evaluated(analysed.cycles, guess, RATES)) + 1)

    def seconds_at(guess: Guess) -> float:
        return sum(launch_seconds(analysed.workload, guess).values())

    kernel = GraphBuilder(cycles_at, seconds_at, 1, is_opencl=True)
    pieces = analysed.pieces
    kernel.in_lockstep = pieces.vectorise and (pieces.count > 1 or not analysed.workload.loops)
    _Reader(kernel, analysed.workload).read()
    return kernel


def with_crossovers(code: DeviceCode, kernels: Sequence[Analysed], options: Options) -> DeviceCode:
    tables, ready = Tables(options.mapper, options.strict), dict(code.kernels)
    for each in kernels:
        if own := ready.get(each.kernel.name):
            ready[each.kernel.name] = replace(own, crossovers=tables.of(partial(_at_scales, each)))
    return replace(code, kernels=ready)


def _at_scales(analysed: Analysed) -> tuple[GraphBuilder, Callable[[float], Guess]]:
    """Each side of the range, and each integer argument, is one size."""
    assumed = launch_sizes(analysed, {})[0]
    names = [*(each.name for each in GLOBAL_SIZES if assumed[each] > 1), *analysed.workload.sizes]

    def guess_at(scale: float) -> Guess:
        side = min(max(round(assumed[GLOBAL_SIZES[0]] * scale), 2), 1 << 30)
        return Guess(None, launch_sizes(analysed, dict.fromkeys(names, side))[0])

    return opencl_kernel(analysed), guess_at


class _Reader:
    def __init__(self, kernel: GraphBuilder, workload: Workload) -> None:
        self.kernel, self.workload, self.flow = kernel, workload, workload.flow
        self.function = workload.function
        self.accesses = {each.instruction: each for each in workload.accesses}
        self.indices: dict[int, Var] = {}
        self.controls: dict[int, int] = {}
        self.blocks: dict[int, set[str]] = {}
        self.nodes: dict[str, int] = {}
        self.loops = dict.fromkeys(self.flow.order, self._range())
        for loop in self.flow.all_loops:
            own, around = workload.loops[loop.header], self.loops[loop.header]
            shape = Loop(own.trips is not None, is_parallel=False)
            inside = self._loop(shape, own.index, own.trips or real(UNKNOWN_TRIPS), around)
            self.loops |= dict.fromkeys(loop.blocks, inside)
            self.blocks[inside[-1]] = loop.blocks

    def _loop(self, loop: Loop, index: Var, trips: Expr, around: tuple[int, ...]) -> tuple[int, ...]:
        number = self.kernel.add_loop(loop, trips)
        self.indices[number] = index
        self.controls[number] = self.kernel.add("loop", I64, (*around, number), False)
        self.kernel.connect(self.controls[number], [self.controls[each] for each in around[-1:]])
        return (*around, number)

    def _range(self) -> tuple[int, ...]:
        """A dimension gets a second loop, over its groups, only if some address tells the groups apart."""
        offsets = [each.offset for each in self.workload.accesses]
        asked = {int(it.values[0]) for it in self.function.instructions if it.callee == "@__pglc_id"}
        loops: tuple[int, ...] = ()
        for at in reversed(range(3)):
            item, group = LOCAL_IDS[at], GROUP_IDS[at]
            whole, local = (op("sitofp", each[at], type=F64) for each in (GLOBAL_SIZES, LOCAL_SIZES))
            slopes = ((each.slope(item), each.slope(group)) for each in offsets)
            if any(a is not None and b is not None and a * LOCAL_SIZES[at] != b for a, b in slopes):
                loops = self._loop(Loop(True, True), group, op("fdiv", whole, local), loops)
                loops = self._loop(Loop(True, True), item, local, loops)
            elif not at or asked & {at, at + 3}:
                loops = self._loop(Loop(True, True), item, whole, loops)
        return loops

    def read(self) -> None:
        """Counters, addresses and the tests of counted loops get no nodes, as in a region."""
        every = self.flow.instructions_of()
        needed = set(reachable(filter(self._is_effect, every), self._operands))
        for it in (each for each in every if each in needed):
            self._add(it)
        for it in (each for each in every if each in needed and each.opcode == "phi" and each.name):
            if len(it.incoming) > 1:
                self.kernel.connect(self.nodes[it.name or ""], self._sources(it))

    def _is_effect(self, it: Instruction) -> bool:
        if it.opcode in ("br", "switch"):
            return len(it.block.successors) > 1 and self._reads_data(it)
        return it.callee == "@__pglc_barrier" or (it in self.accesses and it.opcode != "load")

    def _reads_data(self, it: Instruction) -> bool:
        defined = self.function.definitions.get
        sources = reachable([it], lambda user: filter(None, map(defined, user.mentions)))
        return any(each.opcode == "load" for each in sources)

    def _operands(self, it: Instruction) -> list[Instruction]:
        names = it.mentions
        if access := self.accesses.get(it):
            irregular = sorted(each.name for each in access.offset.expr().variables if each.name[0] == "%")
            names = it.values[: it.opcode == "store"] + irregular
        return [each for name in names if (each := self.function.definitions.get(name))]

    def _sources(self, it: Instruction) -> list[int | None]:
        return [self.nodes.get(each.name or "") for each in self._operands(it)]

    def _kind(self, it: Instruction) -> str | None:
        """None for what only passes a value on."""
        if it in self.accesses:
            return "load" if it.opcode == "load" else "store"
        if it.opcode == "phi":
            return "variable" if len(it.incoming) > 1 else None
        if it.opcode in ("br", "switch"):
            return "branch"
        if it.opcode != "call":
            is_free = it.opcode in _MOVES or it.opcode == "alloca"
            return None if is_free else kind_of(it.opcode, all(each[0] != "%" for each in it.values[-1:]))
        name = it.call.callee[1:]
        if name.startswith("llvm.") and not it.callee.startswith(LIBRARY_INTRINSICS):
            return kind_of(name.split(".")[1], False)
        own = {"__pglc_id": None, "__pglc_barrier": "barrier"}
        return own.get(name, kind_of_call(name.removeprefix("llvm.").partition(".")[0]))

    def _add(self, it: Instruction) -> None:
        sources = self._sources(it)
        if (kind := self._kind(it)) is None:
            if known := [each for each in sources if each is not None]:
                self.nodes[it.name or ""] = max(known)
            return
        loops, access = self.loops[it.block.label], self.accesses.get(it)
        types = number_types(it.type if kind in ("convert", "select") else it.text)
        node = self.kernel.add(kind, types[0] if types else I64, loops, self._is_conditional(it))
        self.nodes[it.name or ""] = node
        is_controlled = kind in ("store", "variable", "branch", "barrier")
        self.kernel.connect(
            node, [*sources * (kind != "variable"), *[self.controls[loops[-1]]] * is_controlled]
        )
        if access:
            self.kernel.place(node, access.base, [self._slope(access, each) for each in loops])

    def _is_conditional(self, it: Instruction) -> bool:
        """Whether it is on one side of a branch on data."""
        label = it.block.label
        while (above := self.flow.dominator[label]) != label:
            is_side = self.flow.predecessors[label] == [above] and self.loops[label] == self.loops[above]
            if is_side and self._is_effect(self.function.blocks[above].instructions[-1]):
                return True
            label = above
        return False

    def _slope(self, access: Access, loop: int) -> Poly | None:
        for name in access.offset.expr().variables:
            source = self.function.definitions.get(name.name)
            is_inside = source and (loop not in self.blocks or source.block.label in self.blocks[loop])
            if source and is_inside and source.opcode != "alloca":
                return None
        return access.offset.slope(self.indices[loop])
