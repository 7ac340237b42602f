"""Edits the host module so that each region's loop first offers its work to the runtime.

if ((large enough || always) && pglc_enter(...) == PGLC_DONE) take the results; else the original loop
"""

from collections.abc import Sequence
from dataclasses import replace

from pglc.backends import abi
from pglc.backends.abi import Compiled
from pglc.backends.builder import Builder
from pglc.backends.cpu.functions import write_gate
from pglc.ir.build import real
from pglc.ir.llvm.module import Function, Module, SequenceSite, function_text
from pglc.ir.machine import Isa
from pglc.pipeline.sequences import close, renamed, split_at_ends
from pglc.toolchain.mlir import to_llvm

_RUNTIME = {
    "@pglc_enter": "declare i32 @pglc_enter(ptr, ptr, ptr) nounwind",
    "@pglc_leave": "declare void @pglc_leave(ptr, ptr) nounwind",
    "@pglc_enter_always": "@pglc_enter_always = external global i32",
}
_REGION = f"{{ i32, i32, ptr, i64, ptr, ptr, double, [{len(Isa)} x ptr], i64 }}"
_SELDOM = '!prof !{!"branch_weights", i32 1, i32 64}'


def with_dispatch(module: Module, regions: Sequence[Compiled]) -> str:
    by_function: dict[Function, list[Compiled]] = {}
    for compiled in regions:
        by_function.setdefault(compiled.site.function, []).append(compiled)
    text = module.edited({function: _edited(function, own) for function, own in by_function.items()})
    declared = module.declarations.keys() | module.globals.keys()
    additions = [line for name, line in _RUNTIME.items() if name not in declared]
    additions += dict.fromkeys(thunk for each in regions for thunk in each.site.thunks)
    if offloaded := [each for each in regions if each.offload]:
        from pglc.backends.gpu.host import descriptors

        additions += descriptors(offloaded)
        additions += (_descriptor(part) for each in offloaded for part in each.parts)
    return "\n".join([text, *additions, *map(_descriptor, regions), *_gates(regions), ""])


def _gates(regions: Sequence[Compiled]) -> list[str]:
    builder = Builder()
    for compiled in regions:
        write_gate(builder, compiled)
    functions = Module(to_llvm(builder.module)).functions.values()
    return [each.text.replace(" {\n", " alwaysinline nounwind {\n", 1) for each in functions]


def _descriptor(compiled: Compiled) -> str:
    name = compiled.region.location.function.encode() + b"\0"
    spelled = "".join(f"\\{byte:02X}" for byte in name)
    symbols = {
        each.machine.isa: compiled.version_symbol(each.machine.isa) for each in compiled.schedule.versions
    }
    versions = ", ".join(f"ptr @{symbols[isa]}" if isa in symbols else "ptr null" for isa in Isa)
    fields = [
        f"i32 {abi.ABI_VERSION}",
        f"i32 {compiled.flags}",
        f"ptr @{compiled.symbol}.name",
        f"i64 {compiled.region.location.line}",
        "ptr null",
        f"ptr @{compiled.cycles_symbol}",
        f"double 0x{real(compiled.schedule.serial_speedup).unsigned:016X}",
        f"[{len(Isa)} x ptr] [{versions}]",
        "i64 0",
    ]
    return "\n".join([
        f'@{compiled.symbol}.name = private unnamed_addr constant [{len(name)} x i8] c"{spelled}"',
        f"@{compiled.symbol} = internal global {_REGION} {{ {', '.join(fields)} }}",
        f"declare hidden double @{compiled.cycles_symbol}(ptr)",
        *(f"declare hidden i32 @{symbol}(ptr, ptr)" for symbol in symbols.values()),
    ])  # fmt: skip


