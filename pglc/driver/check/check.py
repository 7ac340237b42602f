"""The steps of `pglc check`, from top to bottom."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from pglc.driver.check.builds import PLAIN, Build, Builder, Variant
from pglc.driver.check.callees import Callees
from pglc.driver.check.outputs import Referee
from pglc.driver.check.ranking import library_calls, ranked
from pglc.driver.check.runs import STATUS, STDERR, Run, Runner
from pglc.driver.check.sampling import sampled
from pglc.driver.check.timing import raced
from pglc.driver.check.trials import advice_on, region_at_fault
from pglc.driver.project import Project, read_project
from pglc.driver.request import parse
from pglc.errors import PglcError
from pglc.ir.source import printable
from pglc.report.findings import Findings, Loop
from pglc.report.stats import read_stats
from pglc.report.summary import HOT_SHARE, counted, duration
from pglc.toolchain.clang import MACHINE, machine_in, triple_for


@dataclass(frozen=True)
class Conditions:
    """How to run the program. `stdin` is a descriptor, and `runs` of None means as many as seem enough."""

    arguments: Sequence[str] = ()
    stdin: int | None = None
    output_files: Sequence[Path] = ()
    runs: int | None = None
    advises: bool = True


def check(
    command_line: Sequence[str],
    conditions: Conditions = Conditions(),
    database: Path | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Builds the files of a compiler's `command_line`, or of a `database`, and runs them several times.

    `say` is told of each step. Raises `PglcError` if the plain build fails or crashes.
    """
    request = parse(command_line)
    if request.emit or request.print_passes or not request.enabled or "-shared" in request.arguments:
        raise PglcError("pglc check builds a program both ways: drop --emit, -shared and -fno-pglc")
    if request.profiling and request.profiling.arguments is not None:
        raise PglcError("pglc check compiles each file alone: use --profile-save first, then --profile-use")
    project = read_project(command_line, database)
    if machine_in(triple := triple_for(parse(project.units[0].flags).arguments)) != MACHINE:
        raise PglcError(f"a program for {triple} cannot run here: use `pglc explain`")
    _check_output_files(conditions.output_files, project)
    with tempfile.TemporaryDirectory(prefix="pglc-", ignore_cleanup_errors=True) as folder:
        name = Path((*project.named, *project.units)[0].source).stem
        runner = Runner(name, conditions.arguments, conditions.stdin, conditions.output_files, Path(folder))
        try:
            return _checked(Builder(project, Path(folder)), runner, conditions, say)
        finally:
            runner.leave_files()


def _check_output_files(files: Sequence[Path], project: Project) -> None:
    for path in files:
        if (path.exists() and not path.is_file()) or any(path.resolve() == it.path for it in project.units):
            raise PglcError(f"--compare takes a file that the program writes, which {path} is not")


def _checked(
    builder: Builder, runner: Runner, conditions: Conditions, say: Callable[[str], None]
) -> Findings:
    say("This runs the program several times, here, so whatever it writes or sends happens several times.")
    say(f"Building {counted(len(builder.project.units), 'file')} plainly...")
    plain = builder.build(Variant(PLAIN))

    say("Sampling the plain build...")
    samples = sampled(builder, runner, plain)
    _check_ending(samples.runs[0], conditions, say)
    referee = Referee(builder, runner, plain, samples.runs[0])

    say("Building with pglc...")
    fast = builder.build(Variant())
    say(f"Timing both builds ({duration(samples.runs[-1].seconds)} a run)...")
    stats = fast.program.with_name("stats")
    stats.touch()
    counting = referee.run(fast.program, PGLC_STATS=str(stats))
    speedup, slow_runs, fast_runs = raced(
        lambda: runner.run(plain.program), lambda: referee.run(fast.program), conditions.runs
    )
    referee.real.allow(*samples.runs, *slow_runs)
    differences = referee.differences(fast, *fast_runs, counting)
    busy_seconds = median(each.cpu_seconds + each.queued_seconds for each in slow_runs)
    saved_seconds = speedup.seconds_before - speedup.seconds_after
    loops = ranked(fast.remarks, samples, read_stats(stats), busy_seconds, saved_seconds)
    outputs = (each for name, each in referee.real.reference.outputs.items() if name != STATUS)
    findings = Findings(
        speedup,
        _traced(loops, plain, fast),
        samples.stacks.total(),
        sum(len(each.splitlines()) for each in outputs),
        list(referee.real.varying.values()),
        referee.uncompared,
        differences,
        queued_share=median(each.queued_seconds / each.seconds for each in slow_runs),
        library_calls=library_calls(fast.remarks, samples),
    )
    if differences:
        say("The outputs differ. Looking for the region at fault...")
        return replace(findings, fault=region_at_fault(findings.loops, fast, referee))
    advice = advice_on(findings.loops, fast, referee, conditions.runs, say) if conditions.advises else ()
    return replace(findings, advice=tuple(advice))


def _traced(loops: Sequence[Loop], plain: Build, fast: Build) -> list[Loop]:
    callees = Callees({f"@{name}": unit for unit, each in plain.units.items() for name in each.functions})
    units = {remark.location: unit for unit, each in fast.units.items() for remark in each.remarks}
    return [
        replace(each, remark=callees.traced(each.remark, unit))
        if each.share >= HOT_SHARE and len(fast.units) > 1 and (unit := units.get(each.remark.location))
        else each
        for each in loops
    ]


def _check_ending(run: Run, conditions: Conditions, say: Callable[[str], None]) -> None:
    lines = (run.outputs[STDERR] or run.outputs["standard output"]).decode(errors="replace").splitlines()
    last = "".join(f"\n  {printable(each[:200])}" for each in lines[-5:])
    if run.status and run.status < 0:
        raise PglcError(
            f"the plain build was {run.outputs[STATUS].decode()}, so there is nothing to compare{last}"
        )
    if run.status:
        say(f"warning: the plain build exits with status {run.status}. Its arguments go after --.{last}")
    if absent := [each for each in conditions.output_files if f"file {each}" not in run.outputs]:
        raise PglcError(f"the program did not write {absent[0]}")
