"""What a region needs to run by itself: values for its constants, and arrays sized from its accesses."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pglc.costmodels.cpu.sizes import Guess, completed, guess_for
from pglc.errors import PglcError
from pglc.ir.build import TRUE
from pglc.ir.dataflow import influenced
from pglc.ir.expr import Array, Element, Load, Var, ordered
from pglc.ir.places import Access, accesses
from pglc.ir.poly import Poly, byte_offset, poly
from pglc.ir.region import Provenance, Region
from pglc.ir.stmt import Assign, Call, For, If, Local, While, used, walk
from pglc.passes.legality.facts import Facts, Span
from pglc.passes.legality.spans import hull, spans_of

MOST_BYTES = 1 << 30
_SCALAR = 0.75


class Untimeable(PglcError):
    """The region cannot be timed alone. The message is a clause that says why."""


@dataclass(frozen=True)
class Buffer:
    """Bytes `first` up to `end` from the pointer in a slot of the frame, or from each of its `rows`.

    `rows` is the range of the offsets at which the table holds row pointers.
    """

    slot: int
    first: int
    end: int
    dtype: str
    written: bool
    rows: tuple[int, int, int] | None


@dataclass(frozen=True)
class Workload:
    """`frame` has the bits of each of a region's `constants`. The rest of a real frame is for `results`."""

    frame: tuple[int, ...]
    buffers: tuple[Buffer, ...]
    results: tuple[str, ...]
    sizes: tuple[str, ...]  # as in n=100, for the user

    @property
    def bytes(self) -> int:
        return sum((each.end - each.first) * len(range(*each.rows or (1,))) for each in self.buffers)


def constants_of(region: Region) -> tuple[Var, ...]:
    """When a region runs alone, what its prologue would fetch from the program is passed in too."""
    return tuple(ordered(region.constants))


def integers(region: Region) -> dict[str, list[Var]]:
    """The integer constants that the body reads, by name. Two loads of one member are two constants."""
    found: dict[str, list[Var]] = {}
    for each in ordered(region.constants & used(region.body)):
        if each.type.kind == "int" and each.type.bits > 1:
            found.setdefault(each.name, []).append(each)
    return found


def at_sizes(region: Region, sizes: Mapping[str, int]) -> Region:
    """The region, as if the program hinted at these values for its `integers`."""
    provenance = dict(region.provenance)
    for name, constants in integers(region).items():
        for each in constants if name in sizes else ():
            if sizes[name] >> each.type.bits - 1:
                raise PglcError(f"the size {name} does not fit in its {each.type.bits} bits")
            provenance[each] = replace(provenance.get(each, Provenance()), likely=sizes[name])
    return replace(region, provenance=provenance)


def workload_for(region: Region, facts: Facts) -> Workload:
    _check_regular(region)
    _check_tests(region)
    constants, guess = constants_of(region), _consistent_guess(region)
    groups: dict[Array, list[Access]] = {}
    for each in accesses(region.body):
        assert isinstance(each.address, Element)
        groups.setdefault(each.address.array, []).append(each)
    local = {stmt.target for stmt in walk(region.body) if isinstance(stmt, Local)}
    buffers = tuple(
        _buffer(constants.index(array.base), array, group, facts, guess)
        for array, group in groups.items()
        if array.base not in local
    )
    frame = tuple(_bits(each, guess) for each in constants)
    results = tuple(_dtype({(each.type.kind, each.type.bytes)}) for each in region.results)
    sizes = (f"{name}={guess.value(found[0])}" for name, found in integers(region).items())
    workload = Workload(frame, buffers, results, tuple(sizes))
    if workload.bytes > MOST_BYTES:
        raise Untimeable(f"its arrays would take more than {MOST_BYTES >> 30} GiB")
    return workload