def _edited(function: Function, regions: Sequence[Compiled]) -> str:
    """Regions of one kind never run inside each other, so they share a frame. Each sequence has its own."""
    blocks = {label: list(block.lines) for label, block in function.blocks.items()}
    sites = split_at_ends(blocks, {each.symbol: each.site for each in regions})
    slots = max(len(each.frame) for each in regions) + 2
    memories: dict[str, int] = {}
    for compiled in sorted(
        regions, key=lambda each: each.site.size if isinstance(each.site, SequenceSite) else 0
    ):
        kind = ".gpu" * bool(compiled.offload) + ".only" * (not compiled.schedule.versions)
        site, memory = sites[compiled.symbol], f"%{regions[0].symbol}{kind}"
        if isinstance(site, SequenceSite):
            close(blocks, site, compiled.symbol)
            memory = f"%{compiled.symbol}.own"
        memories[memory] = abi.GPU_CALL_SLOTS if compiled.offload else abi.CALL_SLOTS
        _insert(blocks, replace(compiled, site=site), f"{memory}.frame", f"{memory}.call")
    for memory, call_slots in memories.items():
        next(iter(blocks.values()))[:0] = [
            f"  {memory}.frame = alloca [{slots} x i64], align 8",
            f"  {memory}.call = alloca [{call_slots} x i64], align 8",
        ]
    return function_text(function, blocks)


def _insert(blocks: dict[str, list[str]], compiled: Compiled, frame: str, call: str) -> None:
    site, region, own = compiled.site, compiled.region, compiled.symbol
    runtime, offload = ("@pglc_gpu", f", ptr @{own}.gpu") if compiled.offload else ("@pglc", "")

    def reroute(source: str, target: str, first: str, last: str) -> None:
        """The edge now leaves for the block `first`, and arrives from the block `last`."""
        blocks[source][-1] = renamed(blocks[source][-1], {target: first})
        blocks[target] = [
            renamed(line, {source: last}) if " = phi " in line else line for line in blocks[target]
        ]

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
        f"  %{own}.field = getelementptr inbounds {_REGION}, ptr @{own}, i32 0, i32 8",
        f"  %{own}.settled = load atomic i64, ptr %{own}.field unordered, align 8",
        f"  %{own}.large = call i1 @{compiled.gate_symbol}({arguments})",
        # Where inlining shows that the loop is small, the whole dispatch folds away.
        f"  %{own}.known = call i1 @llvm.is.constant.i1(i1 %{own}.large)",
        f"  %{own}.flag = load atomic i32, ptr @pglc_enter_always unordered, align 4",
        f"  %{own}.always = icmp ne i32 %{own}.flag, 0",
        f"  %{own}.either = or i1 %{own}.large, %{own}.always",
        f"  %{own}.offer = select i1 %{own}.known, i1 %{own}.large, i1 %{own}.either",
        f"  br i1 %{own}.offer, label %{own}.enter, label %{own}.original, {_SELDOM}",
    ]
    blocks[f"{own}.enter"] = [
        *addresses,
        *(
            f"  store {each.type} {value}, ptr %{own}.slot{at}, align 8"
            for at, (each, value) in enumerate(values.items())
        ),
        f"  %{own}.outcome = call i32 {runtime}_enter(ptr @{own}, ptr {frame}, ptr {call}{offload})",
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
        f"  %{own}.timed = phi i1 [ false, %{own}.gate ], [ %{own}.wants_time, %{own}.enter ]",
        f"  br label %{site.header}",
    ]
    blocks[f"{own}.end"] = [f"  br i1 %{own}.timed, label %{own}.leave, label %{own}.ended, {_SELDOM}"]
    blocks[f"{own}.leave"] = [
        f"  call void {runtime}_leave(ptr @{own}, ptr {call})",
        f"  br label %{own}.ended",
    ]
    blocks[f"{own}.ended"] = [f"  br label %{site.exit}"]
    for number, line in enumerate(blocks[site.exit]):
        if found := results.get(line.partition(" = phi ")[0].strip()):
            end = line.rindex(" ]") + 2
            blocks[site.exit][number] = f"{line[:end]}, [ %{own}.result{found[1]}, %{own}.done ]{line[end:]}"
