"""Writes a coarse loop's `prepare` and `inspect`, which find out what its iterations will touch."""

from collections.abc import Sequence, Set

from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.writer import FAIL, LIKELY, BodyWriter, Group, grouped
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.excerpt import unpromising
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.passes.coarse.checks import Checks
from pglc.passes.coarse.evolution import LINEAR, is_sum, may_wrap
from pglc.passes.coarse.flattening import Fetched, Promotion
from pglc.passes.coarse.memory import Access, Kind

_MOST_TRIPS = 1 << 26  # of inner loops in one chunk, in case it is steered by values that are not yet written
_PAGE_BYTES = 4096
_DENSE_BYTES = 64


def prepare(checks: Checks, promotion: Promotion, existing: Set[str], header: str) -> str:
    """It takes the host's values: those of the loop's phis, and then its inputs. `existing` are sure to."""
    body, before = checks.body, promotion.before
    writer = BodyWriter(before.body)
    slots = {each.value: at for at, each in enumerate((*body.state, *body.fixed))}
    for at, each in enumerate((*before.body.state, *before.body.fixed)):
        writer.load(each.type, "%pglc.given", 8 * at, each.value)
        writer.store(each.type, each.value, "%pglc.values", 8 * slots[each.value])
    names = {
        name: promotion.loads[first]
        for name in before.body.definitions
        if (first := before.fixed(name)) in promotion.loads
    }

    def fetch(each: Fetched, kind: int) -> None:
        address = writer.at(writer.recomputed(each.base, names), each.offset)
        slot = writer.at("%pglc.values", 8 * slots[each.parameter])
        arguments = (
            f"ptr {address}, i64 {each.bytes}, ptr {slot}, i32 {kind}, i32 {int(each.base in existing)}"
        )
        writer.do(f"call void @pglc_fetch(ptr %pglc.footprint, {arguments})")
        writer.load(each.type, slot, name=each.parameter)

    for fixed in promotion.fixed:
        fetch(fixed, abi.FIXED)
    for cell in promotion.cells:
        fetch(cell, abi.OWNED)
    left = str(abi.NEVER)
    if count := checks.count:
        writer.body, names = body, {}
        trips = writer.trips(
            count, *(writer.recomputed(each, names) for each in (count.counter.value, count.bound))
        )
        left = writer.op(f"select i1 {writer.op(f'icmp slt i64 {trips}, 0')}, i64 {abi.NEVER}, i64 {trips}")
    writer.do(f"ret i64 {left}")
    return writer.text(
        header.format("i64", "prepare", "ptr %pglc.given, ptr %pglc.values, ptr %pglc.footprint"), "ret i64 0"
    )


