"""What a compile leaves in its object for the link, and the link's view of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pglc.ir.llvm import linkage, tally
from pglc.ir.remarks import Obstacle, Remark
from pglc.ir.summary import ModuleSummary
from pglc.passes.program.summaries import summarise
from pglc.passes.program.waiting import Bindings, CallGraph, Definition
from pglc.pipeline.options import Options
from pglc.toolchain.cache import digest
from pglc.toolchain.clang import Job
from pglc.toolchain.records import Record, packed, portable_flags

_MOST_INSTRUCTIONS = 60_000  # a larger module, such as an amalgamation, costs too much to compile twice
_LEFT_TO_THE_LINK = (
    "with -flto only pglc's link can make its region, and only where constants from other files "
    "cannot change how arithmetic is rounded"
)


def loop_key(remark: Remark) -> str:
    """Without its file, whose path an object does not keep."""
    return f"{remark.location.function}:{remark.location.line}:{remark.location.column}"


def updated(remarks: Sequence[Remark], news: Sequence[Remark]) -> list[Remark]:
    """A compile's remarks, with what the link has since found."""
    found = {loop_key(each): each for each in news}
    return [replace(found.get(loop_key(each), each), location=each.location) for each in remarks]


def as_compiled(job: Job, remarks: Sequence[Remark]) -> list[Remark]:
    """An object for LTO has no regions yet."""
    return [
        Remark(each.location, (), _LEFT_TO_THE_LINK, Obstacle.DISABLED)
        if each.devices and job.is_for_lto
        else each
        for each in remarks
    ]


def record_of(job: Job, llvm: str, options: Options, remarks: Sequence[Remark]) -> bytes | None:
    """None if a link could not compile the module again, or would have no use for it."""
    if (
        not (job.action == "-emit-obj" or job.is_for_lto)
        or job.language == "ir"
        or tally.instructions(llvm) > _MOST_INSTRUCTIONS
        or linkage.depends_on_assembler(llvm)
        or (flags := portable_flags(job)) is None
        or any(each.obstacle is Obstacle.INTERNAL for each in remarks)
    ):
        return None
    taken = {each.location for each in remarks if each.devices and not each.is_coarse}
    summary, is_unfinished = summarise(llvm, taken), job.is_for_lto and any(each.devices for each in remarks)
    lends = any(it.linkage in ("strong", "weak") and name != "main" for name, it in summary.functions.items())
    if not (lends or summary.loops or job.is_for_lto or "stmxcsr" in llvm):  # the last is for flag_readers
        return None
    notes = {
        "flags": flags,
        "summary": summary.dumps(),
        "loops": {loop_key(each): bool(each.devices) for each in as_compiled(job, remarks)},
        "is_unfinished": is_unfinished,
        "options": [options.target, options.graph, _identity(options)],
    }
    return packed(notes, linkage.without_directories(llvm), waits=is_unfinished or bool(summary.loops))


def _identity(options: Options) -> str:
    """Of the options that decide what a module's regions are."""
    return digest(
        [
            repr(
                replace(
                    options,
                    strict=False,
                    optimiser_flags=(),
                    print_after=None,
                    tune_afresh=False,
                    explains=False,
                )
            )
        ]
    )


@dataclass(frozen=True, eq=False)
class Unit:
    """An object that pglc compiled."""

    record: Record

    @cached_property
    def summary(self) -> ModuleSummary:
        return ModuleSummary.loads(self.record.notes["summary"])

    @property
    def loops(self) -> dict[str, bool]:
        """Whether its compile made a region of each, by `loop_key`."""
        return dict(self.record.notes["loops"])

    @property
    def is_unfinished(self) -> bool:
        """Whether it has regions that were left for the link to make."""
        return bool(self.record.notes["is_unfinished"])

    def options(self, link: Options) -> Options | None:
        """As it was compiled. None unless the link repeats any profile, CGRA or tuning that it had."""
        target, graph, identity = self.record.notes["options"]
        for base in (link, Options(strict=link.strict, explains=link.explains)):
            options = replace(
                base, target=target, graph=graph, optimiser_flags=self.record.job.optimiser_flags
            )
            if _identity(options) == identity:
                return options
        return None


def wanted(units: Sequence[Unit], bindings: Bindings) -> dict[int, set[Definition]]:
    """The units to compile again, each with its imports."""
    graph = CallGraph((each.summary for each in units), bindings)
    return {at: found for at, each in enumerate(units) if (found := graph.imports(at)) or each.is_unfinished}
