"""Edits the host module so that each region's loop first offers its work to the runtime.

if ((large enough || always) && pglc_enter(...) == PGLC_DONE) take the results; else the original loop
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from pglc.backends import abi
from pglc.backends.abi import Compiled
from pglc.backends.builder import Builder
from pglc.backends.descriptor import descriptor, write_gate
from pglc.backends.target import Chooser, Coarse, Code
from pglc.ir.llvm.conventions import function_with_conventions
from pglc.ir.llvm.editing import renamed, with_function_attributes, with_incoming, with_predecessors
from pglc.ir.llvm.module import Function, Module, SequenceSite, function_text
from pglc.pipeline.sequences import close, split_at_ends
from pglc.toolchain.mlir import to_llvm

_SELDOM = '!prof !{!"branch_weights", i32 1, i32 64}'
_LENT = "ptr captures(none)"  # or else LLVM would make no tail call from the host function


@dataclass(frozen=True)
class Dispatch:
    """A region and each target's code for it. Regions of one `kind` never run inside each other."""

    compiled: Compiled
    codes: tuple[Code, ...]
    kind: Hashable = None

    @property
    def chooser(self) -> Chooser | None:
        return next((each.chooser for each in reversed(self.codes) if each.chooser), None)


def with_dispatch(module: Module, dispatches: Sequence[Dispatch], coarse: Sequence[Coarse] = ()) -> str:
    by_function: dict[Function, tuple[list[Dispatch], list[Coarse]]] = {}
    for each in dispatches:
        by_function.setdefault(each.compiled.site.function, ([], []))[0].append(each)
    for whole in coarse:
        by_function.setdefault(whole.loop.flow.function, ([], []))[1].append(whole)
    text = module.edited(
        {each: _edited(each, *own, each.name in module.in_recursion) for each, own in by_function.items()}
    )
    additions = dict.fromkeys(line for each in dispatches for line in _definitions(each))
    additions |= dict.fromkeys(line for at, each in enumerate(coarse) for line in each.definitions(at))
    callers = {
        thunk: each.compiled.site.function for each in dispatches for thunk in each.compiled.site.thunks
    }
    thunks = [function_with_conventions(thunk, module, caller) for thunk, caller in callers.items()]
    gates = _gates([each.compiled for each in dispatches])
    return "\n".join([text, "@pglc_enter_always = external global i32", *additions, *thunks, *gates, ""])


def _definitions(dispatch: Dispatch) -> Iterator[str]:
    if chooser := dispatch.chooser:
        descriptors = ", ptr" * len(chooser.descriptors)
        yield f"declare i32 @{chooser.enter}(ptr, {_LENT}, {_LENT}{descriptors}) nounwind"
        yield f"declare void @{chooser.leave}(ptr, {_LENT}) nounwind"
    for code in dispatch.codes:
        if code.offer:
            yield f"declare i32 @{code.offer.function}(ptr, {_LENT}, {_LENT}) nounwind"
        yield from code.definitions()
    yield descriptor(dispatch.compiled)


def _gates(regions: Sequence[Compiled]) -> list[str]:
    builder = Builder()
    for compiled in regions:
        write_gate(builder, compiled)
    functions = Module(to_llvm(builder.module)).functions.values()
    return [with_function_attributes(each, "alwaysinline", "nounwind") for each in functions]


def _edited(
    function: Function, dispatches: Sequence[Dispatch], coarse: Sequence[Coarse], in_recursion: bool
) -> str:
    """Regions of one kind share a frame, and each sequence has its own. In a recursion, none is kept."""
    blocks = {label: list(block.lines) for label, block in function.blocks.items()}
    memories: dict[str, list[str]] = {}
    starts = {}  # a coarse loop's offers are part of the original loop, for any region around or before it
    for whole in coarse:
        header = whole.loop.loop.header
        starts[header], memories[header] = whole.insert(blocks)
    sites = {each.compiled.symbol: each.compiled.site for each in dispatches}
    sites = {name: replace(site, header=starts.get(site.header, site.header)) for name, site in sites.items()}
    sites = split_at_ends(blocks, sites)
    slots = max((len(each.compiled.frame) for each in dispatches), default=0) + 2
    owners: dict[Hashable, str] = {}
    for each in sorted(dispatches, key=lambda each: getattr(each.compiled.site, "size", 0)):
        symbol = each.compiled.symbol
        site = sites[symbol]
        if isinstance(site, SequenceSite):
            close(blocks, site, symbol)
        memory = "%" + (symbol if isinstance(site, SequenceSite) else owners.setdefault(each.kind, symbol))
        # A sequence may run past the end of an array's scope, which would free the frame too.
        may_free = isinstance(site, SequenceSite) and "@llvm.stackrestore.p0" in function.callees
        is_transient = in_recursion and not may_free
        memory = f"%{symbol}" if is_transient else memory
        placed = replace(each, compiled=replace(each.compiled, site=site))
        asking = _insert(blocks, placed, f"{memory}.frame", f"{memory}.call")
        allocations = [
            f"  {memory}.frame = alloca [{slots} x i64], align 8",
            f"  {memory}.call = alloca [{(each.chooser or Chooser()).call_slots} x i64], align 8",
        ]
        if is_transient:
            _allocate_on_entering(blocks, symbol, asking, allocations)
        else:
            memories[memory] = allocations
    next(iter(blocks.values()))[:0] = [line for lines in memories.values() for line in lines]
    return function_text(function, blocks)


