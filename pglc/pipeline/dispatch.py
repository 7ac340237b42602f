"""Edits the host module so that each region's loop first offers its work to the runtime.

if ((large enough || always) && pglc_enter(...) == PGLC_DONE) take the results; else the original loop
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from pglc.backends import abi
from pglc.backends.abi import Compiled
from pglc.backends.builder import Builder
from pglc.backends.descriptor import descriptor, write_gate
from pglc.backends.target import Chooser, Coarse, Code, Redirection
from pglc.ir.expr import Var, is_op, nodes
from pglc.ir.llvm.arithmetic import with_attributes
from pglc.ir.llvm.conventions import function_with_conventions
from pglc.ir.llvm.editing import renamed, with_function_attributes, with_incoming, with_predecessors
from pglc.ir.llvm.instruction import Instruction, Operand
from pglc.ir.llvm.loans import Loan
from pglc.ir.llvm.module import Function, Module, SequenceSite, function_text
from pglc.ir.llvm.writer import (
    ALIGNED,
    SHARED,
    Blocks,
    Manner,
    Writer,
    address_of,
    array_type,
    declaration,
    i32,
    i64,
    ptr,
)
from pglc.ir.region import Region
from pglc.ir.stmt import Assign, Invoke, Store, walk
from pglc.pipeline.purity import pure_attributes
from pglc.pipeline.sequences import close, split_at_ends
from pglc.toolchain.mlir import to_llvm

_FIRST_NODE, _NODES_EACH = 1 << 30, 1 << 17
_SELDOM = 1, 64
_SETTLED, _COUNTERS = 8, 9  # fields of a pglc_region
_LENT = "ptr captures(none)"  # or else LLVM would make no tail call from the host function


@dataclass(frozen=True)
class Dispatch:
    """A region and each target's code for it. Regions of one `kind` never run inside each other."""

    compiled: Compiled
    codes: tuple[Code, ...]
    kind: object = None

    @property
    def chooser(self) -> Chooser | None:
        return next((each.chooser for each in reversed(self.codes) if each.chooser), None)


def with_dispatch(
    module: Module,
    dispatches: Sequence[Dispatch],
    coarse: Sequence[Coarse] = (),
    tasks: Sequence[Redirection] = (),
) -> str:
    by_function: dict[Function, tuple[list[Dispatch], list[Coarse]]] = {}
    for each in dispatches:
        by_function.setdefault(each.compiled.site.function, ([], []))[0].append(each)
    for whole in coarse:
        by_function.setdefault(whole.loop.flow.function, ([], []))[1].append(whole)
    pure = pure_attributes(module, [*by_function, *(each.recursion.function for each in tasks)])
    redirected: dict[Instruction, str] = {}
    for plan in tasks:
        for caller, call in plan.recursion.entries:
            by_function.setdefault(caller, ([], []))
            kept = pure.get(plan.recursion.function) if call.opcode == "call" else None
            text = with_attributes(module, call, *kept) if kept else call.text
            redirected[call] = text.replace(f"{call.callee}(", f"{plan.callee}(", 1)
    text = module.edited(
        {
            each: with_function_attributes(
                _edited(each, *own, redirected, each.name in module.in_recursion), *pure.get(each, ())
            )
            for each, own in by_function.items()
        }
    )
    additions = dict.fromkeys(line for each in dispatches for line in _definitions(each))
    additions |= dict.fromkeys(_declarations(Chooser()) if tasks else ())
    for first_node, added in zip(
        count(_FIRST_NODE, _NODES_EACH), chain[Coarse | Redirection](coarse, tasks), strict=False
    ):
        additions |= dict.fromkeys(added.definitions(first_node))
    callers = {
        thunk: each.compiled.site.function for each in dispatches for thunk in each.compiled.site.thunks
    }
    thunks = [function_with_conventions(thunk, module, caller) for thunk, caller in callers.items()]
    gates = _gates([each.compiled for each in dispatches])
    return "\n".join([text, "@pglc_enter_always = external global i32", *additions, *thunks, *gates, ""])


def _declarations(chooser: Chooser) -> Iterator[str]:
    descriptors = ["ptr"] * len(chooser.descriptors)
    yield declaration("i32", chooser.enter, "ptr", _LENT, _LENT, *descriptors, attributes="nounwind")
    yield declaration("void", chooser.leave, "ptr", _LENT, attributes="nounwind")


def _definitions(dispatch: Dispatch) -> Iterator[str]:
    if dispatch.chooser:
        yield from _declarations(dispatch.chooser)
    for code in dispatch.codes:
        if code.offer:
            yield declaration("i32", code.offer.function, "ptr", _LENT, _LENT, attributes="nounwind")
        yield from code.definitions()
    yield descriptor(dispatch.compiled)


