"""Lets a search skip, a vector at a time, the iterations that would only go on.

for (;;) { if (stops(i)) break; i++; }   ->   for (;;) { if (stops(i)) break; i++; i += lanes_that_go_on(i); }

The loop itself still runs the first iterations, the last, and those at the edge of a page. A vector is read
only from a page that the iteration before it has read, so nothing can fault.
"""

from collections.abc import Collection, Iterator

from pglc.frontend.searches import Search, search_in
from pglc.frontend.sieves import sieve_in
from pglc.ir.llvm.cfg import Flow
from pglc.ir.llvm.editing import renamed, with_incoming, with_predecessors
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.layout import Layout
from pglc.ir.llvm.metadata import machine_of
from pglc.ir.llvm.module import Function, Module, function_text
from pglc.ir.llvm.scans import has_unnamed_entry
from pglc.ir.llvm.writer import Blocks, declaration, external_variable, global_variable, i32, i64
from pglc.ir.region import Version
from pglc.ir.stmt import While, walk
from pglc.passes.looking_ahead import PAGE, PAGE_BYTES, PAGE_FOR_FLOATS, PAYS, LaneWriter
from pglc.passes.peeling import Header, with_inner_loops_peeled
from pglc.passes.sifting import Sifter

_LEAST_LANES, _MOST_LANES = 8, 64
_WARM_UP, _WARM_UP_WITH_FLOATS = 1, 8  # iterations before the first vector
_VECTOR_TRIPS = 8  # a vector takes as long as so many iterations
_OWN = "@__pglc."


def has_search(version: Version) -> bool:
    """Whether region code has a loop that only reads, one element at a time."""
    loops = (each for each in walk(version.body) if isinstance(each, While) and not each.stores)
    return version.machine.is_x86 and any({it.type.lanes for it in each.loads} == {1} for each in loops)


def with_skipping(llvm: str, chosen: Collection[Header]) -> str:
    """In the chosen loops, and in every search and sieve of the functions that pglc has added."""
    module, holders = with_inner_loops_peeled(Module(llvm), chosen), {name for name, _ in chosen}
    layout, skippers = Layout(module), list[LaneWriter]()
    # The functions of a coarse loop have their host's attributes, but not in a form that `machine_of` reads.
    widest = max((machine_of(module, module.functions[each]).vector_bytes for each in holders), default=0)

    def edited(function: Function) -> Iterator[str]:
        flow, is_own = Flow(function), function.name.startswith(_OWN)
        loops = [each for each in flow.all_loops if is_own or (function.name, each.header) in chosen]
        machine = machine_of(module, function)
        vector_bytes = max(machine.vector_bytes, widest * is_own)
        if "-sse2" not in machine.features and (
            searches := [
                it
                for each in loops
                if (it := search_in(flow, each, layout) or sieve_in(module, flow, each, layout))
            ]
        ):
            blocks = {label: list(block.lines) for label, block in function.blocks.items()}
            for each in reversed(searches):  # an edit may rename the way into a later loop
                setting = f"pglc.skip{len(skippers)}", blocks, vector_bytes
                skippers.append(
                    _Skipper(each, *setting) if isinstance(each, Search) else Sifter(each, *setting, is_own)
                )
                skippers[-1].write()
            yield function_text(function, blocks)

    functions = (it for name, it in module.functions.items() if name in holders or name.startswith(_OWN))
    texts = {each: text for each in functions if not has_unnamed_entry(each.text) for text in edited(each)}
    symbols = external_variable(PAGE, "i32"), declaration("i32", PAGE_FOR_FLOATS, attributes="nounwind")
    variables = (global_variable(each.score, "internal global", i32(0)) for each in skippers)
    return "\n".join([module.edited(texts), *symbols, *variables, ""]) if texts else llvm


