"""Runs several iterations of a loop at once, one in each SIMD lane, whatever its body holds.

    for (j...) { s = 0; for (k...) s += a[k] * b[k][j]; c[j] = s; }
    ->   s = {0, 0, 0, 0}; for (k...) s += a[k] * b[k][j..j+3]; c[j..j+3] = s;

Each lane does just what its iteration did, in the same order. Where lanes disagree about a branch or a loop,
all go through it under a mask. Code under a mask runs only if some lane is active, so whatever is the same in
every lane can be evaluated once, as a scalar. Where a loop would leave most lanes idle, those that need it
run it one after another, so that the work stays within a small multiple of the original's.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from pglc.backends.cpu.planning.permuting import shuffled, with_lanes_permuted
from pglc.ir.build import both, either, extend, index, negate, op, select, substitution
from pglc.ir.dataflow import carried, inputs, live_after_each, live_before, renamed, surely_assigned
from pglc.ir.expr import (
    Const,
    Element,
    Expr,
    Load,
    Op,
    Var,
    const,
    load,
    new_index,
    nodes,
    ordered,
    twin,
    var,
)
from pglc.ir.machine import Machine
from pglc.ir.operations import LANE_FUNCTION_BYTES, LANE_FUNCTIONS
from pglc.ir.poly import base_and_offset, canonical, floordiv, poly
from pglc.ir.search_counters import with_uniform_counters
from pglc.ir.stmt import (
    Assign,
    Block,
    Call,
    For,
    If,
    Invoke,
    Local,
    Stmt,
    Store,
    While,
    assigned,
    loaded,
    rewrite,
    walk,
    when,
)
from pglc.ir.strides import may_wait_for_last, piecewise_slope, record_of, type_of
from pglc.ir.types import BOOL, I8, I64, PTR, Type, integer
from pglc.passes.transform.threads import THREADS

_WIDEST_SPREAD = 4  # elements between lanes, up to which a wide access and a shuffle beat separate accesses
_LANES_PER_BUSY_LANE = 6  # at most, for a loop to run under a mask
_PAGE_BYTES = 4096
_SHORT_LOOP = 16  # iterations, for which idle lanes cost less than leaving them would


def broadcast(value: Expr, lanes: int) -> Expr:
    return op("broadcast", value, type=value.type.vector(lanes))


def lane_of(vector: Expr, lane: Expr) -> Expr:
    return op("extract", vector, lane, type=vector.type.scalar)


def first_lanes(count: Expr, lanes: int) -> Expr:
    """A mask of the first `count` lanes, for a count from 0 to `lanes`."""
    return op("ult", op("iota", type=I8.vector(lanes)), broadcast(op("trunc", count, type=I8), lanes))


def _joined(vectors: Sequence[Expr]) -> Expr:
    """Two to four vectors, end to end. Of three, the last comes twice."""
    first, second = vectors if len(vectors) == 2 else map(_joined, (vectors[:2], (vectors[2], vectors[-1])))
    return op("join", first, second, type=first.type.vector(2 * first.type.lanes))


def _any(mask: Expr) -> Expr:
    return op("any", mask, type=BOOL)


def lane_bits(mask: Expr) -> Expr:
    """A 64-bit integer with a bit for each lane."""
    return extend(op("bits", mask, type=integer(mask.type.lanes)), signed=False)


def _seldom_masked(store: Store, mask: Expr, is_read: bool) -> Block:
    """Without AVX-512 a masked store can take as long as twenty plain ones.

    If every lane has read its element, no other thread writes there, and an idle lane may put back what it
    found. That needs the page to be writable, which an active lane shows.
    """
    assert store.mask
    type, plain = store.value.type, replace(store, mask=None)
    if not is_read:
        return when(_any(mask), when(_any(negate(mask)), [store], [plain]))
    within_page = op("and", op("ptrtoint", store.address, type=I64), index(_PAGE_BYTES - 1))
    is_on_one_page = op("ule", within_page, index(_PAGE_BYTES - type.bytes * type.lanes))
    blended = replace(plain, value=select(store.mask, store.value, load(type, store.address, store.align)))
    return when(_any(mask), when(is_on_one_page, [blended], [store]))


def _has_long_loop(block: Block) -> bool:
    trips = ((poly(each.upper) - each.lower).constant for each in walk(block) if isinstance(each, For))
    return any(count is None or count > _SHORT_LOOP for count in trips)


@dataclass(frozen=True)
class Strip:
    """Lane `n` runs the iteration in which `index` is `first + n`.

    `totals` gives the vector that takes the place of each reduction variable. Memory at a `padded` base may
    be read and written in every lane, active or not.
    """

    index: Var
    first: Expr
    lanes: int
    machine: Machine
    totals: dict[Var, Var]
    padded: frozenset[Expr] = frozenset()

    @property
    def few_lanes(self) -> int:
        """So many are better off running a loop one after another."""
        return self.lanes // _LANES_PER_BUSY_LANE


def in_lanes(body: Block, strip: Strip, mask: Expr | None = None) -> Block:
    """The iterations must be independent, and at least one lane of `mask` must be active."""
    body, _ = with_uniform_counters(body)
    vectoriser = _Vectoriser(body, strip)
    block = vectoriser.block(body, mask, frozenset(strip.totals) if mask else frozenset())
    return block if mask else with_lanes_permuted(block, strip.lanes, strip.machine)


def is_mostly_strided(body: Block, column: Var) -> bool:
    """Whether the innermost loops read far apart in each lane. Under a mask, that takes slow gathers."""
    innermost = [
        each for each in walk(body) if isinstance(each, For) and not any(s.has_loops for s in each.body)
    ]
    reads = [each for loop in innermost for each in loop.loads if loop.index in each.variables]
    for read in reads if any(stmt.has_loops for stmt in body) else loaded(body):
        slope = base_and_offset(read.address)[1].slope(column)
        if slope and (slope.constant is None or abs(slope.constant) > _WIDEST_SPREAD * read.type.bytes):
            return True
    return False


def _surely_read(body: Block) -> list[Load]:
    """What every iteration reads, at an address that is the same throughout it."""
    reads, changing = {each for stmt in body for value in stmt.values for each in value.loads}, assigned(body)
    return [each for each in ordered(reads) if changing.isdisjoint(each.variables) and not each.address.loads]


class _Vectoriser:
    def __init__(self, body: Block, strip: Strip) -> None:
        self.strip = strip
        self.lanes = strip.lanes
        self.varying = {strip.index, *strip.totals}
        self.escaping: dict[Stmt, frozenset[Var]] = {}
        size = 0
        while size != len(self.varying):
            size = len(self.varying)
            self._find_varying(body, frozenset(strip.totals))
        self.names = dict(strip.totals)
        self.vectors: dict[tuple[Expr, Expr | None], Expr] = {}
        self.surely_read = _surely_read(body)
        self.tested: dict[Load, Expr | None] = {}  # by the branches at hand, each with its wider mask

    def _varies(self, *values: Expr) -> bool:
        return any(not self.varying.isdisjoint(value.variables) for value in values)

    def _find_varying(self, block: Block, live_after: frozenset[Var]) -> None:
        """A variable also varies if only some lanes assign it and the others still need its old value."""
        for stmt, live in zip(block, live_after_each(block, live_after), strict=True):
            if not stmt.blocks and self._varies(*stmt.values):
                self.varying.update(stmt.targets)
            elif self._varies(*stmt.values):
                needed = live | inputs(stmt.otherwise) if isinstance(stmt, If) else live
                if isinstance(stmt, For):  # whose lanes may also start at different times
                    needed |= carried(stmt)
                self.escaping[stmt] = stmt.assigns & needed | self.escaping.get(stmt, frozenset())
                self.varying |= self.escaping[stmt]
            inside = live if isinstance(stmt, If) else live | live_before(stmt, live)
            if isinstance(stmt, While):
                self._find_varying(stmt.head, inside | inputs(stmt.tail) | stmt.condition.variables)
            for inner in stmt.blocks[isinstance(stmt, While) :]:
                self._find_varying(inner, inside)

    def _name(self, scalar: Var) -> Var:
        if scalar not in self.names:
            self.names[scalar] = var(scalar.name, scalar.type.vector(self.lanes))
        return self.names[scalar]

    def _vector(self, node: Expr, mask: Expr | None) -> Expr:
        key = (node, mask if node.traps else None)
        if key not in self.vectors:
            self.vectors[key] = self._widened(node, mask)
        return self.vectors[key]

    def _widened(self, node: Expr, mask: Expr | None) -> Expr:
        type = node.type.vector(self.lanes)
        if not self._varies(node):
            return broadcast(node, self.lanes)
        if node is self.strip.index:
            return op("add", broadcast(self.strip.first, self.lanes), op("iota", type=type))
        if isinstance(node, Var):
            return self._name(node)
        if isinstance(node, Load):
            return self._load(node, mask)
        if isinstance(node, Element):
            base, offset = base_and_offset(node)
            return op(
                "ptradd",
                self._vector(base, mask) if self._varies(base) else base,
                self._vector(offset.expr(), mask),
            )
        assert isinstance(node, Op)
        if node.opcode == "trunc" and (step := self._step(node.args[0])) is not None:
            # Counting in the narrow type saves registers.
            first = op("trunc", self._in_lane(node.args[0], 0), type=node.type)
            steps = op("mul", op("iota", type=type), broadcast(op("trunc", step, type=node.type), self.lanes))
            return op("add", broadcast(first, self.lanes), steps)
        args = [self._vector(arg, mask) for arg in node.args]
        if node.may_divide_by_zero and mask is not None:
            args[1] = select(mask, args[1], broadcast(const(1, node.type), self.lanes))
        return op(node.opcode, *args, type=type)

    def _in_lane(self, value: Expr, lane: int | Expr) -> Expr:
        return substitution({self.strip.index: canonical(poly(self.strip.first) + lane)})(value)

    def _step(self, value: Expr) -> Expr | None:
        """The difference between neighbouring lanes, if it is the same for all."""
        if value.type != I64 or value.variables & self.varying != {self.strip.index}:
            return None
        slope = poly(value).slope(self.strip.index)
        return None if slope is None else slope.expr()

    def _stride(self, address: Expr) -> Expr | None:
        base, offset = base_and_offset(address)
        return None if self._varies(base) else self._step(offset.expr())

    def _spread(self, address: Expr, type: Type) -> int | None:
        """The elements from one lane to the next, if a single wide access should serve them all."""
        stride = self._stride(address)
        if not isinstance(stride, Const) or stride.value % type.bytes:
            return None
        spread = stride.value // type.bytes
        return (
            spread
            if spread in (1, -1) or (1 < spread <= _WIDEST_SPREAD and self.strip.machine.masks(type.bytes))
            else None
        )

    def _wide_mask(self, mask: Expr | None, spread: int, reads: bool = False) -> Expr | None:
        """The mask of a wide access, which leaves out what lies between the lanes."""
        if spread == 1 or (spread == -1 and mask is None):
            return mask
        if spread == -1:
            return mask and shuffled(mask, list(range(self.lanes))[::-1])
        width = self.lanes * spread
        # What lies between two elements that are read may be read too.
        skips = (
            at % spread > 0 and (not reads or mask is not None or at > width - spread) for at in range(width)
        )
        pattern = shuffled(first_lanes(index(1), 2), list(map(int, skips)))
        return (
            pattern if mask is None else both(pattern, shuffled(mask, [at // spread for at in range(width)]))
        )

    def _unfoldable(self, mask: Expr | None, value: Expr) -> Expr | None:
        """LLVM 22 writes too many bytes when it finds that a narrowing AVX-512 store has just one lane."""
        if mask is None or value.type.kind != "int" or self.strip.machine.vector_bytes < 64:
            return mask
        return both(mask, broadcast(op("sgt", THREADS, index(0)), mask.type.lanes))

    def _own_mask(self, mask: Expr | None) -> Expr | None:
        """LLVM 22 folds an AVX-512 load into an operation with the same mask, and may unfold it with none."""
        if mask is None or self.strip.machine.vector_bytes < 64:
            return mask
        zero = broadcast(op("trunc", op("lshr", THREADS, index(32)), type=I8), self.lanes)
        return both(mask, op("uge", op("iota", type=zero.type), zero))

    def _is_separable(self, address: Expr, mask: Expr | None) -> bool:
        """Whether each lane's address is cheap to compute as a scalar, which beats a gather."""
        is_whole = not any(isinstance(each, Op) and each.type.kind == "float" for each in nodes(address))
        return mask is None and address.variables & self.varying == {self.strip.index} and is_whole

    def _fields(self, access: Load | Store) -> int:
        """The elements from one lane to the next, if they are few enough to be one record."""
        stride, size = self._stride(access.address), type_of(access).bytes
        count = stride.value / size if isinstance(stride, Const) else 0
        return int(count) if count in range(2, _WIDEST_SPREAD + 1) else 0

    def _shuffled_load(self, node: Load) -> Expr | None:
        """One whole vector, if the lanes between them read all of it."""
        count = self._fields(node) if node in self.surely_read else 0
        if count and (record := record_of(node, self.surely_read, count)):
            start = self._in_lane(record[0].address, 0)
            wide = load(node.type.vector(self.lanes * count), start, min(each.align for each in record))
            return shuffled(wide, list(range(record.index(node), wide.type.lanes, count)))
        base, offset = base_and_offset(node.address)
        for atom in (each for each in offset.atoms if piecewise_slope(each, self.strip.index)):
            sharing = poly(atom.args[1]).offset
            is_aligned = poly(atom) == floordiv(poly(self.strip.index) - self.strip.first, sharing)
            start = op("ptradd", base, canonical(offset - poly(atom) * node.type.bytes))
            if is_aligned and sharing < self.lanes and not self._varies(start):
                narrow = load(node.type.vector(self.lanes // sharing), start, node.align)
                return shuffled(narrow, [at // sharing for at in range(self.lanes)])
        return None

    def _load(self, node: Load, mask: Expr | None) -> Expr:
        type = node.type.vector(self.lanes)
        mask = None if base_and_offset(node.address)[0] in self.strip.padded else self.tested.get(node, mask)
        if mask is None and (whole := self._shuffled_load(node)):
            return whole
        if spread := self._spread(node.address, node.type):
            start = self._in_lane(node.address, 0 if spread > 0 else self.lanes - 1)
            wide = load(
                type.vector(self.lanes * abs(spread)),
                start,
                node.align,
                mask=self._wide_mask(self._own_mask(mask), spread, reads=True),
            )
            return wide if spread == 1 else shuffled(wide, list(range(wide.type.lanes))[::spread])
        if self._is_separable(node.address, mask):
            return op("elements", *(self._in_lane(node, lane) for lane in range(self.lanes)), type=type)
        return load(type, self._vector(node.address, mask), node.align, mask=mask)

    def _store(self, stmt: Store, mask: Expr | None) -> Block:
        if not self._varies(stmt.address, stmt.value):
            return (stmt,)
        value = self._vector(stmt.value, mask)
        if base_and_offset(stmt.address)[0] in self.strip.padded:
            mask = None
        if spread := self._spread(stmt.address, stmt.value.type):
            start = self._in_lane(stmt.address, 0 if spread > 0 else self.lanes - 1)
            order = [at // spread for at in range(self.lanes * spread)] or list(range(self.lanes))[::-1]
            wide = value if spread == 1 else shuffled(value, order)
            store = Store(start, wide, stmt.align, mask=self._unfoldable(self._wide_mask(mask, spread), wide))
            if mask is None or not self.tested or abs(spread) > 1 or self.strip.machine.vector_bytes > 32:
                return (store,)
            reads = (
                each for each, wider in self.tested.items() if wider is None and each.type == stmt.value.type
            )
            return _seldom_masked(store, mask, is_read=any(each.address is stmt.address for each in reads))
        if self._is_separable(stmt.address, mask) and not any(
            not each.invariant for each in stmt.address.loads
        ):
            held = var("lanes", value.type)
            stores = (
                Store(self._in_lane(stmt.address, at), lane_of(held, index(at)), stmt.align)
                for at in range(self.lanes)
            )
            return (Assign(held, value), *stores)
        return (Store(self._vector(stmt.address, mask), value, stmt.align, mask=mask),)

    def _assign(self, target: Var, value: Expr, mask: Expr | None, guarded: Set[Var]) -> Assign:
        name = self._name(target)
        return Assign(name, select(mask, value, name) if mask is not None and target in guarded else value)

    def block(self, block: Block, mask: Expr | None, guarded: frozenset[Var]) -> Block:
        """Variables in `guarded` must keep their values in the lanes outside the mask."""
        merged = self._record_stores(block) if mask is None else {}
        return tuple(
            new for stmt in block for new in merged.get(stmt) or self._statement(stmt, mask, guarded)
        )

    def _record_stores(self, block: Block) -> dict[Stmt, Block]:
        """Stores that fill a record between them become one, where the last of them stands."""
        stores, result = [each for each in block if isinstance(each, Store)], dict[Stmt, Block]()
        for store in stores:
            count = 0 if store in result else self._fields(store)
            record = record_of(store, [it for it in stores if it not in result], count) if count else None
            if not record or len(set(stores)) < len(stores) or not may_wait_for_last(record, block):
                continue
            held = [var("field", each.value.type.vector(self.lanes)) for each in record]
            for each, name in zip(record, held, strict=True):
                result[each] = (Assign(name, self._vector(each.value, None)),)
            order = [field * self.lanes + lane for lane in range(self.lanes) for field in range(count)]
            start, align = self._in_lane(record[0].address, 0), min(each.align for each in record)
            result[max(record, key=block.index)] += (Store(start, shuffled(_joined(held), order), align),)
        return result

    def _statement(self, stmt: Stmt, mask: Expr | None, guarded: frozenset[Var]) -> Block:
        if isinstance(stmt, Store):
            return self._store(stmt, mask)
        if isinstance(stmt, Assign | Call) and stmt.target not in self.varying:
            return (stmt,)
        if isinstance(stmt, Assign):
            return (self._assign(stmt.target, self._vector(stmt.value, mask), mask, guarded),)
        if isinstance(stmt, Call):
            return self._call(stmt, mask, guarded)
        if isinstance(stmt, Invoke) and self._varies(*stmt.values):
            active = mask or broadcast(const(1, BOOL), self.lanes)
            return self._lane_by_lane((stmt,), active, frozenset(stmt.results))
        if stmt not in self.escaping:
            return (stmt.map_blocks(lambda inner: self.block(inner, mask, guarded)),)
        guarded |= self.escaping[stmt]
        if isinstance(stmt, If):
            return self._branches(stmt, mask, guarded)
        if isinstance(stmt, For):
            return self._ragged(stmt, mask, guarded)
        assert isinstance(stmt, While)
        return self._search(stmt, mask, guarded)

    def _search(self, loop: While, mask: Expr | None, guarded: frozenset[Var]) -> Block:
        active = var("active", BOOL.vector(self.lanes))
        start = Assign(active, mask or broadcast(const(1, BOOL), self.lanes))
        going = Assign(active, both(active, self._vector(loop.condition, active)))
        head, tail = (self.block(inner, active, guarded) for inner in loop.blocks)
        together = While((*head, going), _any(active), tail)
        is_nest = _has_long_loop((loop,))
        gathers = any(
            self._varies(each) and not self._spread(each.address, each.type) for each in ordered(loop.loads)
        )
        if not (is_nest or gathers) or not self.strip.few_lanes:
            return start, together
        trips = var("trips", I64)
        is_worth_it = either(op("slt", trips, index(0 if is_nest else _SHORT_LOOP)), self._is_busy(active))
        counted = (*tail, Assign(trips, op("add", trips, index(1))))
        return (
            start,
            Assign(trips, index(0)),
            replace(together, condition=both(_any(active), is_worth_it), tail=counted),
            *when(_any(active), self._lane_by_lane((*loop.tail, loop), active, self.escaping[loop])),
        )

    def _is_busy(self, mask: Expr) -> Expr:
        count = op("reduce.add", extend(mask, False, I8.vector(self.lanes)), type=I8)
        return op("ugt", count, const(self.strip.few_lanes, I8))

    def _lane_by_lane(self, block: Block, mask: Expr, results: frozenset[Var]) -> Block:
        """The block as it was written, once for each lane of `mask`."""
        lane, column = new_index("lane"), self.strip.index
        needed = (inputs(block) | results - surely_assigned(block)) - {column}
        own = {each: twin(each) for each in ordered(needed & self.varying | assigned(block))}
        is_this = op(
            "eq", op("iota", type=I8.vector(self.lanes)), broadcast(op("trunc", lane, type=I8), self.lanes)
        )
        body = (
            *(
                Assign(own[each], lane_of(self._name(each), lane) if each in self.varying else each)
                for each in ordered(needed & own.keys())
            ),
            *rewrite(renamed(block, own), lambda value: self._in_lane(value, lane)),
            *(
                self._assign(each, broadcast(own[each], self.lanes), is_this, results)
                for each in ordered(results)
            ),
        )
        return (For(lane, index(0), index(self.lanes), when(_any(both(mask, is_this)), body), final=True),)

    def _under(self, block: Block, condition: Expr, mask: Expr | None, guarded: frozenset[Var]) -> Block:
        if not block:
            return ()
        active = var("active", condition.type)
        body = self.block(block, active, guarded)
        is_light = not any(isinstance(stmt, Call | Invoke) or stmt.blocks for stmt in block) and not any(
            self._traps_as_scalar(value) for stmt in walk(block) for value in stmt.values
        )
        is_light = is_light and all(self._varies(store.address) for stmt in block for store in stmt.stores)
        return Assign(active, both(mask, condition) if mask else condition), *(
            body if is_light else when(_any(active), body)
        )

    def _traps_as_scalar(self, node: Expr) -> bool:
        if not node.traps:
            return False
        if not self._varies(node) or (isinstance(node, Element) and node.array.row_pointers):
            return True
        return (isinstance(node, Op) and node.may_divide_by_zero) or any(
            map(self._traps_as_scalar, node.args)
        )

    def _branches(self, stmt: If, mask: Expr | None, guarded: frozenset[Var]) -> Block:
        taken = var("taken", BOOL.vector(self.lanes))
        result: Block = (Assign(taken, self._vector(stmt.condition, mask)),)
        outer = self.tested
        steady = (
            it
            for it in stmt.condition.loads
            if stmt.assigns.isdisjoint(it.variables) and not it.address.loads
        )
        self.tested = dict.fromkeys(steady, mask) | outer
        for branch, condition in zip(stmt.blocks, (taken, negate(taken)), strict=True):
            together = self._under(branch, condition, mask, guarded)
            if _has_long_loop(branch) and self.strip.few_lanes:
                active = both(mask, condition) if mask else condition
                apart = self._lane_by_lane(branch, active, self.escaping[stmt] & assigned(branch))
                together = when(self._is_busy(active), together, when(_any(active), apart))
            result += together
        self.tested = outer
        return result

    def _ragged(self, loop: For, mask: Expr | None, guarded: frozenset[Var]) -> Block:
        """The loop runs over every index that any lane needs, so that the index stays a scalar."""
        lower, upper = var("lower", I64.vector(self.lanes)), var("upper", I64.vector(self.lanes))
        bounds = [
            Assign(lower, self._vector(loop.lower, mask)),
            Assign(upper, self._vector(loop.upper, mask)),
        ]
        runs = both(*([mask] if mask else []), op("slt", lower, upper))
        least = op("reduce.smin", select(runs, lower, broadcast(index(1 << 62), self.lanes)), type=I64)
        most = op("reduce.smax", select(runs, upper, broadcast(index(-1 << 62), self.lanes)), type=I64)
        here = broadcast(loop.index, self.lanes)
        tests = [op("sle", lower, here)] * self._varies(loop.lower) + [op("slt", here, upper)] * self._varies(
            loop.upper
        )
        together = replace(
            loop, lower=least, upper=most, body=self._under(loop.body, both(*tests), mask, guarded)
        )
        steps = (self._step(bound) if self._varies(bound) else index(0) for bound in loop.values)
        if all(isinstance(step, Const) and abs(step.value) <= 1 for step in steps):
            return (*bounds, together)  # a triangle or a band, where no lane waits for long
        trips = op(
            "reduce.add", select(runs, op("sub", upper, lower), broadcast(index(0), self.lanes)), type=I64
        )
        offered = op("mul", op("sub", most, least), index(max(self.lanes, _LANES_PER_BUSY_LANE)))
        is_busy = op("sle", offered, op("mul", trips, index(_LANES_PER_BUSY_LANE)))
        return (*bounds, *when(is_busy, [together], self._lane_by_lane((loop,), runs, self.escaping[loop])))

    def _call(self, call: Call, mask: Expr | None, guarded: Set[Var]) -> Block:
        """One call for each active lane that the runtime has not dealt with, through memory."""
        lane, setup = new_index("lane"), list[Stmt]()
        type = call.target.type
        width = max(self.lanes, LANE_FUNCTION_BYTES // type.bytes)

        def buffer(bytes: int) -> Var:
            setup.append(Local(pointer := var("lanes", PTR), bytes))
            return pointer

        def slot(pointer: Expr, at: Expr, type: Type) -> Expr:
            return op("ptradd", pointer, canonical(poly(at) * type.bytes))

        def in_this_lane(value: Expr) -> Expr:
            is_computed = value.variables & self.varying <= {self.strip.index} and value.type == I64
            if is_computed or not self._varies(value):
                return self._in_lane(value, lane)
            setup.append(
                Store(pointer := buffer(value.type.bytes * self.lanes), self._vector(value, mask), 1)
            )
            return load(value.type, slot(pointer, lane, value.type), 1)

        results, result = buffer(type.bytes * width), var(call.target.name, type)
        wanted = index((1 << self.lanes) - 1) if mask is None else lane_bits(mask)
        single = replace(call, target=result)
        if call.function in LANE_FUNCTIONS and self.strip.machine.has_lane_functions:
            arguments, sure = buffer(type.bytes * width * len(call.args)), var("sure", I64)
            starts = [slot(arguments, index(at * width), type) for at in range(len(call.args))]
            for start, value in zip(starts, call.args, strict=True):
                repeated = shuffled(self._vector(value, mask), [at % self.lanes for at in range(width)])
                setup.append(Store(start, repeated, 1))
            setup.append(Call(sure, f"pglc_lanes_{call.function}", (arguments, results, index(width)), False))
            wanted = op("and", wanted, op("xor", sure, index(-1)))
            own = tuple(load(type, slot(each, lane, type), 1) for each in starts)
            single = replace(single, args=own, stamp=tuple(map(in_this_lane, call.stamp)))
        else:
            single = single.map_values(in_this_lane)
            setup.append(Store(results, broadcast(const(0, type), self.lanes), 1))
        body = (single, Store(slot(results, lane, type), result, 1))
        return (
            *setup,
            *self._for_each_lane(lane, wanted, body),
            self._assign(call.target, load(type.vector(self.lanes), results, 1), mask, guarded),
        )

    def _for_each_lane(self, lane: Var, bits: Expr, body: Block) -> Block:
        if bits is index((1 << self.lanes) - 1):
            return (For(lane, index(0), index(self.lanes), body, final=True),)
        left = var("left", I64)
        take = Assign(lane, op("cttz", left)), Assign(left, op("and", left, op("sub", left, index(1))))
        return Assign(left, bits), While((), op("ne", left, index(0)), (*take, *body))
