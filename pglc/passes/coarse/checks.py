"""Decides how each access of an iteration is shown to be safe, and whether all that is worth it.

Every write is noted by the inspector. A read is noted too where that is cheap. Otherwise the chunk itself
checks, before it reads, that the address lies in a *window* that no other chunk writes. So no chunk ever sees
a value that the original loop would not, unless an earlier iteration stops.
"""

from collections.abc import Mapping, Sequence, Set
from functools import cached_property, partial
from itertools import filterfalse, product

from pglc.frontend.callees import may_set_errno
from pglc.frontend.outline import SLOT_TYPES, Use
from pglc.ir.expr import tags_disjoint
from pglc.ir.llvm.instruction import Instruction
from pglc.ir.remarks import Note, Obstacle, Refusal
from pglc.passes.coarse.blame import notes_on, notes_on_carried, notes_on_conflicts
from pglc.passes.coarse.body import Body
from pglc.passes.coarse.carried import Carried, Events
from pglc.passes.coarse.congruence import modulus_bits
from pglc.passes.coarse.evolution import LINEAR, Count
from pglc.passes.coarse.memory import Access, Kind, Memory, is_local
from pglc.passes.coarse.pointees import Pointees
from pglc.passes.coarse.slicing import Slice, Slicer, Unsliceable
from pglc.passes.coarse.steady import Steady
from pglc.passes.coarse.trial import certain_conflict

MOST_PRIVATES = 16
_MOST_INSPECTION = 0.3  # of an iteration's cycles
_MOST_REPLAY = 0.35
_HIDING = ("ptrtoint", "insertvalue", "insertelement")


