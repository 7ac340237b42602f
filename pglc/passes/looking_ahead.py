"""Writes the tests of a loop's next iterations in SIMD lanes."""

from collections.abc import Callable
from functools import cache, reduce

from pglc.frontend.searches import Limit, Lookahead
from pglc.ir.llvm.instruction import Instruction, Operand, targets
from pglc.ir.llvm.vectors import VectorWriter
from pglc.ir.llvm.writer import Blocks, Manner, i64

PAGE_BYTES = 4096
PAGE, PAGE_FOR_FLOATS = "pglc_search_page_bytes", "pglc_float_search_page_bytes"
# Each loop adds up the iterations that its vectors save, less their cost, until that shows whether they pay.
# The sum is then final, so that threads do not go on writing to one cache line.
PAYS, _DOES_NOT_PAY = 1 << 10, -1 << 16
_SHARED = Manner(align=4, order="unordered")
_ALL = "splat (i1 true)"


class LaneWriter(VectorWriter):
    def __init__(self, search: Lookahead, prefix: str, blocks: Blocks, lanes: int) -> None:
        super().__init__(prefix, blocks, lanes)
        self.search, self.function, self.score = search, search.flow.function, f"{prefix}.score"
        self.in_lanes, self.reaching = cache(self._in_lanes), cache(self._reaching)

    def write(self) -> None:
        raise NotImplementedError

    def scalar(self, value: str) -> str:
        """As the present iteration has it."""
        return value

    def stream(self, load: Instruction) -> str:
        raise NotImplementedError

    def is_off(self) -> str:
        return self.compare("slt", self.load("i32", f"@{self.score}", how=_SHARED), _DOES_NOT_PAY, "i32")

    def add_to_score(self, gain: Callable[[], str]) -> None:
        scoring, scored = self.fresh(), self.fresh()
        score = self.load("i32", f"@{self.score}", how=_SHARED)
        self.branch(self.compare("slt", score, PAYS, "i32"), scoring, scored, (1, 1000))
        self.start(scoring)
        narrow = self.cast("trunc", i64(gain()), "i32")
        self.store("i32", self.binary("add", score, narrow, "i32"), f"@{self.score}", how=_SHARED)
        self.enter(scored)

    def room(self) -> str:
        """How many more iterations are sure to keep within the limits."""
        return reduce(
            lambda a, b: self.extreme("ult", a, b), map(self._room, self.search.limits), str(1 << 48)
        )

    def stopping(self) -> str:
        """A bit for each lane whose iteration may not be skipped."""
        return self.bits(self.inverse(self._taking(self.search.latch, self.search.loop.header)))

    def _all(self, conditions: list[str], type: str) -> str:
        return reduce(lambda a, b: self.binary("and", a, b, type), conditions)

    def _advanced(self, phi: Instruction, start: str, count: str) -> str:
        distance = self.binary("mul", count, self.search.counters[phi])
        if phi.type == "ptr":
            return self.at(start, distance)
        return self.binary("add", start, self.cast("trunc", i64(distance), phi.type), phi.type)

    def _room(self, limit: Limit) -> str:
        is_pointer, rises = limit.counter.type == "ptr", limit.step > 0
        type = "i64" if is_pointer else limit.counter.type
        counter = self.scalar(limit.counter.value)
        counter = self.integer(counter) if is_pointer else counter
        if limit.bound and (limit.predicate == "ne" or (limit.predicate[1] == "l") == rises):
            end = self.integer(self.scalar(limit.bound)) if is_pointer else self.scalar(limit.bound)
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

    def _in_lanes(self, operand: Operand) -> str:
        search = self.search
        if operand.value in search.settled:
            return self.splat(Operand("i1", str(search.settled[operand.value]).lower()))
        if search.is_fixed(operand.value):
            fixed = Operand(operand.type, self.scalar(operand.value))
            return self.splat(Operand(fixed.type, self.freeze(fixed)) if fixed.value[0] == "%" else fixed)
        source = search.definitions[operand.value]
        if source.opcode == "load":
            return self.stream(source)
        if source.opcode == "phi":
            (_, first), *others = ((it, source.incoming[it]) for it in search.ways_into(source.block.label))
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
        return self._any([self._taking(each, label) for each in self.search.ways_into(label)])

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
