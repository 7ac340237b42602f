"""Writes the function that runs one chunk of a coarse loop."""

from collections.abc import Callable, Sequence
from functools import partial

from pglc.backends.cpu.coarse import abi
from pglc.backends.cpu.coarse.callees import FRAMES_BYTES, WINDOWS_BYTES, checked_call
from pglc.backends.cpu.coarse.writer import CHUNK, FAIL, BodyWriter, Group, Header, grouped
from pglc.frontend.outline import Use
from pglc.ir.llvm.excerpt import unpromising, with_address
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.llvm.writer import UNALIGNED, VOLATILE, i32, i64, ptr
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.carried import FROM_ZERO, Event, Events
from pglc.passes.coarse.checks import Checks
from pglc.passes.coarse.memory import Access, Kind
from pglc.passes.coarse.ranges import is_dense, step_in_loop

_LARGEST_ON_STACK = 2048  # bytes. The host's frame has these variables too, and its stack may be small.

Span = Callable[[str, str], None]  # takes the first address as an integer, and the bytes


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


class Executor(BodyWriter):
    """The iteration in a loop, with its checks. `events` are logged under tags from `first_tag` on."""

    def __init__(self, checks: Checks, events: Events, first_tag: int, symbol: str) -> None:
        super().__init__(checks.body)
        self.checks, self.memory, self.events = checks, checks.memory, events
        self.tags = {each.label: (tag, each) for tag, each in enumerate(events.events, first_tag)}
        self.large, self.local_bytes = large_locals(checks)
        self.symbol = symbol
        self.before: dict[
            Instruction | str, list[Callable[[], None]]
        ] = {}  # an instruction, or a block's end
        self.moved: dict[Instruction, Instruction] = {}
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
        self.enter("pglc.loop")
        for start, (_, each) in zip(starts, state, strict=True):
            following = carried.nexts[each.value]
            self.phi(each.type, (start, "pglc.start"), (following, "pglc.again"), name=each.value)
        done = self.phi("i64", (0, "pglc.start"), ("%pglc.later", "pglc.again"))
        self.go(body.labels[0])
        self._plan_checks()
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
        self.start(f"{body.end}.end")
        self.go("pglc.next")
        self.start(FAIL)
        self.ret(i32(0))
        return self.text(header("i32", name, [ptr("%pglc.values"), ptr(CHUNK)]))

    def _block(self, label: str) -> None:
        body = self.body
        self.start(label)
        for each in body.block(label)[:-1]:
            if each in self.events.delayed or each is body.marker or self._is_dropped(each):
                continue
            for check in self.before.get(each, ()):
                check()
            is_partial = each.name in self.checks.carried.partial_values
            text = f"  {each.name} = {unpromising(each)}" if is_partial else self.moved.get(each, each).text
            if each.opcode == "phi":
                self.copy_phi(each, text)
            elif body.use(each) is Use.RECURSIVE:
                frame = str(self.local_bytes - FRAMES_BYTES)
                self.lines.append(checked_call(self.moved.get(each, each), self.symbol, frame))
            else:
                (
                    self.variables
                    if label == body.labels[0] and each.opcode == "alloca" and not each.operands
                    else self.lines
                ).append(text)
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
        self.enter(f"{label}.end")
        if label != body.end:
            self.lines.append(self.terminator(label))
        if label == body.labels[-1]:
            self.start("pglc.next")

    def _is_dropped(self, each: Instruction) -> bool:
        if self.body.use(each) is not Use.HINT:
            return each.name in self.large
        return "lifetime" not in each.callee or each.values[-1] in self.large

    def _plan_checks(self) -> None:
        checks, body = self.checks, self.body
        for group in grouped(body, checks.windowed, lambda each: each.label):
            is_range = self._step(group) is not None or group.bytes != "0"
            low, room = self.variable("i64", 0), self.variable("i64", 0)
            self._check(group, partial(self.check_window, low, room, is_range))
        for group in grouped(body, checks.writes if checks.may_undo else (), lambda each: each.label):
            direct = [each for each in group.accesses if each.instruction not in self.events.delayed]
            if direct == group.accesses and is_dense(self.memory, group.accesses[0], group.end - group.first):
                self._check(group, self._save_range)
                continue
            for each in direct:
                self.before.setdefault(each.instruction, []).append(partial(self._save, each))
        private = self.memory.of_kind(Kind.PRIVATE)
        for each in private:
            self._plan_private(each, private)
        local = (each for each in self.memory.of_kind(Kind.LOCAL) if each.writes and checks.may_stop)
        for group in grouped(body, local, lambda each: each.label):
            if group.base not in body.roots(group.base) or group.bytes != "0":
                self._check(group, partial(self._bound, body.roots(group.base)), is_exact=True)

    def _step(self, group: Group) -> int | None:
        return step_in_loop(self.memory, group.accesses[0]) if group.bytes == "0" else None

    def _check(self, group: Group, span: Span, is_exact: bool = False) -> None:
        """Once before the loop around the group, where its range is known there, or else each time."""
        body, first = (
            self.body,
            min(group.accesses, key=lambda each: each.instruction.block.instructions.index(each.instruction)),
        )
        loop, step = body.loops_around(first.label)[-1], self._step(group)
        size = group.end - group.first

        def each_time() -> None:
            span(self.integer(group.base, group.first), group.bytes if group.bytes != "0" else str(size))

        def at_once() -> None:
            count = self.memory.evolution.count(loop)
            assert count and step is not None
            names = {
                name: name for name, each in body.definitions.items() if each.block.label not in loop.blocks
            }
            names |= {
                each.name or "": each.incoming[body.preheader(loop)].value
                for each in body.function.blocks[loop.header].phis
            }
            trips = self.trips(
                count, *(self.recomputed(each, names) for each in (count.counter.value, count.bound))
            )
            reach = self.binary("mul", trips, abs(step))
            start = self.integer(self.recomputed(group.base, names), group.first)
            span(start if step >= 0 else self.binary("sub", start, reach), self.binary("add", reach, size))

        if step is None or (is_exact and not body.flow.dominates(first.label, loop.latches[0])):
            self.before.setdefault(first.instruction, []).insert(0, each_time)
        else:
            self.before.setdefault(body.preheader(loop), []).append(at_once)

    def _bound(self, roots: frozenset[str], first: str, bytes: str) -> None:
        """Past the loop's end an index can be anything, and a wild store could not be undone."""
        if len(roots) > 1:
            raise Refusal(Obstacle.ALIASING, "one pointer leads to several of an iteration's own arrays")
        source = self.body.definitions[min(roots)]
        size = str(self.body.layout.size(source.element_type)) if source.opcode == "alloca" else "1"
        for each in source.operands:
            size = self.binary("mul", size, self.cast("zext", each, "i64"))
        self.require_within(self.binary("sub", first, self.integer(min(roots))), bytes, size)

    def _reserve(self, log: int, words: int) -> str:
        """Room at the end of a log. The caller moves that end past it."""
        end = self.at(CHUNK, log)
        limit, used = (self.integer(self.load("ptr", end, at)) for at in (abi.LOG_LIMIT, 0))
        with self.unless(self.compare("uge", self.binary("sub", limit, used), 8 * words)):
            self.require_call("@pglc_grow", ptr(end), i64(8 * words))
        return self.load("ptr", end)

    def _save_range(self, first: str, bytes: str) -> None:
        self.require_call("@pglc_save", ptr(CHUNK), ptr(self.cast("inttoptr", i64(first), "ptr")), i64(bytes))

    def _save(self, store: Access) -> None:
        if store.size not in (1, 2, 4, 8):
            self._save_range(self.integer(store.address), store.bytes)
            return
        entry, type = self._reserve(abi.UNDO, 2), f"i{8 * (store.size or 0)}"
        self.store(type, self.load(type, store.address, how=UNALIGNED), entry)
        tagged = self.binary("or", self.integer(store.address), (store.size or 0) << abi.TAG_SHIFT)
        self.store("i64", tagged, entry, 8)
        if self.checks.may_stop:  # the log is read after a fault
            self.signal_fence()
        self.store("ptr", self.at(entry, 16), CHUNK, abi.UNDO)
        if self.checks.may_stop:
            self.signal_fence()

    def _plan_private(self, access: Access, private: Sequence[Access]) -> None:
        """It goes to the chunk's copy, where only what the chunk has written may be read."""
        root, loop = self.memory.root(access), self.body.loops_around(access.label)[-1]
        array, first, size, copy = self.private[self.checks.privates.index(root)]
        is_mixed = any(
            each.writes != access.writes and each.label in loop.blocks and self.memory.root(each) == root
            for each in private
        )
        is_covered = not is_mixed and is_dense(self.memory, access, access.size or 0)

        def in_runtime(start: str, bytes: str) -> None:
            arguments = ptr(array), i64(start), i64(bytes), i32(int(access.writes))
            self.require_call("@pglc_in_private", *arguments, type="ptr")

        def move() -> None:
            offset = self.binary("sub", self.integer(access.address), first)
            address = self.at(copy, offset)
            instruction = access.instruction
            self.moved[instruction] = with_address(
                self.moved.get(instruction, instruction), address, access.number
            )
            if is_covered:
                return
            if not access.size or access.size > 16:
                in_runtime(self.integer(access.address), access.bytes)
                return
            self.require(self.compare("ult", offset, size))
            self.require(self.compare("ule", self.binary("add", offset, access.size), size))
            type, marks = f"i{8 * access.size}", self.at(address, size)
            if access.writes:
                self.store(type, -1, marks, how=UNALIGNED)
            else:
                self.require(self.compare("eq", self.load(type, marks, how=UNALIGNED), -1, type))

        if is_covered:
            self._check(grouped(self.body, [access], id)[0], in_runtime)
        self.before.setdefault(access.instruction, []).append(move)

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
