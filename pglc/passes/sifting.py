"""Makes a sieve's test in SIMD lanes, and jumps from each survivor to the next.

    for (j = 0; j < n; j++) if (passes(j)) act(j);
    ->  for (mask = passing(0, ...); mask; mask &= mask - 1) if (passes(j = lowest(mask))) act(j);

Survivors run as they were written, test and all. A *window* of iterations is tested once its first has read
every stream and done nothing else, and reaches no further than the pages which that one has read. The window
is dropped if a survivor changes anything that the test has read.
"""

from collections.abc import Iterator
from functools import cache

from pglc.frontend.callees import is_known
from pglc.frontend.sieves import Record, Sieve
from pglc.ir.llvm.editing import renamed, with_incoming, with_predecessors
from pglc.ir.llvm.excerpt import substituted, unpromising
from pglc.ir.llvm.instruction import Instruction, Operand, targets
from pglc.ir.llvm.writer import Blocks, Manner, i32, i64
from pglc.passes.looking_ahead import PAGE, PAGE_BYTES, PAGE_FOR_FLOATS, LaneWriter
from pglc.support.reachability import reachable

_LEAST_LANES, _MOST_LANES, _MOST_ITERATIONS = 8, 16, 63
# The score's model, in cycles. Records of several fields must be shuffled, and are seldom in the first cache.
_WINDOW_CYCLES, _WRONG_GUESS_CYCLES, _OPERATIONS_IN_A_CYCLE, _CYCLES_IN_A_POINT = 24, 16, 4, 4
_BYTES_IN_A_CYCLE, _RECORD_BYTES_IN_A_CYCLE = 32, 12
_LIKELY = 2000, 1


