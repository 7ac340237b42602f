"""Writes a coarse loop's `prepare` and `inspect`, which find out what its iterations will touch."""

from collections.abc import Sequence, Set

from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.writer import FAIL, LIKELY, BodyWriter, Group, Header, end_of, grouped
from pglc.ir.llvm.cfg import Loop
from pglc.ir.llvm.editing import with_function_attributes
from pglc.ir.llvm.excerpt import substituted, unpromising, with_address
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.stand_ins import HAS_PLAIN_HEAP
from pglc.ir.llvm.writer import array_type, i32, i64, ptr
from pglc.passes.coarse.checks import Checks
from pglc.passes.coarse.evolution import LINEAR, is_sum, may_wrap
from pglc.passes.coarse.flattening import Fetched, Promotion
from pglc.passes.coarse.memory import Access, Kind

_MOST_TRIPS = 1 << 26  # of inner loops in one chunk, in case it is steered by values that are not yet written
_PAGE_BYTES = 4096
_DENSE_BYTES = 64
_RANGES = "%pglc.ranges"
_VALUES, _FOOTPRINT = ptr("%pglc.values"), ptr("%pglc.footprint")


def prepare(checks: Checks, promotion: Promotion, existing: Set[str], allocates: bool, header: Header) -> str:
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
        arguments = ptr(address), i64(each.bytes), ptr(slot), i32(kind), i32(int(each.base in existing))
        writer.call("void", "@pglc_fetch", _FOOTPRINT, *arguments)
        writer.load(each.type, slot, name=each.parameter)

    for fixed in promotion.fixed:
        fetch(fixed, abi.FIXED)
    for cell in promotion.cells:
        fetch(cell, abi.OWNED)
    left, writer.body, names = str(abi.NEVER), body, {}
    if allocates:
        writer.require(writer.compare("ne", writer.load("i32", HAS_PLAIN_HEAP), 0, "i32"))
    for label in checks.guards:
        tested = body.block(label)[-1].operands[0]
        value, following = (
            writer.freeze(Operand(tested.type, writer.recomputed(tested.value, names))),
            writer.fresh(),
        )
        places = {f"%{each}": f"%{following}" for each in body.successors(label)}
        writer.lines.append(substituted(writer.terminator(label), {**places, tested.value: value}))
        writer.start(following)
    if count := checks.count:
        trips = writer.trips(
            count, *(writer.recomputed(each, names) for each in (count.counter.value, count.bound))
        )
        left = writer.select(writer.compare("slt", trips, 0), abi.NEVER, trips)
    writer.ret(i64(left))
    writer.start(FAIL)
    writer.ret(i64(0))
    return _small(writer.text(header("i64", "prepare", [ptr("%pglc.given"), _VALUES, _FOOTPRINT])))


def _small(function: str) -> str:
    """LLVM would unroll each summarised loop and copy it for each flag, which multiplies through a nest."""
    return with_function_attributes(function, "optsize")


