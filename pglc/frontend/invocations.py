"""Lets a region call the module's functions that are not inlined: recursive, large or `noinline` ones.

The region fills a record, and calls a thunk in the host module that makes the original call. The passes never
see the callee's accesses, so it is shown here that they cannot meet the region's own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import product

from pglc.frontend.callees import may_set_errno
from pglc.frontend.effects import Effects, Reach, Summary
from pglc.frontend.effort import Effort
from pglc.frontend.instructions import Translator, Value, source_name
from pglc.ir.build import index, op, split_address
from pglc.ir.expr import ERRNO_TAG, Const, Expr, Tag, Var, are_other_members, load, tags_disjoint, var
from pglc.ir.llvm.instruction import Instruction, Operand, integer_of
from pglc.ir.llvm.layout import Layout, value_type
from pglc.ir.llvm.metadata import line_of, machine_of, may_be_int, notes_at
from pglc.ir.llvm.module import Function
from pglc.ir.llvm.writer import Writer, i64
from pglc.ir.remarks import WRITTEN, Obstacle, Refusal
from pglc.ir.stmt import Assign, Invoke, Stmt, Store, Touch
from pglc.ir.types import integer

LARGEST_COPY_BYTES = 256
_THUNK_CYCLES = 12.0


@dataclass(frozen=True)
class _Copy:
    """A struct or small variable that travels in the record, so that the region sees it read and written."""

    pointer: str
    bytes: int
    align: int
    reads: bool
    writes: bool


class Invocations:
    """The calls among some instructions of one function.

    In a loop, a call may write only what is copied for it. Otherwise it may write whatever the region's
    own statements leave alone, and each Invoke lists the earlier ones that it must follow.
    """

    def __init__(
        self,
        effects: Effects,
        effort: Effort,
        function: Function,
        instructions: Sequence[Instruction],
        in_loop: bool,
        runs_once: Callable[[], bool],
    ) -> None:
        self.effects, self.module, self.function = effects, effects.module, function
        self.effort, self.in_loop, self.runs_once = effort, in_loop, runs_once
        self.layout = Layout(self.module)
        self.thunks: dict[str, str] = {}
        self.calls: dict[Instruction, Summary] = {
            each: summary for each in instructions if (summary := effects.summary(each))
        }
        self.copies: dict[Instruction, dict[int, _Copy]] = {}
        self.reaches: dict[Instruction, list[Reach]] = {}
        self.guarded: dict[Instruction, set[str]] = {}
        self.precedes: dict[Instruction, set[Tag | None]] = {each: set() for each in self.calls}
        self.sets_errno = any(each.sets_errno for each in self.calls.values()) or any(
            may_set_errno(self.module, each) for each in instructions
        )
        if not self.calls:
            return
        own = {
            reach for each in instructions if each not in self.calls for reach in effects.of(function, each)
        }
        changing = {
            reach.root
            for each in instructions
            for reach in effects.of(function, each)
            if reach.written and reach.function is function
        }
        for call in self.calls:
            self.copies[call] = self._copies(call, changing) if in_loop else {}
            self.reaches[call] = self._uncopied(call)
            for each in self.copies[call].values():
                own.update(effects.behind(function, each.pointer, None, each.writes))
        for call in self.calls:
            self.guarded[call] = self._checked(call, own)

    def _copies(self, call: Instruction, changing: set[str]) -> dict[int, _Copy]:
        copies = {}
        pointers = {at: each.value for at, each in enumerate(call.call.args) if each.type == "ptr"}
        for number, pointer in pointers.items():
            is_result = call.call.attribute(number, "sret")
            if whole := is_result or call.call.attribute(number, "byval"):
                size, align = self.layout.size_and_alignment(whole)
                copies[number] = _Copy(pointer, size, align, not is_result, bool(is_result))
            elif (variable := self._variable(pointer)) and variable.name in changing:
                sharing = [at for at, other in pointers.items() if self._variable(other) is variable]
                writes = any(written for at in sharing for _, written in self.effects.through(call, at))
                size, align = self.layout.size_and_alignment(variable.element_type)
                copies[number] = _Copy(variable.name, size, align, True, writes)
        return {number: each for number, each in copies.items() if each.bytes <= LARGEST_COPY_BYTES}

    def _variable(self, pointer: str) -> Instruction | None:
        """The local variable that a pointer is into, if nothing else can lead to it."""
        root, *others = self.effects.provenance.roots(self.function, pointer) or {"null"}
        source = self.function.defined_by(root, "alloca")
        is_variable = source and not source.operands and not others
        return source if is_variable and not self.effects.escapes.of_value(self.function, root) else None

    def _uncopied(self, call: Instruction) -> list[Reach]:
        passed = (
            reach
            for number, argument in enumerate(call.call.args)
            if number not in self.copies[call]
            for tag, written in self.effects.through(call, number)
            for reach in self.effects.behind(self.function, argument.value, tag, written)
        )
        return sorted({*passed, *self.effects.elsewhere(call)}, key=lambda it: (not it.written, it.root))

    def _checked(self, call: Instruction, own: set[Reach]) -> set[str]:
        """The globals that the guard must show to be apart from what the region writes."""
        guarded = set()
        if self.function in self.calls[call].functions:
            raise self._refusal(call, "leads back to this loop")
        for theirs in self.reaches[call]:
            if theirs.written and self.in_loop:
                what = f"writes to {_named(theirs)}"
                raise self._refusal(
                    call, what, "have the function return that value, and store it in the loop itself", theirs
                )
            if (self.sets_errno or theirs.written) and self._may_load_errno(theirs):
                raise self._refusal(call, "follows a pointer that may lead to errno")
            for ours in own:
                if not (ours.written or theirs.written) or not self.effects.may_meet(ours, theirs):
                    continue
                if self.in_loop and tags_disjoint(ours.tag, theirs.tag):
                    if not (self._global_bytes(theirs.root) or are_other_members(ours.tag, theirs.tag)):
                        self.precedes[call].add(ours.tag)
                    continue
                if theirs.written or not self._global_bytes(theirs.root) or ours.root == theirs.root:
                    what = f"may read what the loop writes, through {_named(theirs)}"
                    raise self._refusal(call, what, None, theirs)
                guarded.add(theirs.root)
        return guarded

    def _may_be_errno(self, reach: Reach) -> bool:
        tag, provenance = reach.tag, self.effects.provenance.of_pointer(reach.function, reach.root)
        return provenance.objects is None and (tag is None or may_be_int(self.module, tag))

    def _may_load_errno(self, reach: Reach) -> bool:
        """Through a pointer that the guard cannot see."""
        function = reach.function
        if function is self.function or not self._may_be_errno(reach):
            return False
        roots = partial(self.effects.provenance.roots, function)
        return reach.tag is not None or any(
            reach.root in roots(each.value)
            for user in filter(_may_move_an_int, function.instructions)
            for each in (user.operands if user.callee else [user.address])
            if each.type == "ptr"
        )

    def _errno_touches(self, translator: Translator, call: Instruction) -> list[Stmt]:
        """The guard checks that no argument points to errno."""
        return [
            Touch(translator.scalar(argument), 4, ERRNO_TAG)
            for number, argument in enumerate(call.call.args)
            if argument.type == "ptr" and number not in self.copies[call]
            if not call.call.attribute(number, "byval") and _may_move_an_int(call)
            if any(
                self._may_be_errno(reach)
                and (
                    self.sets_errno or (tag and tag.types) or not self.function.defined_by(reach.root, "load")
                )
                for tag, written in self.effects.through(call, number)
                for reach in self.effects.behind(self.function, argument.value, tag, written)
            )
        ]

    def _global_bytes(self, name: str) -> int:
        return self.effects.provenance.of_pointer(self.function, name).readable_bytes if name[0] == "@" else 0

    def _refusal(
        self, call: Instruction, what: str, hint: str | None = None, reach: Reach | None = None
    ) -> Refusal:
        name, line = source_name("%" + call.call.callee[1:]), line_of(self.module, call)
        notes = notes_at(self.module, call, f"it calls `{name}()`")
        if reach and (access := self._access(call, reach)):
            verb = "writes" if reach.written else "reads"
            notes += notes_at(self.module, access, f"within that, it {verb} {WRITTEN}")
        reason = f"it calls `{name}()`{line}, which is not inlined and {what}"
        return Refusal(Obstacle.CALL, reason, hint, notes=notes)

    def _access(self, call: Instruction, reach: Reach) -> Instruction | None:
        """The load or store, in the functions that a call leads to, that a reach stands for."""

        def reaches(function: Function, access: Instruction) -> bool:
            own = (it for it in self.effects.of(function, access) if it[2:] == reach[2:])
            is_passed = reach.function is self.function and reach.root[0] != "@"
            return any(
                it.root not in function.definitions if is_passed else it.root == reach.root for it in own
            )

        functions = sorted(self.calls[call].functions, key=lambda it: (it.name != call.call.callee, it.span))
        accesses = (
            (it, each) for it in functions for each in it.instructions if each.opcode in ("load", "store")
        )
        return next((access for function, access in accesses if reaches(function, access)), None)

    def _follows(self, call: Instruction) -> frozenset[int]:
        calls = list(self.calls)
        return frozenset(
            number
            for number, earlier in enumerate(calls[: calls.index(call)])
            if any(
                (a.written or b.written) and self.effects.may_meet(a, b)
                for a, b in product(self.reaches[earlier], self.reaches[call])
            )
        )

    def translate(self, translator: Translator, call: Instruction) -> tuple[list[Stmt], Value]:
        record = _Record(self.layout)
        before: list[Stmt] = [
            Touch(translator.scalar(Operand("ptr", name)), self._global_bytes(name), None)
            for name in sorted(self.guarded[call])
        ]
        before += self._errno_touches(translator, call)
        after: list[Stmt] = []
        starts: dict[_Copy, int] = {}
        arguments = []
        for number, (text, argument) in enumerate(zip(call.call.texts, call.call.args, strict=True)):
            value = argument.value
            if copy := self.copies[call].get(number):
                base = translator.scalar(Operand("ptr", copy.pointer))
                if copy not in starts:
                    starts[copy] = record.copied(copy, base, before, after)
                root, offset = split_address(translator.scalar(argument))
                if value != copy.pointer and not (root is base and isinstance(offset, Const)):
                    raise self._refusal(call, "takes a pointer to a varying part of a local variable")
                inner = offset.value if value != copy.pointer and isinstance(offset, Const) else 0
                value = record.address(starts[copy] + inner)
            elif value[0] == "%":
                value = record.passed(argument.type, translator.value(argument))
            arguments.append(text.removesuffix(argument.value) + value)
        returned = record.called(call, arguments)
        summary = self.calls[call]
        invoke = Invoke(
            tuple(record.results.values()),
            translator.scalar(Operand("ptr", self._thunk(record.lines))),
            tuple(record.args.values()),
            tuple(record.args) + tuple(record.results),
            record.bytes,
            source_name("%" + call.call.callee[1:]),
            self.effort.cycles(self.function, call, summary.recurses, self.runs_once()) + _THUNK_CYCLES,
            summary.sets_errno,
            writes=any(each.written for each in self.reaches[call]),
            number=list(self.calls).index(call),
            follows=self._follows(call),
            precedes=frozenset(self.precedes[call]),
        )
        return [*before, invoke, *after], returned

    def _thunk(self, lines: list[str]) -> str:
        machine = machine_of(self.module, self.function)
        target = f'"target-cpu"="{machine.cpu}" "target-features"="{",".join(sorted(machine.features))}"'
        body = "\n".join([f"(ptr %record) nounwind uwtable {target} {{", *lines, "  ret void\n}\n"])
        name = f"@__pglc.call.{sha256(body.encode()).hexdigest()[:16]}"
        self.thunks[name] = f"define internal void {name}{body}"
        return name


def _may_move_an_int(instruction: Instruction) -> bool:
    """Or part of one, for all that its own types and sizes say."""
    if instruction.callee.startswith("@llvm.mem"):
        return (integer_of(instruction.values[2]) or 0) <= 4
    if instruction.opcode in ("load", "store"):
        return instruction.type in ("i8", "i16", "i32")
    return bool(instruction.callee) and not instruction.callee.startswith("@llvm.")


def _named(reach: Reach) -> str:
    return (
        "a pointer that it loads"
        if reach.function.defined_by(reach.root, "load")
        else f"`{source_name(reach.root)}`"
    )


class _Record(Writer):
    """The memory that a region shares with one thunk, and the thunk's instructions."""

    def __init__(self, layout: Layout) -> None:
        super().__init__("own")
        self.layout = layout
        self.bytes = 0
        self.args: dict[int, Expr] = {}
        self.results: dict[int, Var] = {}

    def _reserved(self, size: int, align: int) -> int:
        start = self.bytes + -self.bytes % align
        self.bytes = start + size
        return start

    def address(self, offset: int) -> str:
        return self.element("i8", "%record", i64(offset))

    def passed(self, type: str, lanes: Value) -> str:
        start = self._reserved(*self.layout.size_and_alignment(type))
        self.args |= {start + at * each.type.bytes: each for at, each in enumerate(lanes)}
        return self.load(type, self.address(start))

    def copied(self, copy: _Copy, base: Expr, before: list[Stmt], after: list[Stmt]) -> int:
        start, unit = self._reserved(copy.bytes, 64), integer(8 * min(copy.align, 8))
        for offset in range(0, copy.bytes, unit.bytes):
            address = op("ptradd", base, index(offset))
            if copy.reads:
                word = self.args[start + offset] = var("word", unit)
                before.append(Assign(word, load(unit, address, 1)))
            if copy.writes:
                word = self.results[start + offset] = var("word", unit)
                after.append(Store(address, word, 1))
        return start

    def called(self, call: Instruction, arguments: list[str]) -> Value:
        site, type = call.call, call.call.prefix[-1]
        call_it = partial(self.call, " ".join(site.prefix), site.callee, *arguments, suffix=site.suffix)
        if type == "void":
            call_it()
            return ()
        start = self._reserved(*self.layout.size_and_alignment(type))
        address = self.address(start)
        self.store(type, call_it(), address)
        returned = {}
        for offset, member in self.layout.members(type)[0] if "{" in type[:2] else [(0, type)]:
            held = value_type(member)
            for lane in range(held.lanes):
                returned[start + offset + lane * held.bytes] = var(source_name(site.callee), held.scalar)
        self.results |= returned
        return tuple(returned.values())
