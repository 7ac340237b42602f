"""Writes the function that runs one chunk of a coarse loop."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.callees import FRAMES_BYTES, WINDOWS_BYTES, checked_call
from pglc.backends.cpu.coarse.hoisting import early
from pglc.backends.cpu.coarse.reads import Reads
from pglc.backends.cpu.coarse.writer import CHUNK, FAIL, ChunkWriter, Group, Header, end_of, grouped
from pglc.frontend.outline import Use
from pglc.ir.llvm.excerpt import unpromising, with_address
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.writer import UNALIGNED, VOLATILE, i32, i64, ptr
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.carried import FROM_ZERO, Event, Events
from pglc.passes.coarse.checks import Checks
from pglc.passes.coarse.memory import Access, Kind
from pglc.passes.coarse.ranges import is_dense, step_in_chunk

_LARGEST_ON_STACK = 2048  # bytes. The host's frame has these variables too, and its stack may be small.
_IS_TRUSTED = "%pglc.is_trusted"  # see PGLC_LOOP_STEADY_SCRATCH
_IS_LATER = "%pglc.is_later"  # than the chunk's first iteration
_IS_REPEAT = "%pglc.is_repeat"  # whether an earlier iteration has had its scratch arrays checked


def large_locals(checks: Checks) -> tuple[dict[str, int], int]:
    """The offset of each in the chunk's own memory, and the bytes that they all take."""
    body, offsets = checks.body, {}
    end, largest = (WINDOWS_BYTES, -1) if body.callees else (0, _LARGEST_ON_STACK)
    for each in body.block(body.labels[0]):
        if (
            each.opcode == "alloca"
            and not each.operands
            and (size := body.layout.size(each.element_type)) > largest
        ):
            if each.align > 64:
                raise Refusal(Obstacle.OPERATION, "it has a variable with a very large alignment")
            offsets[each.name or ""], end = end, end + size + -size % 64
    return offsets, end + FRAMES_BYTES * bool(body.callees)