def _gates(regions: Sequence[Compiled]) -> list[str]:
    builder = Builder()
    for compiled in regions:
        write_gate(builder, compiled)
    functions = Module(to_llvm(builder.module)).functions.values()
    return [with_function_attributes(each.text, "alwaysinline", "nounwind") for each in functions]


def _edited(
    function: Function,
    dispatches: Sequence[Dispatch],
    coarse: Sequence[Coarse],
    redirected: Mapping[Instruction, str],
    in_recursion: bool,
) -> str:
    """Regions of one kind share a frame, and each sequence has its own. In a recursion, none is kept."""
    blocks = {label: list(block.lines) for label, block in function.blocks.items()}
    for call in (each for each in redirected if each.block.function == function.name):
        blocks[call.block.label][call.block.line_number(call)] = redirected[call]
    memories: dict[str, list[str]] = {}
    starts = {}  # a coarse loop's offers are part of the original loop, for any region around or before it
    for whole in coarse:
        header = whole.loop.loop.header
        starts[header], memories[header] = whole.insert(blocks)
    sites = {each.compiled.symbol: each.compiled.site for each in dispatches}
    sites = {name: replace(site, header=starts.get(site.header, site.header)) for name, site in sites.items()}
    sites = split_at_ends(blocks, sites)
    slots = max((len(each.compiled.frame) for each in dispatches), default=0) + 2
    owners: dict[object, str] = {}
    first_sides: dict[str, str] = {}  # a loop's second version stands between the first and the loop
    for each in sorted(dispatches, key=lambda each: getattr(each.compiled.site, "size", 0)):
        symbol = each.compiled.symbol
        site = sites[symbol]
        if (
            each.compiled.region.side is not None
            and (other := first_sides.setdefault(site.header, symbol)) != symbol
        ):
            site = replace(site, preheader=f"{other}.original", exiting=f"{other}.ended")
        if isinstance(site, SequenceSite):
            close(blocks, site, symbol)
        owner = symbol if isinstance(site, SequenceSite) else owners.setdefault(each.kind, symbol)
        # A sequence may run past the end of an array's scope, which would free the frame too.
        may_free = isinstance(site, SequenceSite) and "@llvm.stackrestore.p0" in function.callees
        placed = replace(each, compiled=replace(each.compiled, site=site))
        editor = _Editor(blocks, placed, None if in_recursion and not may_free else owner, slots)
        editor.insert()
        if not editor.is_transient:
            memories[owner] = editor.allocations
    next(iter(blocks.values()))[:0] = [line for lines in memories.values() for line in lines]
    return function_text(function, blocks)


def _may_leak_pointers(region: Region) -> bool:
    statements = [*walk(region.body), *(each for each in walk(region.prologue) if isinstance(each, Assign))]
    left = [*region.results, *(each.value for each in statements if isinstance(each, Store))]
    return (
        any(each.type.kind == "ptr" for each in left)
        or any(isinstance(each, Invoke) for each in statements)
        or any(is_op(each, "ptrtoint") for each in nodes(*(it for each in statements for it in each.values)))
    )