class _Skipper(LaneWriter):
    def __init__(self, search: Search, prefix: str, blocks: Blocks, vector_bytes: int) -> None:
        widest = max(map(abs, search.streams.values()))
        super().__init__(search, prefix, blocks, min(max(vector_bytes // widest, _LEAST_LANES), _MOST_LANES))
        self.skipped = f"%{prefix}.skipped"

    def write(self) -> None:
        search, header = self.search, self.search.loop.header
        names = "choose wait begin strip test resume".split()
        choose, wait, begin, strip, test, resume = (f"{self.prefix}.{each}" for each in names)
        trips, further = f"%{self.prefix}.trips", f"%{self.prefix}.further"
        # LLVM makes a copy of the loop for this test, which then runs just as it was written.
        testing = self.aside()
        is_off = self.is_off()
        self.blocks[search.preheader][-1:-1] = testing
        self.blocks[search.latch][-1] = renamed(self.blocks[search.latch][-1], {header: choose})
        self.start(choose)
        self.branch(is_off, header, wait, (2, 1))
        self.start(wait)
        fewer = self.binary("sub", trips, 1, "i32")
        self.branch(self.compare("ne", fewer, 0, "i32"), header, begin)

        self.start(begin)
        page = self.call("i32", f"@{PAGE_FOR_FLOATS}") if search.has_floats else self.load("i32", f"@{PAGE}")
        room = self.room()
        self.branch(self.compare("ugt", room, self.lanes // 4), strip, resume)

        self.start(strip)
        self.phi("i64", (0, begin), (further, test), name=self.skipped)
        self.branch(
            self._all([self._fits(each, page) for each in search.streams], "i1"), test, resume, (64, 1)
        )

        self.start(test)
        bits = self.stopping()
        going = self.call(
            "i64", "@llvm.cttz.i64", i64(self.binary("or", bits, (1 << self.lanes) % (1 << 64))), "i1 false"
        )
        last = self.extreme("ult", self.binary("add", self.skipped, going), room)
        self.binary("add", self.skipped, self.lanes, name=further)
        self.branch(
            self._all([self.compare("eq", bits, 0), self.compare("ult", further, room)], "i1"), strip, resume
        )

        self.start(resume)
        count = self.phi("i64", (0, begin), (self.skipped, strip), (last, test))
        nexts = {each.name or "": each.incoming[search.latch].value for each in search.counters}
        advanced = {it.name or "": self._advanced(it, nexts[it.name or ""], count) for it in search.counters}
        self.add_to_score(lambda: self.binary("sub", self.extreme("ult", count, str(PAYS)), _VECTOR_TRIPS))
        self.go(header)

        lines = with_incoming(with_predecessors(self.blocks[header], {search.latch: choose}), wait, nexts)
        warm_up, counting = _WARM_UP_WITH_FLOATS if search.has_floats else _WARM_UP, self.aside()
        restarts = ((warm_up, each) for each in (search.preheader, choose, self.label))
        self.phi("i32", *restarts, (fewer, wait), name=trips)
        self.blocks[header] = counting + with_incoming(lines, self.label, advanced)

    def _last_read(self, load: Instruction) -> str:
        return self.at(load.address.value, self.binary("mul", self.skipped, self.search.streams[load]))

    def _fits(self, load: Instruction, page: str) -> str:
        stride = self.search.streams[load]
        address = self.cast("trunc", i64(self.integer(self._last_read(load))), "i32")
        behind = self.binary(
            "and", address if stride > 0 else self.binary("xor", address, -1, "i32"), PAGE_BYTES - 1, "i32"
        )
        reach = self.lanes * abs(stride) + max(stride, 1)
        return self.compare("sle", behind, self.binary("sub", page, reach, "i32"), "i32")

    def stream(self, load: Instruction) -> str:
        stride = self.search.streams[load]
        spread = abs(stride) // self.search.layout.size(load.type)
        start = self.at(self._last_read(load), stride * (1 if stride > 0 else self.lanes))
        wide = self.load_beyond(self.vector(load.type, self.lanes * spread), start)
        return self.shuffle(wide, range(0, self.lanes * spread, spread)[:: 1 if stride > 0 else -1])