class Checks:
    """`objects` are the parameters and globals that each lead to an object of their own.

    The `pointees` are the objects that the whole module shows other pointers to lead to. `cell_roots` lead to
    the state that lives in memory. `sizes` are those of the objects that are variables. The original
    iteration takes `saved_cycles` more, in the library's functions.
    """

    def __init__(
        self,
        body: Body,
        objects: Set[str],
        pointees: Pointees,
        cell_roots: Set[str],
        sizes: Mapping[str, int],
        saved_cycles: float,
    ) -> None:
        self.body, self.objects, self.pointees, self.sizes = body, objects, pointees, sizes
        self.updated_wholes: dict[str, int] = {}
        self.has_unnoted_updates = False
        self.memory = memory = Memory(body, promotes=False)
        self.steady = Steady(body)
        self.carried = Carried(self.steady)
        generators = (
            each for each in self.carried.producers if not memory.evolution.is_induction(each, body.whole)
        )
        self.leaping = {
            each: bits
            for each in generators
            if (bits := modulus_bits(self.steady, each, self.carried.nexts[each]))
        }
        self.slicer = Slicer(memory, sizes, self.leaping)
        self.cycles = body.cost(body.instructions) + saved_cycles
        self.writes = [each for each in memory.of_kind(Kind.SHARED) if each.writes]
        private = memory.of_kind(Kind.PRIVATE)
        self.privates = list(dict.fromkeys(map(memory.root, private)))
        self._all_writes = [each for each in (*self.writes, *private) if each.writes]
        self._written_roots = {
            *cell_roots,
            *(root for each in (*self.writes, *private) for root in body.roots(each.address)),
        }
        stops = [each for each in body.labels if body.stops_at(each)]
        self.guards = [each for each in stops if self._is_guard(each)]
        stops = [each for each in stops if each not in self.guards]
        self.exit, self.count = self._exit(stops)
        self.has_stops = any(each != self.exit for each in stops)
        self.may_stop = self.has_stops or bool(body.callees)
        self._check_locals()
        self._check_privates()
        self.events = Events(self.carried, ())
        self.deferring = self._deferring()
        self._check_neighbours()
        self._inspect_writes()
        self.windowed = [
            each for each in memory.of_kind(Kind.SHARED) if not each.writes and not self._is_settled(each)
        ]
        self._check_worth(bool(cell_roots))

    @property
    def slice(self) -> Slice:
        return self.slicer.slice

    @cached_property
    def sets_errno(self) -> bool:
        called = (each for callee in self.body.callees for each in callee.flow.instructions_of())
        calls = (
            each
            for each in (*self.body.instructions, *called)
            if each.callee and not each.callee.startswith("@llvm.")
        )
        uses = (Use.STRING, Use.OUTPUT, Use.ALLOCATE)
        return any(
            self.body.use(each) in uses or may_set_errno(self.body.module, each) or each.callee[1] == "c"
            for each in calls
        )

    @cached_property
    def may_undo(self) -> bool:
        return bool(self.privates) or self.may_fail_if_trusted

    @cached_property
    def may_fail_if_trusted(self) -> bool:
        """Whether a chunk can fail even where steady scratch arrays have been checked already."""
        has_logs = self.events.events or self.deferring
        return bool(
            self.may_stop or self.windowed or has_logs or (self.privates and not self.has_steady_scratch)
        )

    @cached_property
    def has_steady_scratch(self) -> bool:
        accesses = self.memory.of_kind(Kind.PRIVATE)
        return bool(accesses) and not self.may_stop and all(map(self.steady.holds_for, accesses))

    @property
    def suspects(self) -> tuple[Note, ...]:
        """The accesses that may meet another iteration's. None is known unless positions are kept."""
        return tuple(notes_on_conflicts(self.memory, self.writes))

    def is_update(self, access: Access) -> bool:
        return bool(self.deferring) and access.instruction in self._updates

    def is_written_through(self, address: str) -> bool:
        return not self._written_roots.isdisjoint(self.body.roots(address))

    def may_meet_write(self, read: Access) -> bool:
        roots = self.body.roots(read.address)
        if self.pointees.is_apart(read.address, (each.address for each in self._all_writes)):
            return False
        if (
            self.sets_errno
            and not roots <= self.objects
            and (read.tag is None or read.instruction.type in ("i8", "i32"))
        ):
            return True
        are_objects = (roots | self._written_roots) <= self.objects
        return bool(self._written_roots) and not (are_objects and roots.isdisjoint(self._written_roots))

    def _is_guard(self, label: str) -> bool:
        """Whether it is known before the loop if this block stops, as when it only checks an argument."""
        branch = self.body.block(label)[-1]
        return bool(branch.values) and self.steady.is_parameter_function(branch.values[0])

    def _exit(self, stops: Sequence[str]) -> tuple[str | None, Count | None]:
        """The exit that the inspector tests. Any other is a stop, and a search may have only those."""
        body, is_search = self.body, not self.writes
        exits = [
            label
            for label in stops
            if len(body.loops_around(label)) == 1 and body.flow.dominates(label, body.end)
            if body.block(label)[-1].opcode == "br"
        ]
        counts = {label: self.memory.evolution.count_at(label, body.whole) for label in exits}
        for label in sorted(exits, key=lambda each: counts[each] is None):
            try:
                more = self.slicer.for_values(body.block(label)[-1].values, label)
            except Unsliceable:
                continue
            if (
                is_search
                and not counts[label]
                and body.cost(more.instructions) > _MOST_INSPECTION * self.cycles
            ):
                continue
            count = counts[label] if all(map(body.is_pure, more.instructions)) else None
            more.iterated |= set() if count else {body.whole}
            self.slice.add(more)
            return label, count
        if is_search and stops:
            return None, None
        raise Refusal(Obstacle.UNCOUNTED, "its condition depends on what each iteration computes")

    def _check_locals(self) -> None:
        body = self.body
        for root in (name for name in body.definitions if is_local(body, name)):
            is_heap = body.definitions[root].opcode == "call"
            pointers = body.reached_from([root], lambda each: each.type == "ptr" and each.opcode != "load")
            for user in (user for each in pointers for user in body.users.get(each, ())):
                is_kept = user.opcode == "store" and user.values[0] in pointers
                if (
                    is_kept
                    and not is_heap
                    and all(is_local(body, each) for each in body.roots(user.values[1]))
                ):
                    continue
                is_measured = user.opcode == "ptrtoint" and all(
                    map(self._is_distance, body.users.get(user.name or "", ()))
                )
                if is_kept or user is body.marker or (user.opcode in _HIDING and not is_measured):
                    raise Refusal(
                        Obstacle.ALIASING,
                        "it stores the address of an iteration's own variable or allocation",
                    )
        if self.may_stop and any(
            body.use(each) is Use.STRING and "printf" in each.callee for each in body.instructions
        ):
            raise Refusal(Obstacle.CALL, "it can stop early, and also formats text into a buffer")

    def _is_distance(self, each: Instruction) -> bool:
        return each.opcode == "sub" and all(
            self.body.function.defined_by(it, "ptrtoint") for it in each.values
        )

    def _check_privates(self) -> None:
        memory = self.memory
        for root in self.privates:
            own = [each for each in memory.of_kind(Kind.PRIVATE) if memory.root(each) == root]
            fresh = [each for each in own if each.writes and each.instruction not in memory.updates]
            stale = (each for each in own if not each.writes and not self._may_be_set(each, fresh))
            if read := next(stale, None) if own[0].writes else own[0]:
                notes = notes_on(self.body, [read, *[each for each in own if each.writes][:1]])
                raise Refusal(
                    Obstacle.DEPENDENCE,
                    "each iteration reads an array that the one before wrote",
                    notes=notes,
                )
        if len(self.privates) > MOST_PRIVATES:
            raise Refusal(Obstacle.BUDGET, f"it has more than {MOST_PRIVATES} temporary arrays")

    def _may_be_set(self, read: Access, writes: Sequence[Access]) -> bool:
        """Clang clears neighbouring members of a record at once, and then does not say which."""

        def may_cover(write: Access, member: int) -> bool:
            first = self.body.base_and_offset(write.address)[1]
            is_part = not write.tag and write.size and first and write.address in self.body.definitions
            return not tags_disjoint(read.tag, write.tag) and (
                not is_part or first <= member < first + (write.size or 0)
            )

        return not (read.tag and read.tag.member) or any(
            may_cover(each, read.tag.member[1]) for each in writes
        )

    @cached_property
    def _updates(self) -> set[Instruction]:
        """Those of shared memory, if every load that they have is."""
        memory = self.memory
        private = {each.address for each in memory.of_kind(Kind.PRIVATE)}
        loads = (
            each for each in memory.updates if each.opcode == "load" and each.address.value not in private
        )
        names = self.body.reached_from(each.name or "" for each in loads)
        return {each for each in memory.updates if each.name in names or not names.isdisjoint(each.values)}

    def _deferring(self) -> Events | None:
        """The events of a second version, for updates that may meet another iteration's."""
        body, degree = self.body, self.memory.evolution.degree
        addresses = {each.address for each in self.writes if each.instruction in self._updates}
        is_one_each = len(set(map(body.roots, addresses))) == len(addresses)
        if is_one_each and all(degree(each, body.whole) == LINEAR for each in addresses):
            return None
        events = Events(self.carried, self._updates)
        return events if events.cost <= _MOST_REPLAY * self.cycles and self._fit_the_log(events) else None

    def _fit_the_log(self, events: Events) -> bool:
        """Each value that a chunk logs, or that the commit keeps, has one word."""
        names = [name for each in events.events for name in each.inputs]
        phis = (each.type for each in events.phis)
        return SLOT_TYPES.issuperset([*phis, *(self.body.operand(each).type for each in names)])

    def _check_neighbours(self) -> None:
        direct = filterfalse(self.is_update, self.memory.of_kind(Kind.SHARED))
        if pair := certain_conflict(self.memory, direct):
            notes = notes_on_conflicts(self.memory, pair[:1])
            raise Refusal(
                Obstacle.DEPENDENCE, "each iteration uses memory that its neighbour writes", notes=notes
            )
        memory = self.memory
        swept = [each for each in memory.of_kind(Kind.SHARED) if memory.repeats(each) and memory.root(each)]
        reads = (each for each in swept if not each.writes and not self.is_update(each))
        for read, write in product(reads, (each for each in swept if each.writes)):
            if memory.root(read) == memory.root(write) and not tags_disjoint(read.tag, write.tag):
                reason = "each iteration reads an array that the one before wrote"
                raise Refusal(Obstacle.DEPENDENCE, reason, notes=notes_on(self.body, [read, write]))

    def _inspect_writes(self) -> None:
        slicer, memory = self.slicer, self.memory
        try:
            self.slice.add(slicer.for_values(self.carried.producers))
        except Unsliceable:
            reason = "each iteration needs a value that the one before computes"
            is_induction = partial(memory.evolution.is_induction, loop=self.body.whole)
            notes = notes_on_carried(self.body, filterfalse(is_induction, self.carried.producers))
            raise Refusal(Obstacle.DEPENDENCE, reason, notes=notes) from None
        for each in self.writes:
            if memory.repeats(each) and not self.is_update(each):
                raise Refusal(
                    Obstacle.DEPENDENCE,
                    "every iteration writes the same memory",
                    notes=notes_on(self.body, [each]),
                )
            self._inspect_write(each)
        for each in memory.of_kind(Kind.PRIVATE):
            if each.writes and memory.repeats(each):  # which show the extent. The chunks check the others.
                try:
                    self.slice.add(slicer.for_access(each))
                except Unsliceable:
                    raise Refusal(
                        Obstacle.ALIASING,
                        "pglc cannot tell how much of its temporary array it uses",
                        notes=notes_on(self.body, [each]),
                    ) from None

    def _inspect_write(self, write: Access) -> None:
        """A tally whose place takes long to find is taken to go anywhere in its variable."""
        try:
            more = self.slicer.for_access(write)
        except Unsliceable:
            more = None
        roots = self.body.roots(write.address)
        is_dear = more is None or self.slicer.cost(more) > _MOST_INSPECTION / 2 * self.cycles
        if is_dear and self.is_update(write) and all(map(self.sizes.get, roots)):
            self.updated_wholes |= {each: self.sizes[each] for each in sorted(roots)}
        elif is_dear and self.is_update(write) and self._is_only_updated(write):
            self.has_unnoted_updates = True
        elif more is None:
            raise Refusal(
                Obstacle.ALIASING,
                "where it writes depends on what the iteration computes",
                notes=notes_on(self.body, [write]),
            )
        else:
            self.slice.add(more)

    def _is_only_updated(self, update: Access) -> bool:
        """Whether nothing but the replay of the log can use the allocations that an update goes to."""
        accesses = (each for each in self.memory.accesses if self.memory.kinds[each] is not Kind.LOCAL)
        others = (each.address for each in filterfalse(self.is_update, accesses))
        is_apart = self.pointees.is_apart(update.address, others)
        return is_apart and not self.body.callees and not self.pointees.may_be_fixed(update.address)

    def _is_settled(self, read: Access) -> bool:
        """Whether a read needs no window. It is noted if that makes the inspector visit no more trips."""
        if (
            not self.may_meet_write(read)
            or self.is_update(read)
            or read.instruction in self.slice.instructions
        ):
            return True
        try:
            more = self.slicer.for_access(read)
        except Unsliceable:
            return False
        if more.iterated or self.slicer.cost(more) > 0.02 * self.cycles + 2:
            return False
        self.slice.add(more)
        return True

    @cached_property
    def speculates(self) -> bool:
        """Whether the inspector may compute with values that the loop would never have."""
        loads = [self.slicer.loads[each] for each in self.slice.instructions if each.opcode == "load"]
        stores = [
            each for each in self.memory.accesses if each.writes and self.memory.kinds[each] is not Kind.LOCAL
        ]
        kinds = self.memory.kinds
        may_be_stale = any(kinds[each] is Kind.PRIVATE for each in loads) or any(
            kinds[a] is Kind.SHARED and self.may_meet_write(a) and not tags_disjoint(a.tag, b.tag)
            for a in loads
            for b in stores
        )
        return self.may_stop or may_be_stale or any(each.opcode == "load" for each in self.slice.speculated)

    def _check_worth(self, has_cells: bool) -> None:
        if not (
            self.writes
            or has_cells
            or self.events.events
            or len(self.carried.producers) < len(self.body.state)
            or self.may_stop
        ):
            raise Refusal(Obstacle.UNPROFITABLE, "every iteration overwrites all that the one before wrote")
        if self.slicer.cost(self.slice) > _MOST_INSPECTION * self.cycles:
            raise Refusal(
                Obstacle.UNPROFITABLE,
                "working out its addresses ahead would take much of its time",
                notes=self.suspects,
            )
        if self.events.cost > _MOST_REPLAY * self.cycles or not self._fit_the_log(self.events):
            raise Refusal(
                Obstacle.DEPENDENCE,
                "most of its work must be done in order",
                notes=notes_on_carried(self.body, self.carried.ordered),
            )