class _Editor(Writer):
    """Writes one region's dispatch. Its frame is the `owner`'s, or else lasts only as long as the call.

    That costs a frame pointer, but in a recursion hundreds of bytes at every level would overflow the stack.
    """

    def __init__(self, blocks: Blocks, dispatch: Dispatch, owner: str | None, slots: int) -> None:
        super().__init__(dispatch.compiled.symbol, blocks)
        self.dispatch, self.site, self.is_transient = dispatch, dispatch.compiled.site, owner is None
        self.region, memory = address_of(self.prefix), owner or self.prefix
        self.allocations = self.aside()
        self.frame = ptr(self.alloca(array_type(slots), 8, f"%{memory}.frame"))
        call_slots = (dispatch.chooser or Chooser()).call_slots
        self.record = ptr(self.alloca(array_type(call_slots), 8, f"%{memory}.call"))

    def _own(self, *names: str) -> list[str]:
        return [f"{self.prefix}.{each}" for each in names]

    def insert(self) -> None:
        site, region, chooser = self.site, self.dispatch.compiled.region, self.dispatch.chooser
        gate, count, enter, done, original = self._own("gate", "count", "enter", "done", "original")
        end, leave, ended = self._own("end", "leave", "ended")
        self._reroute(site.preheader, site.header, gate, original)
        self._reroute(site.exiting, site.exit, end, ended)
        self.start(gate)
        top = self.call("ptr", "@llvm.stacksave.p0") if self.is_transient else None
        arguments = [Operand(str(each.type), self._argument(each)) for each in region.parameters]
        self._test_size(arguments)

        self.start(enter)
        self.lines += self.allocations * self.is_transient
        slots = [
            self.element("i64", self.frame.value, i64(at)) for at in range(len(self.dispatch.compiled.frame))
        ]
        loan = Loan(self, not _may_leak_pointers(region))
        for each, slot in zip(arguments, slots, strict=False):
            self.store(*loan.of(each), slot, how=ALIGNED)
        refused = self._make_offers()
        if chooser:
            descriptors = map(address_of, chooser.descriptors)
            outcome = self.call(
                "i32", f"@{chooser.enter}", self.region, self.frame, self.record, *descriptors
            )
        else:
            outcome = self.freeze(i32(abi.RUN_ORIGINAL))
        wants_time, asking = self.compare("eq", outcome, abi.RUN_ORIGINAL_TIMED, "i32"), self.label
        self.branch(self.compare("eq", outcome, abi.DONE, "i32"), done, original)

        self.start(done)
        loan.end()
        results = {
            site.results[each]: self.load(str(each.type), slot, how=ALIGNED)
            for each, slot in zip(region.results, slots[len(arguments) :], strict=True)
        }
        self._go_on(top)
        self.start(original)
        untimed, record = [gate, count, *refused], self.record
        if self.is_transient:
            record = ptr(self.phi("ptr", *(("null", each) for each in untimed), (record.value, asking)))
        is_timed = self.phi("i1", *(("false", each) for each in untimed), (wants_time, asking))
        self.go(site.header)
        self.start(end)
        self.branch(is_timed, leave, ended, _SELDOM)
        self.start(leave)
        if chooser:
            self.call("void", f"@{chooser.leave}", self.region, record)
        self.enter(ended)
        self._go_on(top)
        self.blocks[site.exit] = with_incoming(self.blocks[site.exit], done, results)

    def _reroute(self, source: str, target: str, first: str, last: str) -> None:
        """The edge now leaves for the block `first`, and arrives from the block `last`."""
        self.blocks[source][-1] = renamed(self.blocks[source][-1], {target: first})
        self.blocks[target] = with_predecessors(self.blocks[target], {source: last})

    def _argument(self, parameter: Var) -> str:
        value = self.site.arguments[parameter]
        if parameter in self.site.thread_locals:
            return self.call("ptr", "@llvm.threadlocal.address.p0", ptr(value))
        return value

    def _field(self, type: str, number: int) -> str:
        return self.load(
            type, self.element(abi.REGION_TYPE, self.region.value, i32(0), i32(number)), how=SHARED
        )

    def _test_size(self, arguments: Sequence[Operand]) -> None:
        offered, count, enter, original = self._own("offered", "count", "enter", "original")
        gate = f"@{self.dispatch.compiled.gate_symbol}"
        is_large = self.call("i1", gate, *arguments, i64(self._field("i64", _SETTLED)))
        # Where inlining shows that the loop is small, the whole dispatch folds away.
        is_known = self.call("i1", "@llvm.is.constant.i1", Operand("i1", is_large))
        always = self.load("i32", "@pglc_enter_always", how=Manner(align=4, order="unordered"))
        either = self.binary("or", is_large, self.compare("ne", always, 0, "i32"), "i1")
        self.branch(self.select(is_known, is_large, either, "i1"), offered, original, _SELDOM)

        # PGLC_STATS counts small calls here, since entering the runtime can take longer than they do.
        self.start(offered)
        counters = self._field("ptr", _COUNTERS)
        self.branch(
            self.binary("or", is_large, self.compare("eq", counters, "null", "ptr"), "i1"), enter, count
        )
        self.start(count)
        area = self.binary("lshr", self.integer(self.call("ptr", "@llvm.stacksave.p0")), 16)
        counter = self.element(array_type(8), counters, i64(self.binary("urem", area, abi.COUNTERS)))
        calls = self.binary("add", self.load("i64", counter, how=SHARED), 1)
        self.store("i64", calls, counter, how=SHARED)
        phase = self.binary("urem", calls, abi.SAMPLING_PERIOD)
        self.branch(self.compare("eq", phase, 0), enter, original, _SELDOM)

    def _make_offers(self) -> list[str]:
        """Returns the blocks that go straight to the original loop."""
        refused = []
        for at, offer in enumerate(each.offer for each in self.dispatch.codes if each.offer):
            done, original, unrun, declined = self._own("done", "original", f"unrun{at}", f"declined{at}")
            answer = self.call(
                "i32", f"@{offer.function}", address_of(offer.descriptor), self.frame, self.record
            )
            self.branch(self.compare("eq", answer, 1, "i32"), done, unrun)
            self.start(unrun)
            self.branch(self.compare("eq", answer, 0, "i32"), declined, original)
            self.start(declined)
            refused.append(unrun)
        return refused

    def _go_on(self, top: str | None) -> None:
        if top:
            self.call("void", "@llvm.stackrestore.p0", ptr(top))
        self.go(self.site.exit)