class Executor(ChunkWriter):
    """The iteration in a loop, with its checks. `events` are logged under tags from `first_tag` on."""

    def __init__(self, checks: Checks, events: Events, first_tag: int, symbol: str) -> None:
        super().__init__(checks)
        self.events = events
        self.tags = {each.label: (tag, each) for tag, each in enumerate(events.events, first_tag)}
        self.large, self.local_bytes = large_locals(checks)
        self.symbol = symbol
        self.moved: dict[Instruction, Instruction] = {}
        self.extents: dict[Instruction, tuple[str, str]] = {}  # variables, for what is allocated on the way
        self.private: list[tuple[str, str, str, str]] = []

    def function(self, header: Header, name: str) -> str:
        body, carried = self.body, self.checks.carried
        self.load_fixed("%pglc.values")
        for at in range(len(self.checks.privates)):
            array = self.at(CHUNK, abi.PRIVATES + at * abi.PRIVATE_BYTES)
            self.private.append(
                (array, self.load("i64", array), self.load("i64", array, 8), self.load("ptr", array, 16))
            )
        for variable, offset in self.large.items():
            self.at(self.load("ptr", CHUNK, abi.LOCALS), offset, name=variable)
        if body.callees:
            self.call("void", "@pglc_close_windows", ptr(CHUNK), i64(WINDOWS_BYTES))
        state = [(at, each) for at, each in enumerate(body.state) if each.value not in carried.ordered]
        starts = [
            "0"
            if carried.partials.get(each.value) in FROM_ZERO
            else self.load(each.type, CHUNK, abi.STATE + 8 * at)
            for at, each in state
        ]
        count = self.load("i64", CHUNK, abi.ITERATIONS)
        self.compare("ne", self.load("i64", CHUNK, abi.IS_TRUSTED), 0, name=_IS_TRUSTED)
        self._plan_checks(count)
        self.enter("pglc.loop")
        for start, (_, each) in zip(starts, state, strict=True):
            self.phi(
                each.type, (start, "pglc.start"), (carried.nexts[each.value], "pglc.again"), name=each.value
            )
        done = self.phi("i64", (0, "pglc.start"), ("%pglc.later", "pglc.again"))
        self.binary("or", self.compare("ne", done, 0, name=_IS_LATER), _IS_TRUSTED, "i1", _IS_REPEAT)
        self.go(body.labels[0])
        for label in body.labels:
            self._block(label)
        later = self.binary("add", done, 1, name="%pglc.later")
        if self.checks.may_stop:
            self.store("i64", later, CHUNK, abi.FINISHED)
            self.poll()
        self.enter("pglc.again")
        self.branch(self.compare("eq", later, count), "pglc.finish", "pglc.loop")
        self.start("pglc.finish")
        for at, each in state:
            self.store(each.type, carried.nexts[each.value], CHUNK, abi.STATE + 8 * at)
        self.ret(i32(1))
        self.start(end_of(body.end))
        self.go("pglc.next")
        self.start(FAIL)
        self.ret(i32(0))
        return self.text(header("i32", name, [ptr("%pglc.values"), ptr(CHUNK)]))

    def _block(self, label: str) -> None:
        body = self.body
        self.start(label)
        kept = (
            each
            for each in body.block(label)[:-1]
            if each not in self.events.delayed and each is not body.marker
        )
        instructions = dict.fromkeys(each for each in kept if not self._is_dropped(each))
        phis = [(each, True) for each in instructions if each.opcode == "phi"]
        hoisted = list(early(self.memory, list(instructions), self.before))
        for each, is_written in (*phis, *hoisted, *((each, True) for each in instructions)):
            for check in self.before.pop(each, ()):
                check()
            if is_written and each in instructions:
                del instructions[each]
                self._write(each)
        if label in self.tags:
            self._log(*self.tags[label])
        for check in self.before.get(label, ()):
            check()
        loop = body.loops_around(label)[-1]
        if (
            self.checks.may_stop
            and label in loop.latches
            and label != body.end
            and (loop.children or not self.memory.evolution.count(loop))
        ):
            self.poll()
        self.enter(end_of(label))
        if label != body.end:
            self.lines.append(self.terminator(label))
        if label == body.labels[-1]:
            self.start("pglc.next")

    def _write(self, each: Instruction) -> None:
        body, moved = self.body, self.moved.get(each, each)
        text = (
            f"  {each.name} = {unpromising(each)}"
            if each.name in self.checks.carried.partial_values
            else moved.text
        )
        if each.opcode == "phi":
            self.copy_phi(each, text)
        elif body.use(each) is Use.RECURSIVE:
            self.lines.append(checked_call(moved, self.symbol, str(self.local_bytes - FRAMES_BYTES)))
        elif each.block.label == body.labels[0] and each.opcode == "alloca" and not each.operands:
            self.variables.append(text)
        else:
            self.lines.append(text)
        if each in self.extents:
            for value, variable in zip(self.extent(self.body, each), self.extents[each], strict=True):
                self.store("i64", value, variable)

    def _is_dropped(self, each: Instruction) -> bool:
        if self.body.use(each) is not Use.HINT:
            return each.name in self.large
        return "lifetime" not in each.callee or each.values[-1] in self.large

    def _plan_checks(self, count: str) -> None:
        checks, body = self.checks, self.body
        Reads(self).plan()
        for group in grouped(body, checks.writes if checks.may_undo else (), lambda each: each.label):
            direct = [each for each in group.accesses if each.instruction not in self.events.delayed]
            size = group.end - group.first if direct == group.accesses else 0
            step = step_in_chunk(self.memory, group.accesses[0])
            if step and abs(step) <= size and checks.steady.runs_alike(group.earliest.label):
                self.before.setdefault(group.earliest.instruction, []).append(
                    partial(self._save_all, group, step, count)
                )
            elif is_dense(self.memory, group.accesses[0], size):
                self.check(group, self._save_range)
            else:
                for each in direct:
                    self.before.setdefault(each.instruction, []).append(partial(self._save, each))
        for root in checks.privates:
            self._plan_private(root)
        local = (each for each in self.memory.of_kind(Kind.LOCAL) if each.writes and checks.may_stop)
        for group in grouped(body, local, lambda each: each.label):
            if group.base not in body.roots(group.base) or group.bytes != "0":
                self._plan_bound(group)

    def _plan_bound(self, group: Group) -> None:
        """Past the loop's end an index can be anything, and a wild store could not be undone."""
        sources = [self.body.definitions[each] for each in sorted(self.body.roots(group.base))]
        for each in sources:
            if each.operands and each not in self.extents:
                self.extents[each] = self.variable("i64", 0), self.variable("i64", 0)

        def bound(first: str, bytes: str) -> None:
            fits = "false"
            for each in sources:
                start, size = (
                    (self.load("i64", it) for it in self.extents[each])
                    if each.operands
                    else self.extent(self.body, each)
                )
                offset = self.binary("sub", first, start)
                starts, ends = (
                    self.compare("ule", offset, size),
                    self.compare("ule", bytes, self.binary("sub", size, offset)),
                )
                fits = self.binary("or", fits, self.binary("and", starts, ends, "i1"), "i1")
            self.require(fits)

        self.check(group, bound, is_exact=True)

    def _reserve(self, log: int, words: int) -> str:
        """Room at the end of a log. The caller moves that end past it."""
        end = self.at(CHUNK, log)
        limit, used = (self.integer(self.load("ptr", end, at)) for at in (abi.LOG_LIMIT, 0))
        with self.unless(self.compare("uge", self.binary("sub", limit, used), 8 * words)):
            self.require_call("@pglc_grow", ptr(end), i64(8 * words))
        return self.load("ptr", end)

    def _when_undone(self) -> AbstractContextManager[None]:
        """A chunk that can fail only by its scratch arrays needs no undoing once those are trusted."""
        return nullcontext() if self.checks.may_fail_if_trusted else self.unless(_IS_TRUSTED)

    def _save_range(self, first: str, bytes: str) -> None:
        with self._when_undone():
            address = ptr(self.cast("inttoptr", i64(first), "ptr"))
            self.require_call("@pglc_save", ptr(CHUNK), address, i64(bytes))

    def _save_all(self, group: Group, step: int, count: str) -> None:
        """The first iteration saves what all `count` of them will write."""
        with self.unless(_IS_LATER):
            self.span(group, {group.base: group.base}, self.binary("sub", count, 1), step, self._save_range)

    def _save(self, store: Access) -> None:
        if store.size not in (1, 2, 4, 8):
            self._save_range(self.integer(store.address), store.bytes)
            return
        with self._when_undone():
            entry, type = self._reserve(abi.UNDO, 2), f"i{8 * (store.size or 0)}"
            self.store(type, self.load(type, store.address, how=UNALIGNED), entry)
            tagged = self.binary("or", self.integer(store.address), (store.size or 0) << abi.TAG_SHIFT)
            self.store("i64", tagged, entry, 8)
            if self.checks.may_stop:  # the log is read after a fault
                self.signal_fence()
            self.store("ptr", self.at(entry, 16), CHUNK, abi.UNDO)
            if self.checks.may_stop:
                self.signal_fence()

    def _plan_private(self, root: str | None) -> None:
        """Accesses go to the chunk's copy, where only what the chunk has written may be read."""
        body, memory = self.body, self.memory
        accesses = [each for each in memory.of_kind(Kind.PRIVATE) if memory.root(each) == root]
        array, first, size, copy = self.private[self.checks.privates.index(root)]
        when_due = (
            partial(self.unless, _IS_REPEAT)
            if all(map(self.checks.steady.holds_for, accesses))
            else nullcontext
        )

        def in_runtime(writes: bool, start: str, bytes: str) -> None:
            with when_due():
                arguments = ptr(array), i64(start), i64(bytes), i32(int(writes))
                self.require_call("@pglc_in_private", *arguments, type="ptr")

        def move(access: Access) -> None:
            offset = self.binary("sub", self.integer(access.address), first)
            address, old = self.at(copy, offset), access.instruction
            self.moved[old] = with_address(self.moved.get(old, old), address, access.number)
            if access in covered:
                return
            if not access.size or access.size > 16:
                in_runtime(access.writes, self.integer(access.address), access.bytes)
                return
            with when_due():
                self.require_within(offset, str(access.size), size)
                type, marks = f"i{8 * access.size}", self.at(address, size)
                if access.writes:
                    self.store(type, -1, marks, how=UNALIGNED)
                else:
                    self.require(self.compare("eq", self.load(type, marks, how=UNALIGNED), -1, type))

        groups = grouped(body, accesses, lambda each: (each.label, each.writes), gap=0)
        covered: set[Access] = set()
        for group in sorted(groups, key=lambda each: each.accesses[0].writes):
            if self._is_checked_ahead(group, groups):
                covered.update(group.accesses)
                self.check(group, partial(in_runtime, group.accesses[0].writes))
        for each in accesses:
            self.before.setdefault(each.instruction, []).append(partial(move, each))

    def _is_checked_ahead(self, group: Group, groups: Sequence[Group]) -> bool:
        """Whether a scratch array's marks can be read or set before the loop, for all of its trips.

        In a loop that both reads and writes the array, that holds only if each trip updates its own elements.
        """
        loop = self.body.loops_around(group.accesses[0].label)[-1]
        inside = [each for each in groups if each.accesses[0].label in loop.blocks]
        is_mixed = len({each.accesses[0].writes for each in inside}) > 1
        is_update = len({(each.base, each.first, each.end, each.accesses[0].label) for each in inside}) == 1
        return (is_update or not is_mixed) and is_dense(
            self.memory, group.accesses[0], group.end - group.first
        )

    def _log(self, tag: int, event: Event) -> None:
        words = [i64(tag), *map(self.body.operand, event.inputs)]
        if keeps_errno(self.checks, event):
            errno = self.call("ptr", "@__errno_location")
            words.append(i32(self.load("i32", errno, how=VOLATILE)))
            self.store("i32", 0, errno, how=VOLATILE)
        entry = self._reserve(abi.EVENTS, len(words))
        for at, each in enumerate(words):
            self.store(*each, entry, 8 * at)
        self.store("ptr", self.at(entry, 8 * len(words)), CHUNK, abi.EVENTS)


def keeps_errno(checks: Checks, event: Event) -> bool:
    """Output may set errno, so what the chunk has set it to must come first."""
    return checks.sets_errno and not set(event.instructions).isdisjoint(checks.carried.outputs)
