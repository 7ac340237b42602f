"""Decides from summaries, and from what the linker says, which objects a link compiles again."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pglc.driver.request import Request
from pglc.driver.units import Unit, wanted
from pglc.ir.remarks import Remark
from pglc.passes.program.waiting import Bindings, optimistic
from pglc.toolchain import resolution
from pglc.toolchain.clang import Job, run
from pglc.toolchain.inputs import Input, Member, replaced
from pglc.toolchain.records import BITCODE, Record
from pglc.toolchain.resolution import Place, Trace


@dataclass(frozen=True)
class Revision:
    """The link to run, and the new remarks on each object's loops, by the path of that object or archive."""

    link: Job
    remarks: Mapping[Path, list[Remark]] = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class _Found:
    unit: Unit
    input: Input
    number: int
    places: frozenset[Place]  # as the linker may name it


def revised(link: Job, files: Sequence[Input], request: Request, scratch: Path) -> Revision:
    """The same link, unless some loop gains by other files and every symbol keeps its definition."""
    found = [each for file in files for each in _found_in(file)]
    units = [each.unit for each in found]
    if resolution.is_opaque(link) or not wanted(units, optimistic(each.summary for each in units)):
        return Revision(link)
    names = {name for each in units for name in _symbols(each)}
    recorded_bitcode = sum(each.record.job.is_for_lto and each.record.is_intact for each in units)
    if (before := resolution.traced(link, names, scratch, {})) is None:
        return Revision(link)
    linked = {
        each for table in (before.definitions, before.references) for it in table.values() for each in it
    }
    found = [each for each in found if not each.places.isdisjoint(linked) and each.unit.record.is_intact]
    units = [each.unit for each in found]
    scripts = [bytes(each.content).decode(errors="replace") for each in files if each.is_text]
    bindings = bound(units, _owners(found, before, link), link, scripts)
    if not wanted(units, bindings):
        return Revision(link)
    from pglc.driver.linking.revisit import revisited  # which loads the pipeline

    bitcode = sum(each.image[: len(BITCODE)] == BITCODE for file in files for each in file.members())

    references = [{name for name, by in before.references.items() if by & each.places} for each in found]
    is_whole = bitcode == recorded_bitcode
    try:
        results = revisited(units, bindings, references, request, scratch, is_whole)
    except Exception as error:
        if request.options.strict:
            raise
        return Revision(link, failure=f"{error!r:.300}")
    images: dict[Input, dict[int, bytes]] = {}
    remarks: dict[Path, list[Remark]] = {}
    for at, result in results.items():
        remarks.setdefault(found[at].input.path, []).extend(result.remarks)
        if result.image:
            images.setdefault(found[at].input, {})[found[at].number] = result.image
    if not images:
        return Revision(link, remarks)
    new, originals = replaced(link, images, scratch)
    new = resolution.without_dependency_file(new)
    after = resolution.traced(new, names, scratch, originals)
    if not (after and _is_same(before, after, units)):
        return Revision(link)
    if len(new.words) < len(link.words):  # the build must go on depending on its own files
        run(link.words, capture_output=True)
    return Revision(new, remarks)


def bound(
    units: Sequence[Unit], owners: Mapping[str, int], link: Job, scripts: Sequence[str] = ()
) -> Bindings:
    """Without the definitions that an option or a loader may overrule."""
    if resolution.allows_interposition(link):
        owners = {name: at for name, at in owners.items() if units[at].summary.functions[name].is_hidden}
    return Bindings(owners, resolution.mentioned(link, scripts))


def _found_in(file: Input) -> list[_Found]:
    members = list(file.members())
    names = [each.name for each in members]
    found = []
    for number, member in enumerate(members):
        # A linker's messages do not tell two members of one name apart.
        if (record := Record.of(member.image)) and names.count(member.name) == 1:
            with suppress(zlib.error, ValueError, KeyError, TypeError):  # a damaged record is no record
                unit = Unit(record)
                assert unit.summary
                found.append(_Found(unit, file, number, _places(file, member)))
    return found


def _places(file: Input, member: Member) -> frozenset[Place]:
    own = [Place(member.path, "")] if member.path else []
    return frozenset([*own, *[Place(file.path, member.name)] * file.is_archive])


def _symbols(unit: Unit) -> set[str]:
    functions = unit.summary.functions
    names = {*functions, *(name for each in functions.values() for name in each.symbols)}
    return {each for each in names if each not in functions or functions[each].linkage != "local"}


def _owners(found: Sequence[_Found], trace: Trace, link: Job) -> dict[str, int]:
    """A link that succeeds takes its one strong definition of a name, or else any that has no rival."""
    owners, is_strict = {}, not resolution.allows_duplicates(link)
    for at, each in enumerate(found):
        for name, function in each.unit.summary.functions.items():
            definitions = trace.definitions.get(name, set())
            is_chosen = len(definitions) == 1 or (is_strict and function.linkage == "strong")
            if function.linkage in ("strong", "weak") and is_chosen and definitions & each.places:
                owners[name] = at
    return owners


def _is_same(before: Trace, after: Trace, units: Collection[Unit]) -> bool:
    """Inlining moves references, so an archive might give up other members, or none might define one."""
    shared = {name for each in units for name in each.summary.shared_variables}
    shared |= {name for by in units for name, it in by.summary.functions.items() if it.linkage == "shared"}
    names = (before.definitions.keys() | after.definitions.keys()) - shared
    undefined = after.references.keys() - after.definitions.keys() - before.references.keys()
    return shared.isdisjoint(undefined) and all(
        before.definitions.get(name) == after.definitions.get(name) for name in names
    )