class Sifter(LaneWriter):
    """Its state is in variables, which LLVM puts in registers. The last bit of `pending` ends the window."""

    search: Sieve

    def __init__(self, sieve: Sieve, prefix: str, blocks: Blocks, vector_bytes: int, is_own: bool) -> None:
        """The runtime has checked the floating-point modes before any function that `is_own`."""
        widest = max(sieve.layout.size(each.type) for each in sieve.streams)
        super().__init__(sieve, prefix, blocks, min(max(vector_bytes // widest, _LEAST_LANES), _MOST_LANES))
        self.checks_modes = sieve.has_floats and not is_own
        self.copied, self.wide = cache(self._copied), cache(self._wide)
        self.iteration_cycles = 1 + len(sieve.in_lanes) // _OPERATIONS_IN_A_CYCLE
        self.variables = self.aside()
        self.most_iterations, self.pending = _MOST_ITERATIONS // self.lanes * self.lanes, self.alloca("i64")
        self.is_quiet, self.is_stale = self.alloca("i1"), self.alloca("i1")
        self.stores: list[tuple[Instruction, str]] = []  # each with a variable for its last address
        fixed = (each for each in sieve.needed if each.opcode == "load" and each not in sieve.streams)
        exposed = {
            sieve.spelled(it.name or ""): it
            for it in fixed
            if any(sieve.may_change(by, [it]) for by in sieve.acting)
        }
        self.watched = {each: (self.alloca("ptr"), self.alloca(each.type)) for each in exposed.values()}
        self.held = {each: self.alloca(each.type) for each in sieve.held if each in sieve.needed}
        self.starts = [self.alloca("i64") for _ in sieve.records]
        self.tested = f"%{prefix}.tested"
        for each in self.starts:
            self.store("i64", 0, each)

    def write(self) -> None:
        sieve, header = self.search, self.search.loop.header
        choose, check, plain, test, rest = (
            f"{self.prefix}.{it}" for it in "choose check plain test rest".split()
        )
        self.page, is_off = self._ahead_of_loop()
        self._mark_iteration()
        phis = self.function.blocks[header].phis
        self.blocks[sieve.latch][-1] = renamed(self.blocks[sieve.latch][-1], {header: choose})
        self.blocks[header] = with_predecessors(self.blocks[header], {sieve.latch: plain})
        self.start(choose)
        self.branch(self.compare("ne", self.load("i64", self.pending), 0), check, plain)
        self.start(check)
        self._check_window(plain)
        self._jump({each: each.incoming[sieve.latch].value for each in phis})
        self.start(plain)
        self.go(header)

        self.start(sieve.anchor)
        self.blocks[rest] = [self.lines.pop()]
        for each in set(targets(self.blocks[rest])):
            self.blocks[each] = with_predecessors(self.blocks[each], {sieve.anchor: rest})
        self.start(sieve.anchor)
        is_due = self.compare("eq", self.load("i64", self.pending), 0)
        is_on = self.binary("xor", is_off, "true", "i1")
        self.branch(self._all([is_due, is_on, self.load("i1", self.is_quiet)], "i1"), test, rest)
        self.start(test)
        self._test_window(rest)
        self._jump({each: each.name or "" for each in phis})
        next(iter(self.blocks.values()))[:0] = self.variables

    def _jump(self, values: dict[Instruction, str]) -> None:
        """To the first pending iteration, from one whose phis have those values."""
        sieve, pending = self.search, self.load("i64", self.pending)
        count = self.call("i64", "@llvm.cttz.i64", i64(pending), "i1 true")
        self.store("i64", self.binary("lshr", self.binary("lshr", pending, 1), count), self.pending)
        for record, start in zip(sieve.records, self.starts, strict=True):
            passed = self.binary("mul", self.binary("add", count, 1), record.stride)
            self.store("i64", self.binary("add", self.load("i64", start), passed), start)
        values |= {each: self._advanced(each, values[each], count) for each in sieve.counters}
        self.go(header := sieve.loop.header)
        named = {each.name or "": value for each, value in values.items()}
        self.blocks[header] = with_incoming(self.blocks[header], self.label, named)

    def _ahead_of_loop(self) -> tuple[str, str]:
        """Reading the modes is slow, so it is done ahead of all the loops around that cannot change them."""
        sieve, flow = self.search, self.search.flow
        ending = self.aside()
        self.store("i64", 0, self.pending)
        is_off, page = self.is_off(), "" if self.checks_modes else self.load("i32", f"@{PAGE}")
        self._insert(ending, sieve.preheader)
        around = (each for each in flow.all_loops if sieve.loop.header in each.blocks)
        steady = next((each for each in around if self._keep_modes(flow.instructions_of(each))), None)
        ways_in = [it for it in flow.predecessors[steady.header] if it not in steady.blocks] if steady else []
        if (
            self.checks_modes
            and len(ways_in) == 1
            and self.function.blocks[ways_in[0]].instructions[-1].opcode == "br"
        ):
            lines = self.aside()
            page = self.call("i32", f"@{PAGE_FOR_FLOATS}")
            self._insert(lines, ways_in[0])
        return page, is_off

    def _keep_modes(self, instructions: list[Instruction]) -> bool:
        module = self.search.module

        def calls(within: list[Instruction]) -> list[Instruction]:
            return [
                each for each in within if each.opcode in ("call", "invoke") and not is_known(module, each)
            ]

        def inner(call: Instruction) -> list[Instruction]:
            callee = module.functions.get(call.callee)
            return calls(list(callee.instructions)) if callee else []

        callees = (module.functions.get(each.callee) for each in reachable(calls(instructions), inner))
        return all(each and not each.is_replaceable for each in callees)

    def _insert(self, lines: list[str], label: str) -> None:
        self.blocks[label][-1:-1] = lines

    def _mark_iteration(self) -> None:
        sieve = self.search
        first = self.aside()
        self.store("i1", "true", self.is_quiet)
        self.store("i1", "false", self.is_stale)
        for label in (each for each in sieve.flow.blocks_of(sieve.loop) if each not in sieve.quiet):
            lines = self.aside()
            self.store("i1", "false", self.is_quiet)
            self._insert(lines, label)
        for each in (each for each in sieve.acting if not sieve.sets_only_errno(each)):
            is_store = each.opcode == "store" and each.flags.isdisjoint(("volatile", "atomic"))
            lines = self.aside()
            is_repeated = sieve.flow.innermost[each.block.label] is not sieve.loop
            # A check of each store would slow an inner loop by more than a new window costs.
            if not is_store or (is_repeated and self._exposed_to(each)):
                self.store("i1", "true", self.is_stale)
            elif self._exposed_to(each):
                self.lines = self.variables
                self.stores.append((each, address := self.alloca("i64")))
                self.lines = first
                self.store("i64", 0, address)
                self.lines = lines
                self.store("i64", self.integer(each.address.value), address)
            self._insert(lines, each.block.label)
        self._insert(first, sieve.loop.header)

    def _exposed_to(self, store: Instruction) -> list[tuple[Record, str]]:
        records = zip(self.search.records, self.starts, strict=True)
        return [
            (each, start)
            for each, start in records
            if self.search.may_change(store, each.offsets) and not self._is_behind(store, each)
        ]

    def _is_behind(self, writer: Instruction, record: Record) -> bool:
        """Whether it writes this iteration's own record."""
        sieve = self.search
        (terms, offset), (own, first) = (sieve.place(each.address.value) for each in (writer, record.first))
        address = sieve.definitions.get(writer.address.value)
        is_reloaded = not address or any(
            each.opcode == "load" for each in sieve.flow.sources(sieve.loop, address)
        )
        return (
            terms == own
            and not is_reloaded
            and offset + sieve.layout.stored_size(writer.type) <= first + record.stride
        )

    def _hits(self, store: Instruction, address: str) -> Iterator[str]:
        """Each record's variable has the address of the iteration after this one."""
        rest = self.search.layout.stored_size(store.type) - 1
        for record, start in self._exposed_to(store):
            offset = self.binary("sub", self.binary("add", address, rest), self.load("i64", start))
            # LLVM would put these comparisons in lanes, at twice the cost.
            yield self.compare("ult", self.hidden(i64(offset)), self.most_iterations * record.stride + rest)

    def _require(self, condition: str, otherwise: str, odds: tuple[int, int] | None = None) -> None:
        self.branch(condition, following := self.fresh(), otherwise, odds)
        self.start(following)

    def _are_same(self, a: str, b: str, type: str) -> str:
        whole = {"float": "i32", "double": "i64"}.get(type, type)
        one, other = (
            self.cast("bitcast", Operand(type, self.freeze(Operand(type, it))), whole) for it in (a, b)
        )
        return self.compare("eq", one, other, whole)

    def _check_window(self, plain: str) -> None:
        drop, latch = self.fresh(), self.search.latch
        self._require(self.binary("xor", self.load("i1", self.is_stale), "true", "i1"), drop, _LIKELY)
        for store, address in self.stores:
            for each in self._hits(store, self.load("i64", address)):
                self._require(self.binary("xor", each, "true", "i1"), drop, _LIKELY)
        for load, (address, value) in self.watched.items():
            now = self.load(load.type, self.load("ptr", address), how=Manner(align=load.align))
            self._require(self._are_same(now, self.load(load.type, value), load.type), drop, _LIKELY)
        for phi, value in self.held.items():
            self._require(
                self._are_same(phi.incoming[latch].value, self.load(phi.type, value), phi.type), drop, _LIKELY
            )
        self.go(checked := self.fresh())
        self.start(drop)
        self.add_to_score(self._loss)
        self.store("i64", 0, self.pending)
        self.go(plain)
        self.start(checked)

    def _test_window(self, plain: str) -> None:
        sieve, strip, done = self.search, f"{self.prefix}.strip", f"{self.prefix}.done"
        for condition, holds in sieve.settled.items():
            self._require(
                self.compare("eq", self.scalar(condition), str(holds).lower(), "i1"), plain, _LIKELY
            )
        self._require(self.compare("uge", room := self.room(), self.lanes // 4), plain)
        for each in sieve.needed:
            if sieve.is_fixed(each.name or ""):
                self.scalar(each.name or "")
        page = self.cast("zext", i32(self.page or self.call("i32", f"@{PAGE_FOR_FLOATS}")), "i64")
        length = self.extreme("ult", self.binary("add", room, 1), str(self.most_iterations))
        for record, start in zip(sieve.records, self.starts, strict=True):
            address = self.integer(self.scalar(record.first.address.value))
            ahead = self.binary("sub", page, self.binary("and", address, PAGE_BYTES - 1))
            vectors = self.binary("udiv", self.extreme("sgt", ahead, "0"), record.stride * self.lanes)
            length = self.extreme("ult", length, self.binary("mul", vectors, self.lanes))
            self.store("i64", address, start)
        self._require(self.compare("ne", length, 0), plain, (16, 1))
        for load, (address, value) in self.watched.items():
            self.store("ptr", self.scalar(load.address.value), address)
            self.store(load.type, self.scalar(load.name or ""), value)
        for phi, value in self.held.items():
            self.store(phi.type, phi.name or "", value)

        before, further, found = self.label, f"%{self.prefix}.further", f"%{self.prefix}.found"
        self.enter(strip)
        self.phi("i64", (0, before), (further, strip), name=self.tested)
        so_far = self.phi("i64", (0, before), (found, strip))
        self.binary("or", so_far, self.binary("shl", self.stopping(), self.tested), name=found)
        self.binary("add", self.tested, self.lanes, name=further)
        self.branch(self.compare("ult", further, length), strip, done)
        self.start(done)
        end = self.binary("shl", 1, length)
        survivors = self.binary("and", found, self.binary("sub", end, 1))
        self.store("i64", self.binary("or", survivors, end), self.pending)
        self.add_to_score(lambda: self._gain(length, survivors, further))

    def _loss(self) -> str:
        """The most that was counted as gained for the rest of a window."""
        unused = self.call("i64", "@llvm.ctlz.i64", i64(self.load("i64", self.pending)), "i1 true")
        each = 1 + (self.iteration_cycles + _WRONG_GUESS_CYCLES // 2) // _CYCLES_IN_A_POINT
        return self.binary("mul", self.binary("sub", unused, _MOST_ITERATIONS + 1), each)

    def _gain(self, length: str, survivors: str, tested: str) -> str:
        sieve, run = self.search, self.call("i64", "@llvm.ctpop.i64", i64(survivors))
        skipped = self.binary("sub", length, run)
        saved = self.binary("mul", skipped, self.iteration_cycles)
        guessed = self.binary("mul", self.extreme("ult", run, skipped), _WRONG_GUESS_CYCLES)
        vector_cycles = sum(
            each.stride * self.lanes // (_BYTES_IN_A_CYCLE if is_dense else _RECORD_BYTES_IN_A_CYCLE)
            for each in sieve.records
            for is_dense in [each.stride == sieve.layout.size(each.first.type)]
        )
        vectors = self.binary("udiv", tested, self.lanes)
        cost = self.binary("add", self.binary("mul", vectors, 1 + vector_cycles), _WINDOW_CYCLES)
        return self.binary(
            "sdiv", self.binary("sub", self.binary("add", saved, guessed), cost), _CYCLES_IN_A_POINT
        )

    def scalar(self, value: str) -> str:
        return self.copied(value) if value in self.search.definitions else value

    def _copied(self, value: str) -> str:
        """Computed again, since its block may not lie on every way here."""
        source = self.search.definitions[value]
        if source.block.label == self.search.loop.header and source.opcode == "phi":
            return value
        if source.opcode == "phi":
            return self.scalar(source.incoming[self.search.ways_into(source.block.label)[0]].value)
        text = substituted(unpromising(source), {each: self.scalar(each) for each in source.values})
        text = f"add{text[2:]}" if "disjoint" in source.flags else text
        return self.op(text + (f", !tbaa {tag}" if (tag := source.metadata("tbaa")) else ""))

    def _in_lanes(self, operand: Operand) -> str:
        sieve, source = self.search, self.search.definitions.get(operand.value)
        if not source or source not in sieve.counters:
            return super()._in_lanes(operand)
        return self.ramp(
            Operand(source.type, self._advanced(source, operand.value, self.tested)), sieve.counters[source]
        )

    def _wide(self, number: int) -> Operand:
        record = self.search.records[number]
        start = self.scalar(record.first.address.value)
        elements = self.lanes * record.stride // self.search.layout.size(record.first.type)
        return self.load_beyond(
            self.vector(record.first.type, elements),
            self.at(start, self.binary("mul", self.tested, record.stride)),
        )

    def stream(self, load: Instruction) -> str:
        number, record = next((at, it) for at, it in enumerate(self.search.records) if load in it.offsets)
        size = self.search.layout.size(load.type)
        order = ((record.offsets[load] + lane * record.stride) // size for lane in range(self.lanes))
        return self.shuffle(self.wide(number), order)

    def _reaching(self, label: str) -> str:
        masks = [super()._reaching(label)]
        for each in (each for each in self.search.roots if each.block.label == label):
            argument = self.in_lanes(each.operands[0])
            masks.append(self.binary("fcmp uge", argument, "zeroinitializer", self.vector(each.type)))
        return self._all(masks, self.mask)
