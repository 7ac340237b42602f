"""Lets a search skip, a vector at a time, the iterations that would only go on.

for (;;) { if (stops(i)) break; i++; }   ->   for (;;) { if (stops(i)) break; i++; i += lanes_that_go_on(i); }

The loop itself still runs the first iterations, the last, and those at the edge of a page. A vector is read
only from a page that the iteration before it has read, so nothing can fault.
"""

from collections.abc import Collection, Iterator
from functools import cache, reduce

from pglc.frontend.searches import Limit, Search, search_in
from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.editing import renamed, with_incoming, with_predecessors
from pglc.ir.llvm.instruction import Instruction, Operand, targets
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.metadata import machine_of
from pglc.ir.llvm.module import Function, Module, function_text
from pglc.ir.llvm.scans import has_unnamed_entry
from pglc.ir.llvm.vectors import VectorWriter
from pglc.ir.llvm.writer import Blocks, Manner, declaration, external_variable, global_variable, i32, i64
from pglc.ir.region import Version
from pglc.ir.stmt import While, walk

_PAGE_BYTES = 4096
_LEAST_LANES, _MOST_LANES = 8, 32
_WARM_UP, _WARM_UP_WITH_FLOATS = 1, 8  # iterations before the first vector
# A vector takes as long as so many iterations. Each loop adds up what its vectors gain, until that shows
# whether they pay. The sum is then final, so that threads do not go on writing to one cache line.
_VECTOR_TRIPS, _PAYS, _DOES_NOT_PAY = 8, 1 << 10, -1 << 16
_PAGE, _PAGE_FOR_FLOATS = "pglc_search_page_bytes", "pglc_float_search_page_bytes"
_OWN = "@__pglc."
_SHARED = Manner(align=4, order="unordered")
_ALL = "splat (i1 true)"

Header = tuple[str, str]  # a function's name, and a loop's first label


def has_search(version: Version) -> bool:
    """Whether region code has a loop that only reads, one element at a time."""
    loops = (each for each in walk(version.body) if isinstance(each, While) and not each.stores)
    return version.machine.is_x86 and any({it.type.lanes for it in each.loads} == {1} for each in loops)


def with_skipping(llvm: str, chosen: Collection[Header]) -> str:
    """In the chosen loops, and in every search of the functions that pglc has added."""
    module = Module(llvm)
    layout, skippers = Layout(module), list[_Skipper]()

    holders = {name for name, _ in chosen}
    # The functions of a coarse loop have their host's attributes, but not in a form that `machine_of` reads.
    widest = max((machine_of(module, module.functions[each]).vector_bytes for each in holders), default=0)

    def edited(function: Function) -> Iterator[str]:
        flow, is_own = Flow(function), function.name.startswith(_OWN)
        loops = [each for each in flow.all_loops if is_own or (function.name, each.header) in chosen]
        machine = machine_of(module, function)
        vector_bytes = max(machine.vector_bytes, widest * is_own)
        if "-sse2" not in machine.features and (
            searches := [found for each in loops if (found := search_in(flow, each, layout))]
        ):
            blocks = {label: list(block.lines) for label, block in function.blocks.items()}
            for each in searches:
                skippers.append(_Skipper(each, f"pglc.skip{len(skippers)}", blocks, vector_bytes))
                skippers[-1].write()
            yield function_text(function, blocks)

    functions = (it for name, it in module.functions.items() if name in holders or name.startswith(_OWN))
    texts = {each: text for each in functions if not has_unnamed_entry(each.text) for text in edited(each)}
    symbols = external_variable(_PAGE, "i32"), declaration("i32", _PAGE_FOR_FLOATS, attributes="nounwind")
    variables = (global_variable(each.score, "internal global", i32(0)) for each in skippers)
    return "\n".join([module.edited(texts), *symbols, *variables, ""]) if texts else llvm