class Inspector(BodyWriter):
    """Runs the slice. A summarised loop goes straight from its first trip to its last."""

    def __init__(self, checks: Checks) -> None:
        super().__init__(checks.body)
        self.checks, self.slice, self.evolution = checks, checks.slice, checks.memory.evolution
        self.places = 0
        self._exacts: dict[tuple[str, str], str] = {}
        self._copies: dict[str, str] = {}
        self._aheads: dict[str, str] = {}
        self.budget = self.variable("i64", _MOST_TRIPS)
        self.state = [(at, each) for at, each in enumerate(self.body.state) if each.value in self.slice.state]

    def function(self, header: Header) -> str:
        body = self.body
        self.load_fixed("%pglc.values")
        self.compare("ne", "%pglc.thorough", 0, name="%pglc.is_thorough")
        for name, size in self.checks.updated_wholes.items():
            self._note(body.labels[0], self.integer(name), str(size), abi.UPDATE, "0")
        if self.checks.has_unnoted_updates:  # every chunk claims one byte, so that all of them defer
            self._note(body.labels[0], "1", "1", abi.UPDATE, "0")
        starts = [self.load(each.type, "%pglc.state", 8 * at) for at, each in self.state]
        self.enter("pglc.loop")
        for start, (_, each) in zip(starts, self.state, strict=True):
            following = self._ahead(each.value)
            self.phi(each.type, (start, "pglc.start"), (following, "pglc.again"), name=each.value)
        self.phi("i64", (0, "pglc.start"), ("%pglc.later", "pglc.again"), name="%pglc.done")
        self.phi("i1", ("true", "pglc.start"), ("%pglc.steps", "pglc.again"), name=self._is_first(body.whole))
        self.go(body.labels[0])
        notes = self._notes()
        for label in body.labels:
            self._block(label, notes.get(label, ()))
        self._ending()
        self.start(FAIL)
        self.ret(i64(-1))
        numbers = map(i64, ("%pglc.count", "%pglc.slack", "%pglc.thorough"))
        text = self.text(header("i64", "inspect", [_VALUES, _FOOTPRINT, ptr("%pglc.state"), *numbers]))
        return _small(text)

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
        self._exacts.clear()
        own = [each for each in body.block(label) if each in self.slice.instructions]
        jumps = is_inner and loop not in self.slice.iterated
        for each in (each for each in own if each.opcode == "phi"):
            if jumps and label == loop.header:
                before, latch = body.preheader(loop), loop.latches[0]
                start, ahead = each.incoming[before].value, self._ahead(each.name or "")
                self.phi(each.type, (start, end_of(before)), (ahead, end_of(latch)), name=each.name)
            else:
                self.copy_phi(each, f"  {each.name} = {unpromising(each)}")
        if jumps and label == loop.header:
            first, before, latch = self._is_first(loop), body.preheader(loop), loop.latches[0]
            self.phi("i1", ("true", end_of(before)), (f"{first}.again", end_of(latch)), name=first)
        for each in (each for each in own if each.opcode != "phi"):
            if each.opcode == "alloca":
                self.variables.append(each.text)
            elif each in self.checks.slicer.arrays:
                self._use_copy(each)
            else:
                self._compute(each, label, {}, each.name)
        names: dict[str, str] = {}
        for group, kind in notes:
            base, bytes = (self._speculated(each, label, names) for each in (group.base, group.bytes))
            start = self.integer(base, group.first)
            self._note(label, start, self.binary("add", bytes, group.end - group.first), kind)
        if is_inner and label in loop.latches:
            self._go_round(loop, jumps)
        self.enter(end_of(label))
        self._branch(label)

    def _use_copy(self, access: Instruction) -> None:
        slicer = self.checks.slicer
        size = slicer.copied_bytes(root := slicer.arrays[access])
        if root not in self._copies:
            self._copies[root] = self.variable(array_type(size, "i8"), "zeroinitializer", align=64)
        offset = self.binary("sub", self.integer(access.address.value), self.integer(root))
        self.require_within(offset, str(self.body.layout.stored_size(access.type)), str(size))
        self.lines.append(with_address(access, self.at(self._copies[root], offset)).text)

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
            self._note(
                label, address, access.bytes, abi.FIXED if self.checks.may_meet_write(access) else abi.WATCHED
            )
        result = self.copy(instruction, names, name)
        loops = self._summarised_around(label)
        if may_wrap(instruction) and any(
            self.evolution.degree(instruction.name or "", each) == LINEAR for each in loops
        ):
            exact = self._exact(instruction.operands[0], loops, names)
            extension = "sext" if instruction.opcode in ("sext", "ashr") else "zext"
            own = self.cast(extension, Operand(instruction.type, result), "i128")
            if instruction.opcode == "ashr":
                amount = Operand(instruction.type, names.get(instruction.values[1], instruction.values[1]))
                own = self.binary("shl", own, self.cast("zext", amount, "i128"), "i128")
            self.require(self.compare("eq", own, exact, "i128"))
        return result

    def _exact(self, operand: Operand, loops: Sequence[Loop], names: dict[str, str]) -> str:
        """A value as if nothing had wrapped around. If it is right at both ends, it is right between."""
        key = operand.value, names.get(operand.value, "")
        if key not in self._exacts:
            self._exacts[key] = self._widened(operand, loops, names)
        return self._exacts[key]

    def _widened(self, operand: Operand, loops: Sequence[Loop], names: dict[str, str]) -> str:
        source = self.body.definitions.get(operand.value)
        if source and any(operand.value in self.evolution.varying(each) for each in loops):
            if source.opcode in ("trunc", "freeze"):
                return self._exact(source.operands[0], loops, names)
            if source.opcode in ("mul", "shl") or (is_sum(source) and source.opcode != "getelementptr"):
                first, second = (self._exact(each, loops, names) for each in source.operands)
                return self.binary(source.opcode.replace("or", "add"), first, second, "i128")
        return self.cast("sext", Operand(operand.type, names.get(operand.value, operand.value)), "i128")

    def _probe(self, address: str, bytes: int) -> None:
        page = self.variable("i64", -(2**62))
        offset = self.binary("sub", address, self.load("i64", page))
        with self.unless(self.compare("ule", offset, _PAGE_BYTES - bytes)):
            self.require_call("@pglc_may_load", _FOOTPRINT, i64(address), i64(bytes))
            self.store("i64", self.binary("and", address, -_PAGE_BYTES), page)

    def _note(self, label: str, first: str, bytes: str, kind: int, slack: str | None = None) -> None:
        """Each place has a range that grows. The two ends of a summarised loop always share theirs."""
        if not slack:
            slack = "%pglc.slack"
            for loop in self._summarised_around(label):
                slack = self.select(self._is_first(loop), slack, abi.NEVER)
        growing = ptr(self.at(_RANGES, self.places * abi.RANGE_BYTES))
        self.call("void", "@pglc_note", _FOOTPRINT, growing, i64(first), i64(bytes), i64(slack), i32(kind))
        self.places += 1

    def _ahead(self, name: str) -> str:
        """The value of an induction variable in the next trip that is run."""
        return self._aheads.setdefault(name, f"%{self.fresh()}")

    def _go_round(self, loop: Loop, jumps: bool) -> None:
        self.store("i64", left := self.binary("sub", self.load("i64", self.budget), 1), self.budget)
        self.require(self.compare("sgt", left, 0))
        if not jumps or not (count := self.evolution.count(loop)):
            return
        first = self._is_first(loop)
        self.require(first)
        noted = (each for each, label in self.slice.noted.items() if label in loop.blocks)
        has_gaps = any(each in self.slice.loops for each in loop.children) or any(
            (step := self.evolution.step(each.address, loop)) is None or abs(step) > _DENSE_BYTES
            for each in noted
        )
        steps = self.binary("and", "%pglc.is_thorough", str(has_gaps).lower(), "i1", f"{first}.again")
        trips = self.select(steps, 1, self.trips(count, count.counter.value, count.bound))
        for each in self.body.function.blocks[loop.header].phis:
            if each in self.slice.instructions:
                self._advance(
                    Operand(each.type, each.name or ""), each.incoming[loop.latches[0]].value, trips
                )

    def _advance(self, induction: Operand, following: str, trips: str) -> None:
        (type, now), name = induction, self._ahead(induction.value)
        if following == now:
            self.freeze(induction, name)
            return
        if type == "ptr":
            step = self.binary("sub", self.integer(following), self.integer(now))
            self.at(now, self.binary("mul", step, trips), name=name)
            return
        step = self.cast("sext", Operand(type, self.binary("sub", following, now, type)), "i128")
        moved = self.binary("mul", step, self.cast("zext", i64(trips), "i128"), "i128")
        exact = self.binary("add", moved, self.cast("sext", induction, "i128"), "i128")
        self.cast("trunc", Operand("i128", exact), type, name)
        if type != "i64":
            self.require(self.compare("eq", exact, self.cast("sext", Operand(type, name), "i128"), "i128"))

    def _leap(self, state: Operand, following: str, trips: str) -> None:
        """The generator's step from 0 gives its addend, and that from 1 its factor as well."""
        steps = (self.recomputed(following, {state.value: each}) for each in "01")
        now, addend, both = (
            self.cast("zext", Operand(state.type, each), "i64") for each in (state.value, *steps)
        )
        far = self.call(
            "i64", "@pglc_leap", *map(i64, (now, self.binary("sub", both, addend), addend, trips))
        )
        kept = self.binary("and", far, self.binary("lshr", -1, 64 - self.checks.leaping[state.value]))
        self.freeze(Operand(state.type, self.cast("trunc", i64(kept), state.type)), self._ahead(state.value))

    def _ending(self) -> None:
        body, nexts = self.body, self.checks.carried.nexts
        self.start("pglc.next")
        done = self.binary("add", "%pglc.done", 1)
        self.branch(self.compare("eq", done, "%pglc.count"), "pglc.all", "pglc.more")
        self.start("pglc.more")
        is_iterated = body.whole in self.slice.iterated
        steps = self.binary("or", "%pglc.is_thorough", str(is_iterated).lower(), "i1", "%pglc.steps")
        later = self.select(steps, done, self.binary("sub", "%pglc.count", 1), name="%pglc.later")
        trips = self.binary("sub", later, "%pglc.done")
        for _, each in self.state:
            if is_iterated:
                self.freeze(Operand(each.type, nexts[each.value]), self._ahead(each.value))
            elif each.value in self.checks.leaping:
                self._leap(each, nexts[each.value], trips)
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
        finished = self.phi("i64", ("%pglc.count", "pglc.all"), ("%pglc.done", "pglc.exit"))
        self.variable(array_type(self.places * abi.RANGE_BYTES, "i8"), "zeroinitializer", 8, _RANGES)
        self.call("void", "@pglc_end_notes", _FOOTPRINT, ptr(_RANGES), i64(self.places))
        self.ret(i64(finished))