def _allocate_on_entering(
    blocks: dict[str, list[str]], own: str, asking: str, allocations: list[str]
) -> None:
    """Hundreds of bytes at every level would overflow the stack. This costs a frame pointer instead."""
    blocks[f"{own}.gate"].insert(0, f"  %{own}.top = call ptr @llvm.stacksave.p0()")
    blocks[f"{own}.enter"][:0] = allocations
    blocks[f"{own}.original"].insert(
        0,
        f"  %{own}.kept = phi ptr [ null, %{own}.gate ], [ null, %{own}.count ], [ %{own}.call, %{asking} ]",
    )
    blocks[f"{own}.leave"] = [
        renamed(line, {f"{own}.call": f"{own}.kept"}) for line in blocks[f"{own}.leave"]
    ]
    for label in (f"{own}.done", f"{own}.ended"):
        blocks[label].insert(-1, f"  call void @llvm.stackrestore.p0(ptr %{own}.top)")


def _counting(own: str) -> dict[str, list[str]]:
    """PGLC_STATS counts small calls here, since entering the runtime can take longer than they do."""
    return {
        f"{own}.offered": [
            f"  %{own}.last = getelementptr inbounds {abi.REGION_TYPE}, ptr @{own}, i32 0, i32 9",
            f"  %{own}.counters = load atomic ptr, ptr %{own}.last unordered, align 8",
            f"  %{own}.uncounted = icmp eq ptr %{own}.counters, null",
            f"  %{own}.enters = or i1 %{own}.large, %{own}.uncounted",
            f"  br i1 %{own}.enters, label %{own}.enter, label %{own}.count",
        ],
        f"{own}.count": [
            f"  %{own}.here = call ptr @llvm.stacksave.p0()",
            f"  %{own}.stack = ptrtoint ptr %{own}.here to i64",
            f"  %{own}.area = lshr i64 %{own}.stack, 16",
            f"  %{own}.which = urem i64 %{own}.area, {abi.COUNTERS}",
            f"  %{own}.counter = getelementptr inbounds [8 x i64], ptr %{own}.counters, i64 %{own}.which",
            f"  %{own}.before = load atomic i64, ptr %{own}.counter unordered, align 8",
            f"  %{own}.calls = add i64 %{own}.before, 1",
            f"  store atomic i64 %{own}.calls, ptr %{own}.counter unordered, align 8",
            f"  %{own}.phase = urem i64 %{own}.calls, {abi.SAMPLING_PERIOD}",
            f"  %{own}.sampled = icmp eq i64 %{own}.phase, 0",
            f"  br i1 %{own}.sampled, label %{own}.enter, label %{own}.original, {_SELDOM}",
        ],
    }


