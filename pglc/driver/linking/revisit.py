"""Compiles modules again, with the functions of other files that their loops call."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path
from tempfile import mkdtemp

from pglc.driver import region_cache
from pglc.driver.compile import compile_module
from pglc.driver.request import Request
from pglc.driver.units import Unit, loop_key, wanted
from pglc.errors import PglcError
from pglc.frontend.canonical import pinned_module
from pglc.frontend.imports import Donor, contracts_freely
from pglc.frontend.whole_program import unsettled
from pglc.ir.llvm import linkage
from pglc.ir.llvm.module import Module
from pglc.ir.remarks import Obstacle, Remark
from pglc.passes.program.waiting import Bindings, Definition
from pglc.pipeline.deadline import start_file_deadline
from pglc.pipeline.options import Options
from pglc.support.cores import spare_cores
from pglc.support.pool import Map, process_pool
from pglc.toolchain.cache import digest
from pglc.toolchain.clang import Job, run_tool

_LTO_LEVELS: dict[str | None, str] = {"0": "0", "": "1", "1": "1", "g": "1", "2": "2", "s": "2", "z": "2"}


@dataclass(frozen=True)
class Result:
    """`image` is the new object, unless the old one is as good."""

    remarks: Sequence[Remark]
    image: bytes | None


@dataclass(frozen=True)
class Loans:
    """For each host, its imports as modules, and the local definitions that each donor must export to it."""

    donors: Mapping[int, Donor]
    modules: Mapping[int, tuple[str, ...]]
    exports: Mapping[int, Mapping[int, set[str]]]


@dataclass(frozen=True)
class _Task:
    job: Job
    llvm: str
    request: Request
    loops: Mapping[str, bool]
    has_exports: bool


def revisited(
    units: Sequence[Unit],
    bindings: Bindings,
    references: Sequence[Collection[str]],
    request: Request,
    scratch: Path,
    is_whole: bool,
) -> dict[int, Result]:
    """`references` are the symbols that each unit's object asks the linker for.

    The link `is_whole` if it has no bitcode but that of these units.
    """
    imports = settled(units, bindings, request, is_whole)
    with spare_cores(len(units) - 1) as spare, process_pool(max(2, 1 + spare), forks=True) as mapped:
        loans = lent(units, imports, request, mapped)

        def exports(donor: int, hosts: Collection[int]) -> set[str]:
            return {name for host in hosts for name in loans.exports[host].get(donor, ())}

        def compiled(chosen: Collection[int]) -> dict[int, Result]:
            tasks = []
            for at in chosen:
                text, options = units[at].record.llvm, units[at].options(request.options)
                if names := exports(at, loans.modules):
                    text = linkage.with_exports(loans.donors[at].module, names, loans.donors[at].suffix)
                kept = {each.name for each in imports.get(at, ())}.intersection(references[at])
                assert options
                own = replace(request, options=replace(options, imports=loans.modules.get(at, ())))
                text = linkage.with_references(text, kept)
                tasks.append(_Task(units[at].record.job, text, own, units[at].loops, bool(names)))
            return dict(zip(chosen, mapped(_compiled, tasks, repeat(scratch)), strict=True))

        results = compiled(sorted(loans.modules, key=lambda at: -len(units[at].record.image)))
        needed = {at for at, each in results.items() if gains(units[at].loops, each.remarks)}
        while more := {
            at for at in loans.donors if at not in needed and exports(at, needed & loans.modules.keys())
        }:
            needed |= more
        results |= compiled(needed - results.keys())
    return {
        at: Result(news(units[at], each.remarks, at in needed), each.image if at in needed else None)
        for at, each in results.items()
    }


def settled(
    units: Sequence[Unit], bindings: Bindings, request: Request, is_whole: bool = True
) -> dict[int, set[Definition]]:
    """The units to compile again, with their imports. None of either is one that LTO must get unchanged."""
    optimised = {at: each.record for at, each in enumerate(units) if each.record.job.is_for_lto}
    modules = {
        at: (each.llvm, (*each.job.optimiser_flags, f"-flto={each.job.joined('-flto=')}"))
        for at, each in optimised.items()
    }
    barred = {at for at, each in optimised.items() if contracts_freely(each.job.words)}
    if modules:
        question = modules, is_whole, _LTO_LEVELS.get(Job(tuple(request.arguments)).joined("-O"), "3")
        answer = _recalled(
            f"unsettled {question}", lambda: json.dumps([*unsettled(*question)]), request.cached
        )
        barred.update(json.loads(answer))
    owners = {name: at for name, at in bindings.owners.items() if at not in barred}
    imports = wanted(units, replace(bindings, owners=owners))
    return {
        at: each for at, each in imports.items() if at not in barred and units[at].options(request.options)
    }


def gains(loops: Mapping[str, bool], remarks: Sequence[Remark]) -> bool:
    """Whether one of a unit's own loops has become a region."""
    return any(each.devices and loops.get(loop_key(each)) is False for each in remarks)