def _check_regular(region: Region) -> None:
    statements = list(walk(region.body))
    read: set[Var] = set()
    for stmt in statements:
        if isinstance(stmt, Call) or (isinstance(stmt, Assign | If) and any(v.loads for v in stmt.values)):
            read |= {each.target for each in walk([stmt]) if isinstance(each, Assign | Call)}
    # A loop under a test of the data still counts as it would without the test.
    counters = {stmt.index for stmt in statements if isinstance(stmt, For)}
    data = influenced(region.body, read) - counters
    for stmt in statements:
        if isinstance(stmt, While) or (
            isinstance(stmt, For) and any(each.loads or each.variables & data for each in stmt.values)
        ):
            raise Untimeable("its trip counts depend on data")
    for each in accesses(region.body):
        if not isinstance(each.address, Element) or each.address.loads or each.address.variables & data:
            raise Untimeable("its addresses depend on data")


def _check_tests(region: Region) -> None:
    """A guess at a size gives typical work. A guess at a stride or a margin in a test may skip most of it."""
    statements = list(walk(region.body))
    loops = [stmt for stmt in statements if isinstance(stmt, For)]
    bounds = {each for loop in loops for value in loop.values for each in value.variables}
    tests = [stmt.condition for stmt in statements if isinstance(stmt, If) and not stmt.condition.loads]
    for name, found in integers(region).items():
        if bounds.isdisjoint(found) and not any(
            region.provenance.get(each, Provenance()).likely for each in found
        ):
            reach = influenced(region.body, found)
            if any(test.variables & reach for test in tests):
                raise Untimeable(f"which iterations run depends on {name}, whose value is not known")


def _consistent_guess(region: Region) -> Guess:
    """The model's sizes, except that one which the prologue computes from others has that value."""
    guess = guess_for(region)
    likely = dict(guess.likely) | {each: 1 for each in region.constants if each.type.bits == 1}
    return Guess(guess.default, completed(region, likely, through_loads=True))


def _bits(constant: Var, guess: Guess) -> int:
    if constant.type.kind == "float":
        return int.from_bytes(struct.pack("<f" if constant.type.bits == 32 else "<d", _SCALAR), "little")
    return (guess.value(constant) or 0) % (1 << 64)


def _dtype(types: set[tuple[str, int]]) -> str:
    """Mixed members get floats, any pair of which is also an ordinary double."""
    kind, size = min(types, key=lambda each: (each[0] != "float", each[1]))
    return f"{'f' if kind == 'float' else 'u'}{min(size, 8)}"


def _buffer(slot: int, array: Array, group: list[Access], facts: Facts, guess: Guess) -> Buffer:
    def extent(values: list[tuple[Poly, int, Access]]) -> tuple[int, int]:
        spans = spans_of(values, facts)
        # The guess cannot decide every test, as of whether a pointer is null.
        spans = spans and [
            Span(each.reached if guess.value(each.reached) == 0 else TRUE, each.least, each.most)
            for each in spans
        ]
        least, most = map(guess.value, hull(spans)) if spans else (None, None)
        if least is None or most is None:
            raise Untimeable(f"the size of {array.base.name} does not follow from its accesses")
        return (least, most + 1) if least <= most else (0, 0)

    elements = [(each.address, each) for each in group if isinstance(each.address, Element)]
    first, end = extent([(byte_offset(address), each.bytes, each) for address, each in elements])
    rows = None
    if array.row_pointers > 1:
        raise Untimeable(f"{array.base.name} has two levels of pointers")
    if array.row_pointers:
        top, bottom = extent([(poly(address.subscripts[0]), 1, each) for address, each in elements])
        step = guess.value(array.strides[0]) or 8
        rows = (top * step + array.table_offset, bottom * step + array.table_offset, step)
    sources = (each.source for each in group)
    types = [each.type if isinstance(each, Load) else each.values[1].type for each in sources]
    dtype = _dtype({(each.kind, each.bytes) for each in types})
    return Buffer(slot, first, end, dtype, any(each.written for each in group), rows)