def _insert(blocks: dict[str, list[str]], dispatch: Dispatch, frame: str, call: str) -> str:
    """Returns the label of the block that has the runtime's answer."""
    compiled, chooser = dispatch.compiled, dispatch.chooser
    site, region, own = compiled.site, compiled.region, compiled.symbol

    def reroute(source: str, target: str, first: str, last: str) -> None:
        """The edge now leaves for the block `first`, and arrives from the block `last`."""
        blocks[source][-1] = renamed(blocks[source][-1], {target: first})
        blocks[target] = with_predecessors(blocks[target], {source: last})

    reroute(site.preheader, site.header, f"{own}.gate", f"{own}.original")
    reroute(site.exiting, site.exit, f"{own}.end", f"{own}.ended")
    values = {
        each: f"%{own}.local{at}" if each in site.thread_locals else site.arguments[each]
        for at, each in enumerate(region.parameters)
    }
    addresses = [
        f"  %{own}.slot{at} = getelementptr inbounds i64, ptr {frame}, i64 {at}"
        for at in range(len(compiled.frame))
    ]
    results = {
        site.results[each]: (each, at) for at, each in enumerate(region.results, len(region.parameters))
    }
    arguments = ", ".join(
        [*(f"{each.type} {value}" for each, value in values.items()), f"i64 %{own}.settled"]
    )
    blocks[f"{own}.gate"] = [
        *(
            f"  {values[each]} = call ptr @llvm.threadlocal.address.p0(ptr {site.arguments[each]})"
            for each in values
            if each in site.thread_locals
        ),
        f"  %{own}.field = getelementptr inbounds {abi.REGION_TYPE}, ptr @{own}, i32 0, i32 8",
        f"  %{own}.settled = load atomic i64, ptr %{own}.field unordered, align 8",
        f"  %{own}.large = call i1 @{compiled.gate_symbol}({arguments})",
        # Where inlining shows that the loop is small, the whole dispatch folds away.
        f"  %{own}.known = call i1 @llvm.is.constant.i1(i1 %{own}.large)",
        f"  %{own}.flag = load atomic i32, ptr @pglc_enter_always unordered, align 4",
        f"  %{own}.always = icmp ne i32 %{own}.flag, 0",
        f"  %{own}.either = or i1 %{own}.large, %{own}.always",
        f"  %{own}.offer = select i1 %{own}.known, i1 %{own}.large, i1 %{own}.either",
        f"  br i1 %{own}.offer, label %{own}.offered, label %{own}.original, {_SELDOM}",
    ]
    blocks |= _counting(own)
    blocks[f"{own}.enter"] = [
        *addresses,
        *(
            f"  store {each.type} {value}, ptr %{own}.slot{at}, align 8"
            for at, (each, value) in enumerate(values.items())
        ),
    ]
    asking, untimed = f"{own}.enter", [f"{own}.gate", f"{own}.count"]
    for at, offer in enumerate(each.offer for each in dispatch.codes if each.offer):
        offered = f"@{offer.function}(ptr @{offer.descriptor}, ptr {frame}, ptr {call})"
        blocks[asking] += [
            f"  %{own}.answer{at} = call i32 {offered}",
            f"  %{own}.ran{at} = icmp eq i32 %{own}.answer{at}, 1",
            f"  br i1 %{own}.ran{at}, label %{own}.done, label %{own}.unrun{at}",
        ]
        blocks[f"{own}.unrun{at}"] = [
            f"  %{own}.open{at} = icmp eq i32 %{own}.answer{at}, 0",
            f"  br i1 %{own}.open{at}, label %{own}.declined{at}, label %{own}.original",
        ]
        untimed.append(f"{own}.unrun{at}")
        blocks[asking := f"{own}.declined{at}"] = []
    outcome = f"freeze i32 {abi.RUN_ORIGINAL}"
    if chooser:
        descriptors = "".join(f", ptr @{each}" for each in chooser.descriptors)
        outcome = f"call i32 @{chooser.enter}(ptr @{own}, ptr {frame}, ptr {call}{descriptors})"
    blocks[asking] += [
        f"  %{own}.outcome = {outcome}",
        f"  %{own}.wants_time = icmp eq i32 %{own}.outcome, {abi.RUN_ORIGINAL_TIMED}",
        f"  %{own}.is_done = icmp eq i32 %{own}.outcome, {abi.DONE}",
        f"  br i1 %{own}.is_done, label %{own}.done, label %{own}.original",
    ]
    blocks[f"{own}.done"] = [
        *(
            f"  %{own}.result{at} = load {each.type}, ptr %{own}.slot{at}, align 8"
            for each, at in results.values()
        ),
        f"  br label %{site.exit}",
    ]
    blocks[f"{own}.original"] = [
        f"  %{own}.timed = phi i1 {''.join(f'[ false, %{each} ], ' for each in untimed)}"
        f"[ %{own}.wants_time, %{asking} ]",
        f"  br label %{site.header}",
    ]
    blocks[f"{own}.end"] = [f"  br i1 %{own}.timed, label %{own}.leave, label %{own}.ended, {_SELDOM}"]
    blocks[f"{own}.leave"] = [
        *([f"  call void @{chooser.leave}(ptr @{own}, ptr {call})"] if chooser else []),
        f"  br label %{own}.ended",
    ]
    blocks[f"{own}.ended"] = [f"  br label %{site.exit}"]
    loaded = {name: f"%{own}.result{at}" for name, (_, at) in results.items()}
    blocks[site.exit] = with_incoming(blocks[site.exit], f"{own}.done", loaded)
    return asking
