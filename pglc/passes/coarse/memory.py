"""Sorts the memory accesses of an iteration by what can be done about them."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property, partial

from pglc.frontend.outline import SLOT_TYPES, WRITE_WORD, Use
from pglc.ir.expr import DIVISIONS, Tag, tags_disjoint
from pglc.ir.llvm.excerpt import string_in, substituted, unpromising
from pglc.ir.llvm.instruction import Instruction, integer_of
from pglc.ir.llvm.metadata import access_tag
from pglc.ir.remarks import Obstacle, Refusal
from pglc.passes.coarse.body import Body, Values
from pglc.passes.coarse.evolution import Evolution

LARGEST_CELL_BYTES = 256


class Kind(Enum):
    LOCAL = auto()  # memory that lasts for one iteration, or that is constant
    FIXED = auto()  # read at one address that the loop is not seen to write, so it can be read beforehand
    CELL = auto()  # written at one address, so it can be a variable
    PRIVATE = auto()  # scratch memory that every iteration writes afresh
    SHARED = auto()


@dataclass(frozen=True)
class Access:
    """`bytes` is a constant or a 64-bit value. `number` is the address's place among a call's arguments."""

    instruction: Instruction
    address: str
    bytes: str
    writes: bool
    tag: Tag | None
    number: int = 0

    @property
    def size(self) -> int | None:
        return integer_of(self.bytes)

    @property
    def label(self) -> str:
        return self.instruction.block.label


def is_local(body: Body, root: str) -> bool:
    source = body.definitions.get(root)
    return bool(source and (source.opcode == "alloca" or body.use(source) is Use.ALLOCATE))


def is_constant(body: Values, root: str) -> bool:
    return root in body.module.variables and body.module.variables[root].is_constant


def accesses_of(body: Values, each: Instruction) -> list[Access]:
    if each.opcode in ("load", "store"):
        if each.address.type != "ptr" or "x86_fp80" in each.type:
            raise Refusal(Obstacle.OPERATION, "it uses a long double, or another address space")
        size = body.layout.stored_size(each.type)
        return [
            Access(each, each.address.value, str(size), each.opcode == "store", access_tag(body.module, each))
        ]
    if body.use(each) is Use.RECURSIVE:
        copied = ((at, each.call.attribute(at, "byval")) for at in range(len(each.operands)))
        return [
            Access(each, each.values[at], str(body.layout.size(type)), False, None, at)
            for at, type in copied
            if type
        ]
    if body.use(each) is not Use.COPY:
        return []
    if each.operands[2].type != "i64":
        raise Refusal(Obstacle.OPERATION, "it copies or fills memory with a length that is not a size_t")
    numbers = (1, 0) if each.operands[1].type == "ptr" else (0,)
    return [Access(each, each.values[at], each.values[2], at == 0, None, at) for at in numbers]


def can_be_delayed_or_done(body: Body, call: Instruction) -> bool:
    """Of a call whose use is known. What it does with its pointers decides whether a chunk can make it."""
    use, callee = body.use(call), call.callee
    pointers = [each.value for each in call.operands if each.type == "ptr"]
    roots = [root for each in pointers for root in body.roots(each)]
    texts = [string_in(body.module, each) or "" for each in roots]
    if use in (Use.STRING, Use.OUTPUT) and any(_has_effects(each) for each in texts):
        return False
    if use is Use.OUTPUT:
        first_is_stream = callee.lstrip("@_").startswith(("fprintf", "fflush"))
        has_stream = first_is_stream or callee in ("@fputs", "@fputc", "@putc", "@fwrite", WRITE_WORD)
        data = pointers[first_is_stream:] if first_is_stream or not has_stream else pointers[:-1]
        are_constant = all(is_constant(body, root) for each in data for root in body.roots(each))
        has_format = "printf" not in callee or string_in(body.module, data[0]) is not None
        return are_constant and has_format and not body.users.get(call.name or "")
    if use is Use.STRING and callee.endswith("printf"):  # its format must be in sight
        written, format, *_ = pointers
        if not string_in(body.module, format) or not all(
            is_local(body, each) for each in body.roots(written)
        ):
            return False
    return use not in (Use.STRING, Use.FREE) or all(
        is_local(body, each) or is_constant(body, each) or each == "null" for each in roots
    )


def _is_pure_beside(body: Body, first: Instruction, other: Instruction) -> bool:
    return other.block is first.block and body.is_pure(other)


def _has_effects(format: str) -> bool:
    """%n writes through a pointer, and %m reads errno."""
    conversions = (
        each.lstrip("0123456789$#-+ '.*hlLqjzt")[:1] for each in format.replace("%%", "").split("%")[1:]
    )
    return not {"n", "m"}.isdisjoint(conversions)


class Memory:
    """Every sorting is a guess that the inspector checks: memory of two kinds must not overlap.

    Unless it `promotes`, nothing is FIXED or a CELL, since those have been taken out already.
    """

    def __init__(self, body: Body, promotes: bool) -> None:
        self.body, self.promotes = body, promotes
        self.accesses = [access for each in body.instructions for access in accesses_of(body, each)]
        self._local = {each for each in self.accesses if self._is_local(each)}
        self._outside = [each for each in self.accesses if each not in self._local]
        self._outside_loads = {
            each.instruction for each in self._outside if each.instruction.opcode == "load"
        }
        self._parameters = {each.value for each in body.fixed}
        unsteady = {each.instruction.name for each in self._local if self._is_written_memory(each)}
        self._changing = frozenset(filter(None, unsteady)) | {
            each.name for each in body.instructions if each.name and is_local(body, each.name)
        }
        while True:
            self.evolution = Evolution(body, self._changing)
            self.fixed = cache(self._fixed)
            self._named: dict[str, str] = {}
            self.kinds = self._sorted()
            changing = {
                each.instruction.name
                for each, kind in self.kinds.items()
                if each.instruction.opcode == "load" and kind is not Kind.LOCAL
                if kind in (Kind.CELL, Kind.PRIVATE)
                or (kind is Kind.SHARED and promotes and self.fixed(each.instruction.name))
            }
            if changing <= self._changing:
                return
            self._changing |= set(filter(None, changing))

    def of_kind(self, kind: Kind) -> list[Access]:
        return [each for each in self.accesses if self.kinds[each] is kind]

    def _is_local(self, access: Access) -> bool:
        roots = self.body.roots(access.address)
        if all(
            is_local(self.body, each) or (is_constant(self.body, each) and not access.writes)
            for each in roots
        ):
            return True
        if any(is_local(self.body, each) for each in roots):
            raise Refusal(
                Obstacle.ALIASING, "one pointer may point either to a local variable of the loop or elsewhere"
            )
        return False

    def _is_written_memory(self, access: Access) -> bool:
        return not all(is_constant(self.body, each) for each in self.body.roots(access.address))

    def _fixed(self, value: str) -> str | None:
        """If a value is the same throughout the loop, the first of those that are computed as it is."""
        if value[0] != "%" or value in self._parameters:
            return value
        source = self.body.definitions.get(value)
        if not source or value in self._changing or source.opcode in DIVISIONS:
            return None
        is_fetched = self.promotes and source.type in SLOT_TYPES and source in self._outside_loads
        if not (self.body.is_pure(source) or is_fetched):
            return None
        operands = {each: self.fixed(each) for each in source.values}
        if None in operands.values():
            return None
        return self._named.setdefault(
            substituted(unpromising(source), {a: b or a for a, b in operands.items()}), value
        )

    def place(self, access: Access) -> tuple[str, int, int] | None:
        """A base and a small range of offsets, if those are the same throughout the loop."""
        base, offset = self.body.base_and_offset(access.address)
        fixed = self.fixed(base) if access.size and access.size <= LARGEST_CELL_BYTES else None
        return (fixed, offset, offset + (access.size or 0)) if fixed else None

    def root(self, access: Access) -> str | None:
        first, *others = (self.fixed(each) for each in self.body.roots(access.address))
        return first if all(each == first for each in others) else None

    def repeats(self, access: Access) -> bool:
        """Whether every iteration uses the same addresses."""
        return access.address not in self.evolution.varying(self.body.whole)

    def _sorted(self) -> dict[Access, Kind]:
        kinds = dict.fromkeys(self._local, Kind.LOCAL)
        by_root: dict[str | None, list[Access]] = {}
        for each in self._outside:
            by_root.setdefault(self.root(each), []).append(each)
        for root, accesses in by_root.items():
            kinds |= self._sorted_within(accesses) if root else dict.fromkeys(accesses, Kind.SHARED)
        return kinds

    def _sorted_within(self, accesses: list[Access]) -> dict[Access, Kind]:
        """Of the accesses through one root."""
        places = {each: self.place(each) for each in accesses}
        moving = [each for each in accesses if not places[each]]
        plain_stores = [each for each in accesses if each.writes and each.instruction not in self.updates]
        scratch = [
            store
            for store in plain_stores
            if self.repeats(store)
            if not places[store]
            or any(not each.writes and not tags_disjoint(each.tag, store.tag) for each in moving)
        ]
        kinds = {}
        for each in accesses:
            if any(not tags_disjoint(each.tag, store.tag) for store in scratch):
                kinds[each] = Kind.PRIVATE
            elif not (self.promotes and places[each]) or any(
                store.writes and not tags_disjoint(each.tag, store.tag) for store in moving
            ):
                kinds[each] = Kind.SHARED
        rest = {each: place for each, place in places.items() if place and each not in kinds}
        cells = [each for each in rest if each.writes]
        others = {each: place for each, place in rest.items() if not each.writes}
        for cell in cells:
            base, first, end = rest[cell]
            for each in [it for it, (b, f, e) in others.items() if b == base and f < end and first < e]:
                cells.append(each)
                del others[each]
        for each in rest:
            is_hoisted = each.instruction.opcode == "load" and self.fixed(each.instruction.name)
            kinds[each] = Kind.CELL if each not in others else Kind.FIXED if is_hoisted else Kind.SHARED
        return kinds

    @cached_property
    def updates(self) -> dict[Instruction, None]:
        """The loads, arithmetic and stores of statements such as `*p += v`, where nothing else needs `*p`."""
        found: dict[Instruction, None] = {}
        body = self.body
        for load in (each.instruction for each in self._outside if each.instruction.opcode == "load"):
            names = body.reached_from([load.name or ""], partial(_is_pure_beside, body, load))
            users = [user for name in names for user in body.users.get(name, ())]
            stores = [each for each in users if each.name not in names]
            if stores and all(
                each.opcode == "store" and each.block is load.block and each.address == load.address
                for each in stores
            ):
                found |= dict.fromkeys((load, *users))
        return found