class Inspector(BodyWriter):
    """Runs the slice. A summarised loop goes straight from its first trip to its last."""

    def __init__(self, checks: Checks) -> None:
        super().__init__(checks.body)
        self.checks, self.slice, self.evolution = checks, checks.slice, checks.memory.evolution
        self.ranges: list[tuple[str, str, int]] = []
        self._aheads: dict[str, str] = {}
        self.budget = self.variable("i64", str(_MOST_TRIPS))
        self.state = [(at, each) for at, each in enumerate(self.body.state) if each.value in self.slice.state]

    def function(self, header: str) -> str:
        body = self.body
        self.load_fixed("%pglc.values")
        self.op("icmp ne i64 %pglc.thorough, 0", "%pglc.is_thorough")
        for name, size in self.checks.updated_wholes.items():
            span = f"i64 {self.integer(name)}, i64 {self.integer(name, size)}"
            self.do(f"call void @pglc_note(ptr %pglc.footprint, {span}, i32 {abi.UPDATE})")
        starts = [self.load(each.type, "%pglc.state", 8 * at) for at, each in self.state]
        self.enter("pglc.loop")
        for start, (_, each) in zip(starts, self.state, strict=True):
            self.op(
                f"phi {each.type} [ {start}, %pglc.start ], [ {self._ahead(each.value)}, %pglc.again ]",
                each.value,
            )
        self.op("phi i64 [ 0, %pglc.start ], [ %pglc.later, %pglc.again ]", "%pglc.done")
        self.op("phi i1 [ true, %pglc.start ], [ %pglc.steps, %pglc.again ]", self._is_first(body.whole))
        self.go(body.labels[0])
        notes = self._notes()
        for label in body.labels:
            self._block(label, notes.get(label, ()))
        self._ending()
        parameters = "ptr %pglc.values, ptr %pglc.footprint, ptr %pglc.state, "
        parameters += "i64 %pglc.count, i64 %pglc.slack, i64 %pglc.thorough"
        return self.text(header.format("i64", "inspect", parameters), "ret i64 -1")

    def _is_first(self, loop: Loop) -> str:
        """False only in a last trip that has come straight after the first."""
        return f"%pglc.first{self.body.flow.order[loop.header]}"

    def _summarised_around(self, label: str) -> list[Loop]:
        return [each for each in self.body.loops_around(label) if each not in self.slice.iterated]

    def _kind(self, access: Access) -> int:
        memory = self.checks.memory
        if memory.kinds[access] is Kind.PRIVATE:
            return abi.PRIVATE + self.checks.privates.index(memory.root(access))
        return abi.UPDATE if self.checks.is_update(access) else abi.WRITE if access.writes else abi.READ

    def _notes(self) -> dict[str, list[tuple[Group, int]]]:
        noted, notes = self.slice.noted, dict[str, list[tuple[Group, int]]]()
        for group in grouped(self.body, noted, lambda each: (noted[each], self._kind(each))):
            notes.setdefault(noted[group.accesses[0]], []).append((group, self._kind(group.accesses[0])))
        return notes

    def _block(self, label: str, notes: Sequence[tuple[Group, int]]) -> None:
        body, loop = self.body, self.body.loops_around(label)[-1]
        is_inner = loop is not body.whole and loop in self.slice.loops
        self.start(label)
        own = [each for each in body.block(label) if each in self.slice.instructions]
        jumps = is_inner and loop not in self.slice.iterated
        for each in (each for each in own if each.opcode == "phi"):
            text = f"  {each.name} = {unpromising(each)}"
            if jumps and label == loop.header:
                before, latch = body.preheader(loop), loop.latches[0]
                start, ahead = each.incoming[before].value, self._ahead(each.name or "")
                text = f"  {each.name} = phi {each.type} [ {start}, %{before} ], [ {ahead}, %{latch} ]"
            self.phi(each, text)
        if jumps and label == loop.header:
            first, edges = self._is_first(loop), (body.preheader(loop), loop.latches[0])
            self.op(f"phi i1 [ true, %{edges[0]}.end ], [ {first}.again, %{edges[1]}.end ]", first)
        for each in (each for each in own if each.opcode != "phi"):
            self._compute(each, label, {}, each.name)
        names: dict[str, str] = {}
        for group, kind in notes:
            base, bytes = (self._speculated(each, label, names) for each in (group.base, group.bytes))
            self._note(
                label,
                self.integer(base, group.first),
                self.op(f"add i64 {bytes}, {group.end - group.first}"),
                kind,
            )
        if is_inner and label in loop.latches:
            self._go_round(loop, jumps)
        self.enter(f"{label}.end")
        self._branch(label)

    def _branch(self, label: str) -> None:
        body = self.body
        if label == body.end:
            self.go("pglc.next")
        elif label == self.checks.exit:
            self.lines.append(self.terminator(label).replace(f"%{FAIL}", "%pglc.exit"))
        elif label in self.slice.branches:
            self.lines.append(self.terminator(label))
        else:
            self.go(body.postdominator[label])

    def _speculated(self, value: str, label: str, names: dict[str, str]) -> str:
        source = self.body.definitions.get(value)
        is_at_hand = (
            source
            and source in self.slice.instructions
            and self.body.flow.dominates(source.block.label, label)
        )
        if source and value not in names and not is_at_hand:
            for each in source.values:
                self._speculated(each, label, names)
            names[value] = self._compute(source, label, names, None)
        return names.get(value, value)

    def _compute(self, instruction: Instruction, label: str, names: dict[str, str], name: str | None) -> str:
        if instruction.opcode == "load":
            access = self.checks.slicer.loads[instruction]
            address = self.integer(names.get(access.address, access.address))
            if self.checks.speculates:
                self._probe(address, access.size or 1)
            if self.checks.may_meet_write(access):
                self._note(label, address, access.bytes, abi.FIXED)
        result = self.copy(instruction, names, name)
        loops = self._summarised_around(label)
        if may_wrap(instruction) and any(
            self.evolution.degree(instruction.name or "", each) == LINEAR for each in loops
        ):
            exact = self._exact(instruction.operands[0], loops, names)
            own = self.op(
                f"{'sext' if instruction.opcode in ('sext', 'ashr') else 'zext'} "
                f"{instruction.type} {result} to i128"
            )
            if instruction.opcode == "ashr":
                amount = Operand(instruction.type, names.get(instruction.values[1], instruction.values[1]))
                own = self.op(f"shl i128 {own}, {self.widened(amount, 'zext', 'i128')}")
            self.require(self.op(f"icmp eq i128 {own}, {exact}"))
        return result

    def _exact(self, operand: Operand, loops: Sequence[Loop], names: dict[str, str]) -> str:
        """A value as if nothing had wrapped around. If it is right at both ends, it is right between."""
        source = self.body.definitions.get(operand.value)
        if source and any(operand.value in self.evolution.varying(each) for each in loops):
            if source.opcode in ("trunc", "freeze"):
                return self._exact(source.operands[0], loops, names)
            if source.opcode in ("mul", "shl") or (is_sum(source) and source.opcode != "getelementptr"):
                first, second = (self._exact(each, loops, names) for each in source.operands)
                return self.op(f"{source.opcode.replace('or', 'add')} i128 {first}, {second}")
        return self.widened(Operand(operand.type, names.get(operand.value, operand.value)), "sext", "i128")

    def _probe(self, address: str, bytes: int) -> None:
        page = self.variable("i64", str(-(2**62)))
        offset = self.op(f"sub i64 {address}, {self.load('i64', page)}")
        with self.unless(self.op(f"icmp ule i64 {offset}, {_PAGE_BYTES - bytes}")):
            self.require_call(f"@pglc_may_load(ptr %pglc.footprint, i64 {address}, i64 {bytes})")
            self.store("i64", self.op(f"and i64 {address}, {-_PAGE_BYTES}"), page)

    def _note(self, label: str, first: str, bytes: str, kind: int) -> None:
        """Each place has a range that grows. One that is too far from the next is handed to the runtime."""
        low, high = self.variable("i64", str(2**62)), self.variable("i64", "0")
        self.ranges.append((low, high, kind))
        end, old_low, old_high = (
            self.op(f"add i64 {first}, {bytes}"),
            self.load("i64", low),
            self.load("i64", high),
        )
        gaps = [self.op(f"sub i64 {a}, {b}") for a, b in ((first, old_high), (old_low, end))]
        is_near = self.op(f"icmp sle i64 {self._extreme('sgt', *gaps)}, %pglc.slack")
        for loop in self._summarised_around(label):
            is_near = self.op(f"select i1 {self._is_first(loop)}, i1 {is_near}, i1 true")
        with self.unless(is_near):
            self._flush(low, high, kind)
            self.store("i64", first, low)
            self.store("i64", end, high)
        self.store("i64", self._extreme("slt", first, self.load("i64", low)), low)
        self.store("i64", self._extreme("sgt", end, self.load("i64", high)), high)

    def _extreme(self, predicate: str, first: str, second: str) -> str:
        return self.op(
            f"select i1 {self.op(f'icmp {predicate} i64 {first}, {second}')}, i64 {first}, i64 {second}"
        )

    def _flush(self, low: str, high: str, kind: int) -> None:
        ends = ", ".join(f"i64 {self.load('i64', each)}" for each in (low, high))
        self.do(f"call void @pglc_note(ptr %pglc.footprint, {ends}, i32 {kind})")

    def _ahead(self, name: str) -> str:
        """The value of an induction variable in the next trip that is run."""
        return self._aheads.setdefault(name, f"%{self.fresh()}")

    def _go_round(self, loop: Loop, jumps: bool) -> None:
        self.store("i64", left := self.op(f"sub i64 {self.load('i64', self.budget)}, 1"), self.budget)
        self.require(self.op(f"icmp sgt i64 {left}, 0"))
        if not jumps or not (count := self.evolution.count(loop)):
            return
        first = self._is_first(loop)
        self.require(first)
        noted = (each for each, label in self.slice.noted.items() if label in loop.blocks)
        has_gaps = any(each in self.slice.loops for each in loop.children) or any(
            (step := self.evolution.step(each.address, loop)) is None or abs(step) > _DENSE_BYTES
            for each in noted
        )
        steps = self.op(f"and i1 %pglc.is_thorough, {str(has_gaps).lower()}", f"{first}.again")
        trips = self.op(
            f"select i1 {steps}, i64 1, i64 {self.trips(count, count.counter.value, count.bound)}"
        )
        for each in self.body.function.blocks[loop.header].phis:
            if each in self.slice.instructions:
                self._advance(
                    Operand(each.type, each.name or ""), each.incoming[loop.latches[0]].value, trips
                )

    def _advance(self, induction: Operand, following: str, trips: str) -> None:
        (type, now), name = induction, self._ahead(induction.value)
        if following == now:
            self.op(f"freeze {type} {now}", name)
            return
        if type == "ptr":
            step = self.op(f"sub i64 {self.integer(following)}, {self.integer(now)}")
            self.op(f"getelementptr i8, ptr {now}, i64 {self.op(f'mul i64 {step}, {trips}')}", name)
            return
        step = self.widened(Operand(type, self.op(f"sub {type} {following}, {now}")), "sext", "i128")
        moved = self.op(f"mul i128 {step}, {self.op(f'zext i64 {trips} to i128')}")
        exact = self.op(f"add i128 {moved}, {self.widened(induction, 'sext', 'i128')}")
        self.op(f"trunc i128 {exact} to {type}", name)
        if type != "i64":
            self.require(
                self.op(f"icmp eq i128 {exact}, {self.widened(Operand(type, name), 'sext', 'i128')}")
            )

    def _ending(self) -> None:
        body, nexts = self.body, self.checks.carried.nexts
        self.start("pglc.next")
        done = self.op("add i64 %pglc.done, 1")
        self.branch(self.op(f"icmp eq i64 {done}, %pglc.count"), "pglc.all", "pglc.more")
        self.start("pglc.more")
        is_iterated = body.whole in self.slice.iterated
        steps = self.op(f"or i1 %pglc.is_thorough, {str(is_iterated).lower()}", "%pglc.steps")
        later = self.op(
            f"select i1 {steps}, i64 {done}, i64 {self.op('sub i64 %pglc.count, 1')}", "%pglc.later"
        )
        trips = self.op(f"sub i64 {later}, %pglc.done")
        for _, each in self.state:
            if is_iterated:
                self.op(f"freeze {each.type} {nexts[each.value]}", self._ahead(each.value))
            else:
                self._advance(each, nexts[each.value], trips)
        self.enter("pglc.again")
        self.go("pglc.loop")
        self.start("pglc.all")
        for at, each in self.state:
            self.store(each.type, nexts[each.value], "%pglc.state", 8 * at)
        self.go("pglc.finish")
        self.start("pglc.exit")
        self.branch(self._is_first(body.whole), "pglc.finish", FAIL, LIKELY)
        self.start("pglc.finish")
        finished = self.op("phi i64 [ %pglc.count, %pglc.all ], [ %pglc.done, %pglc.exit ]")
        for each_range in self.ranges:
            self._flush(*each_range)
        self.do(f"ret i64 {finished}")