def news(unit: Unit, remarks: Sequence[Remark], is_replaced: bool) -> list[Remark]:
    """The remarks that supersede those of its compile. An imported loop has its own file's remark."""
    loops = unit.loops
    return [
        each for each in remarks if loop_key(each) in loops and (is_replaced or not loops[loop_key(each)])
    ]


def lent(
    units: Sequence[Unit], imports: Mapping[int, set[Definition]], request: Request, mapped: Map
) -> Loans:
    numbers = sorted({each.module for definitions in imports.values() for each in definitions})
    texts = [units[at].record.llvm for at in numbers]
    flags = [units[at].record.job.optimiser_flags for at in numbers]
    pinned = mapped(_pinned, texts, flags, repeat(request.cached))
    donors = {
        at: Donor(Module(module), units[at].record.job.words, _suffix(text))
        for at, text, module in zip(numbers, texts, pinned, strict=True)
    }
    modules: dict[int, tuple[str, ...]] = {}
    exports: dict[int, dict[int, set[str]]] = {}
    for host, definitions in imports.items():
        text, modules[host], exports[host] = units[host].record.llvm, (), {}
        for at in sorted({each.module for each in definitions}):
            functions, donor = units[at].summary.functions, donors[at]
            names = (name for module, name in sorted(definitions) if module == at)
            entries = [f"@{name}" for name in names if functions[name].linkage in ("strong", "weak")]
            may_compile = units[at].options(request.options) is not None
            entries = [each for each in entries if donor.may_lend(each, may_compile)]
            modules[host] += (donor.lent(entries, text, units[host].record.job.words),)
            exports[host][at] = donor.exports(entries)
    return Loans(donors, modules, exports)


def _suffix(llvm: str) -> str:
    """A number, which remarks and demanglers leave out of a name."""
    return f".{int(digest([llvm])[:12], 16)}"


def _pinned(llvm: str, flags: tuple[str, ...], is_cached: bool) -> str:
    return _recalled(f"pinned {flags} {llvm}", lambda: pinned_module(llvm, flags), is_cached)


def _recalled(key: str, work: Callable[[], str], is_cached: bool) -> str:
    entry = region_cache.entry_for(key, Options()) if is_cached else None
    if entry and (products := region_cache.load(entry)):
        return products.host_llvm
    text = work()
    if entry:
        region_cache.store(entry, region_cache.Products((), text))
    return text


def _compiled(task: _Task, scratch: Path) -> Result:
    def is_wanted(remarks: Sequence[Remark]) -> bool:
        return task.has_exports or gains(task.loops, remarks)

    if task.request.options.has_deadlines:
        start_file_deadline()
    remarks, output = compile_module(task.job, task.request, task.llvm, Path(mkdtemp(dir=scratch)), is_wanted)
    if faults := [
        each.reason for each in remarks if each.obstacle is Obstacle.INTERNAL and not each.location.line
    ]:
        raise PglcError(faults[0])
    if output:
        return Result(remarks, output.read_bytes())
    return Result(remarks, run_tool(task.job.words, task.llvm.encode()) if task.has_exports else None)