class _Skipper(VectorWriter):
    def __init__(self, search: Search, prefix: str, blocks: Blocks, vector_bytes: int) -> None:
        widest = max(map(abs, search.streams.values()))
        super().__init__(prefix, blocks, min(max(vector_bytes // widest, _LEAST_LANES), _MOST_LANES))
        self.search, self.function = search, search.flow.function
        self.skipped, self.score = f"%{prefix}.skipped", f"{prefix}.score"
        self.in_lanes, self.reaching = cache(self._in_lanes), cache(self._reaching)

    def write(self) -> None:
        search, header = self.search, self.search.loop.header
        names = "choose wait begin strip test resume".split()
        choose, wait, begin, strip, test, resume = (f"{self.prefix}.{each}" for each in names)
        trips, further = f"%{self.prefix}.trips", f"%{self.prefix}.further"
        # LLVM makes a copy of the loop for this test, which then runs just as it was written.
        testing = self.aside()
        is_off = self.compare("slt", self.load("i32", f"@{self.score}", how=_SHARED), _DOES_NOT_PAY, "i32")
        self.blocks[search.preheader][-1:-1] = testing
        self.blocks[search.latch][-1] = renamed(self.blocks[search.latch][-1], {header: choose})
        self.start(choose)
        self.branch(is_off, header, wait, (2, 1))
        self.start(wait)
        fewer = self.binary("sub", trips, 1, "i32")
        self.branch(self.compare("ne", fewer, 0, "i32"), header, begin)

        self.start(begin)
        page = (
            self.call("i32", f"@{_PAGE_FOR_FLOATS}") if search.has_floats else self.load("i32", f"@{_PAGE}")
        )
        room = reduce(lambda a, b: self.extreme("ult", a, b), map(self._room, search.limits), str(1 << 48))
        self.branch(self.compare("ugt", room, self.lanes // 4), strip, resume)

        self.start(strip)
        self.phi("i64", (0, begin), (further, test), name=self.skipped)
        self.branch(
            self._all([self._fits(each, page) for each in search.streams], "i1"), test, resume, (64, 1)
        )

        self.start(test)
        stops = Operand(self.mask, self.inverse(self._taking(search.latch, header)))
        bits = self.cast(
            "zext", Operand(f"i{self.lanes}", self.cast("bitcast", stops, f"i{self.lanes}")), "i64"
        )
        going = self.call("i64", "@llvm.cttz.i64", i64(self.binary("or", bits, 1 << self.lanes)), "i1 true")
        last = self.extreme("ult", self.binary("add", self.skipped, going), room)
        self.binary("add", self.skipped, self.lanes, name=further)
        self.branch(
            self._all([self.compare("eq", bits, 0), self.compare("ult", further, room)], "i1"), strip, resume
        )

        self.start(resume)
        count = self.phi("i64", (0, begin), (self.skipped, strip), (last, test))
        advanced = {each.name or "": self._advanced(each, count) for each in search.counters}
        self._keep_score(count)
        self.go(header)

        nexts = {each.name or "": each.incoming[search.latch].value for each in search.counters}
        lines = with_incoming(with_predecessors(self.blocks[header], {search.latch: choose}), wait, nexts)
        warm_up, counting = _WARM_UP_WITH_FLOATS if search.has_floats else _WARM_UP, self.aside()
        restarts = ((warm_up, each) for each in (search.preheader, choose, self.label))
        self.phi("i32", *restarts, (fewer, wait), name=trips)
        self.blocks[header] = counting + with_incoming(lines, self.label, advanced)

    def _keep_score(self, count: str) -> None:
        scoring, scored = f"{self.prefix}.scoring", f"{self.prefix}.scored"
        score = self.load("i32", f"@{self.score}", how=_SHARED)
        self.branch(self.compare("slt", score, _PAYS, "i32"), scoring, scored, (1, 1000))
        self.start(scoring)
        saved = self.cast("trunc", i64(self.extreme("ult", count, str(_PAYS))), "i32")
        gain = self.binary("sub", saved, _VECTOR_TRIPS, "i32")
        self.store("i32", self.binary("add", score, gain, "i32"), f"@{self.score}", how=_SHARED)
        self.enter(scored)

    def _all(self, conditions: list[str], type: str) -> str:
        return reduce(lambda a, b: self.binary("and", a, b, type), conditions)

    def _advanced(self, phi: Instruction, count: str) -> str:
        distance, start = (
            self.binary("mul", count, self.search.counters[phi]),
            phi.incoming[self.search.latch],
        )
        if phi.type == "ptr":
            return self.at(start.value, distance)
        return self.binary("add", start.value, self.cast("trunc", i64(distance), phi.type), phi.type)

    def _room(self, limit: Limit) -> str:
        """How many more iterations are sure to keep within a limit."""
        is_pointer, rises = limit.counter.type == "ptr", limit.step > 0
        type = "i64" if is_pointer else limit.counter.type
        counter = self.integer(limit.counter.value) if is_pointer else limit.counter.value
        if limit.bound and (limit.predicate == "ne" or (limit.predicate[1] == "l") == rises):
            end = self.integer(limit.bound) if is_pointer else limit.bound
            end = (
                end
                if limit.predicate[1:] in ("le", "ge")
                else self.binary("add", end, -1 if rises else 1, type)
            )
        else:
            least = -(1 << int(type[1:]) - 1) if limit.predicate[0] == "s" else 0
            end = str(~least if rises else least)
        distance = self.binary("sub", *((end, counter) if rises else (counter, end)), type=type)
        return self.binary("udiv", self.cast("zext", Operand(type, distance), "i64"), abs(limit.step))

    def _last_read(self, load: Instruction) -> str:
        return self.at(load.address.value, self.binary("mul", self.skipped, self.search.streams[load]))

    def _fits(self, load: Instruction, page: str) -> str:
        stride = self.search.streams[load]
        address = self.cast("trunc", i64(self.integer(self._last_read(load))), "i32")
        behind = self.binary(
            "and", address if stride > 0 else self.binary("xor", address, -1, "i32"), _PAGE_BYTES - 1, "i32"
        )
        reach = self.lanes * abs(stride) + max(stride, 1)
        return self.compare("sle", behind, self.binary("sub", page, reach, "i32"), "i32")

    def _in_lanes(self, operand: Operand) -> str:
        search = self.search
        if operand.value in search.settled:
            return self.splat(Operand("i1", str(search.settled[operand.value]).lower()))
        if search.is_fixed(operand.value):
            return self.splat(operand)
        source = search.definitions[operand.value]
        if source.opcode == "load":
            stride = search.streams[source]
            spread = abs(stride) // search.layout.size(source.type)
            start = self.at(self._last_read(source), stride * (1 if stride > 0 else self.lanes))
            wide = self.load_beyond(self.vector(source.type, self.lanes * spread), start)
            return self.shuffle(wide, range(0, self.lanes * spread, spread)[:: 1 if stride > 0 else -1])
        if source.opcode == "phi":
            (_, first), *others = source.incoming.items()
            merged = self.in_lanes(first)
            for label, each in others:
                merged = self.choose(
                    self._taking(label, source.block.label), self.in_lanes(each), merged, each.type
                )
            return merged
        return self.lanewise(source, list(map(self.in_lanes, source.operands)))

    def _any(self, masks: list[str]) -> str:
        return reduce(lambda a, b: self.binary("or", a, b, self.mask), masks, "zeroinitializer")

    def _reaching(self, label: str) -> str:
        """The lanes whose iterations would get to a block."""
        if label == self.search.loop.header:
            return _ALL
        return self._any([self._taking(each, label) for each in self.search.flow.predecessors[label]])

    def _taking(self, source: str, target: str) -> str:
        end = self.function.blocks[source].instructions[-1]
        labels = targets([end.text])
        if len(set(labels)) == 1:
            return self.reaching(source)
        tested = self.in_lanes(end.operands[0])
        if end.opcode == "br":
            chosen = tested if labels[0] == target else self.inverse(tested)
        else:
            is_default, type = labels[0] == target, self.vector(end.operands[0].type)
            cases = (value for value, label in end.cases if (label == target) != is_default)
            chosen = self._any([self.compare("eq", tested, self.splat(each), type) for each in cases])
            chosen = self.inverse(chosen) if is_default else chosen
        return self._all([self.reaching(source), chosen], self.mask)
