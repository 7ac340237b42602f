"""Makes kernels and their launches: for a mapped nest, and for statements that one thread must run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pglc.backends.gpu.planning.arithmetic import with_host_arithmetic
from pglc.backends.gpu.planning.histograms import with_group_bins
from pglc.backends.gpu.planning.mapping import Axis, Mapping, located, points
from pglc.backends.gpu.planning.memory import Memory
from pglc.ir.build import index, op
from pglc.ir.dataflow import in_sequence, inputs, renamed
from pglc.ir.expr import Expr, Var, load, new_index, ordered, twin, var
from pglc.ir.gpu import (
    GROUP,
    GROUP_THREADS,
    RESULTS,
    STATUS,
    THREAD,
    Kernel,
    Launch,
    as_word,
    from_word,
    word_type,
)
from pglc.ir.poly import canonical, ceildiv, largest, less, poly, smallest
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import Assign, Block, For, Store, when
from pglc.ir.types import I64
from pglc.passes.transform.threads import quotient_up

MOST_PARTS = 1 << 15  # of a reduction. It is fixed, so that results cannot depend on the device.
_COUNTING_THREADS = 1 << 18  # fill a large GPU, and leave few groups' bins to be merged
_MOST_WORDS = 128  # OpenCL promises 1,024 bytes of arguments
_NOTHING = index(0)
_NUMBER = canonical(poly(GROUP) * GROUP_THREADS + THREAD)


def _unless_too_many(count: Expr, threads: Expr) -> Expr:
    """Passing on a count of points that is too large makes the runtime give the call up."""
    return op("select", less(count, 1 << 31), threads, count)


@dataclass
class KernelMaker:
    memory: Memory
    is_exact: bool
    result_bytes: int = field(default=0, init=False)

    def launch(self, threads: Expr, body: Block, result_bytes: Expr = _NOTHING) -> Launch:
        """The kernel receives whatever it reads of the host's variables."""
        body = with_host_arithmetic(with_group_bins(self.memory.on_device(body)), self.is_exact)
        needed = inputs(body)
        buffers = tuple(each for each in self.memory.buffers if each.pointer in needed)
        own = {STATUS, GROUP, THREAD, *(v for each in buffers for v in (each.pointer, each.first, each.end))}
        captured = ordered(needed - own)
        words = tuple(var(each.name, word_type(each.type)) for each in captured)
        if 1 + 3 * len(buffers) + len(words) > _MOST_WORDS:
            raise Refusal(Obstacle.BUDGET, "a kernel would have too many arguments")
        received = (
            Assign(each, from_word(word, each.type)) for each, word in zip(captured, words, strict=True)
        )
        kernel = Kernel(buffers, words, (*received, *body))
        return Launch(kernel, threads, result_bytes, tuple(map(as_word, captured)))

    def _kept(self, names: Sequence[Var], part: Expr) -> tuple[Block, dict[Var, Expr]]:
        """The stores that leave a thread's variables in the results, and the host's loads of them."""
        offsets = [canonical((poly(part) * len(names) + at) * 8) for at in range(len(names))]
        pairs = list(zip(names, offsets, strict=True))
        stores = tuple(Store(op("ptradd", self.memory.results.pointer, at), as_word(v), 8) for v, at in pairs)
        return stores, {
            v: from_word(load(word_type(v.type), op("ptradd", RESULTS, at), 8), v.type) for v, at in pairs
        }

    def serial(self, body: Block, results: Sequence[Var]) -> Block:
        stores, found = self._kept(results, index(0))
        self.result_bytes = max(self.result_bytes, 8 * len(results))
        launch = self.launch(
            index(1), when(op("eq", THREAD, index(0)), (*body, *stores)), index(8 * len(results))
        )
        return (launch, *(Assign(*each) for each in found.items()))

    def parallel(self, axes: Sequence[Axis], body: Block) -> Block:
        count = var("points", I64)
        return Assign(count, points(axes)), self.launch(
            count, when(less(_NUMBER, count), (*located(_NUMBER, axes), *body))
        )

    def counting(self, axes: Sequence[Axis], body: Block) -> Block:
        """For a histogram. Each thread takes every so-many-th point."""
        count, trips, trip = var("points", I64), var("trips", I64), new_index("trip")
        point = canonical(poly(trip) * _COUNTING_THREADS + _NUMBER)
        work = when(less(point, count), (*located(point, axes), *body))
        return (
            Assign(count, points(axes)),
            Assign(trips, ceildiv(count, _COUNTING_THREADS).expr()),
            self.launch(
                _unless_too_many(count, smallest(count, _COUNTING_THREADS)),
                (For(trip, index(0), trips, work, final=True),),
            ),
        )

    def reducing(self, mapping: Mapping, body: Block) -> Block:
        """Each thread folds some points, and the host folds the threads' parts in their order."""
        count, size, parts = var("points", I64), var("size", I64), var("parts", I64)
        part, trip = new_index("part"), new_index("trip")
        starts = {name: value for each in mapping.reductions for name, value in each.starts.items()}
        own = {name: twin(name) for name in starts}
        # A thread takes every so-many-th point if it may, since that keeps a group's accesses together.
        point = canonical(poly(trip) * parts + part if mapping.commutes else poly(part) * size + trip)
        stores, found = self._kept(list(own.values()), part)
        work = (
            Assign(part, _NUMBER),
            *(Assign(own[name], value) for name, value in starts.items()),
            For(
                trip,
                index(0),
                size,
                when(less(point, count), (*located(point, mapping.axes), *renamed(body, own))),
            ),
            *stores,
        )
        part_values = {name: found[own[name]] for name in starts}
        merges = (stmt for each in mapping.reductions for stmt in in_sequence(each.merged(part_values)))
        self.result_bytes = max(self.result_bytes, 8 * len(starts) * MOST_PARTS)
        return (
            Assign(count, points(mapping.axes)),
            Assign(size, quotient_up(largest(count, 1), index(MOST_PARTS))),
            Assign(parts, quotient_up(count, size)),
            self.launch(
                _unless_too_many(count, parts),
                when(less(_NUMBER, parts), work),
                canonical(poly(parts) * (8 * len(starts))),
            ),
            For(part, index(0), parts, tuple(merges), final=True),
        )
