"""--tune: times a region's most promising schedules, and keeps the fastest."""

from dataclasses import replace
from pathlib import Path

from llvmlite import binding

from pglc.backends.cpu.planning.phases import scheduled
from pglc.backends.cpu.planning.shortlist import promising
from pglc.costmodels.ranker.model import Ranker
from pglc.ir.decisions import Decision, Technique, decided
from pglc.ir.machine import Machine
from pglc.ir.region import Region, Schedule
from pglc.ir.remarks import Obstacle, Refusal
from pglc.ir.stmt import invokes
from pglc.passes.legality.facts import Facts
from pglc.tuning import records
from pglc.tuning.records import Record
from pglc.tuning.schedules import label
from pglc.tuning.space import Choice, Selection, Space
from pglc.tuning.timing import object_code, runnable, symbol_for, timings
from pglc.tuning.workload import Untimeable, Workload, workload_for

MOST_RIVALS = 9
_LEAST_SHARE = 0.05  # of a region's cycles, for a loop to be worth tuning
_WORTH_A_CHANGE = 0.97  # a smaller gain may be noise


def tuned(
    region: Region, facts: Facts, machine: Machine, method: str, cached: bool, ranker: Ranker | None
) -> Schedule:
    """Like `scheduled`, but the version that this computer would run is chosen by `time` or by `blocks`."""
    space = Space(runnable(machine) or machine.versions()[-1], facts)
    required = dict(facts.required)
    schedule = scheduled(region, facts, machine, space)
    try:
        if region.reassociates:
            raise Untimeable("another schedule could round its sums otherwise")
        if invokes(region.body):
            raise Untimeable("it calls a function that is not inlined")
        if method == "blocks":
            selection, verdict = _by_blocks(region, space)
        elif runnable(machine):
            selection, verdict = _by_time(region, space, cached)
        else:
            raise Untimeable("it is compiled for another CPU")
    except Untimeable as obstacle:
        selection, verdict = {}, decided(Technique.NOT_TUNED, str(obstacle))
        facts.required = required
        facts.context.reset_operations()
        schedule = scheduled(region, facts, machine, ranker=ranker)
    if selection:
        schedule = space.applied(selection, schedule)
    return replace(schedule, decisions=(*schedule.decisions, verdict))


def _weighty(space: Space) -> list[Choice]:
    return [each for each in space.choices if each.plans[0].cycles >= _LEAST_SHARE * space.plan.cycles]


def _by_blocks(region: Region, space: Space) -> tuple[Selection, Decision]:
    from pglc.tuning.blocks import best_variant

    ranked = {choice: best_variant(region, space, choice) for choice in _weighty(space)}
    if all(at is None for at in ranked.values()):
        raise Untimeable("it has no inner loop that the block model can rank")
    return {choice: at for choice, at in ranked.items() if at}, decided(Technique.RANKED_BY_BLOCKS)


def _by_time(region: Region, space: Space, cached: bool) -> tuple[Selection, Decision]:
    workload, choices = workload_for(region, space.facts), _weighty(space)
    rivals = _rivals(choices)
    if not rivals:
        raise Untimeable("no other schedule comes close by the model")
    path = _record_path(region, space, workload, choices)
    record = records.load(path) if cached else None
    selection = _selection(record, choices) if record else None
    if record is None or selection is None:
        selection, record = _raced(region, space, workload, choices, rivals)
        if cached:
            records.store(path, record)
    sizes = tuple(workload.sizes) or "its own sizes"
    if not selection:
        return selection, decided(Technique.TUNED_IN_VAIN, sizes, record.timed)
    gain = record.model_seconds / record.winner_seconds
    return selection, decided(Technique.TUNED, sizes, record.timed, gain)


def _rivals(choices: list[Choice]) -> list[tuple[Choice, int]]:
    """Each differs from the model's schedule in one loop. A costlier loop gets more of them."""
    ranked = [
        (rank / choice.plans[0].cycles, choice, at)
        for choice in choices
        for rank, at in enumerate(promising(choice.plans), 1)
    ]
    most = MOST_RIVALS + 3 * min(len(choices) - 1, 3)
    return [(choice, at) for _, choice, at in sorted(ranked, key=lambda each: each[0])[:most]]


def _raced(
    region: Region, space: Space, workload: Workload, choices: list[Choice], rivals: list[tuple[Choice, int]]
) -> tuple[Selection, Record]:
    def race(selections: list[Selection]) -> list[tuple[float, Selection]]:
        """The first is the model's own. If two versions disagree, neither can be trusted."""
        built = [(each, version) for each in selections if (version := space.trial(each))]
        if not built or built[0][0]:
            raise Untimeable("building it again passed the analysis budget")
        codes = [object_code(region, version, symbol_for(at)) for at, (_, version) in enumerate(built)]
        found = timings(codes, space.machine, workload)
        if (own := found[0]) is None:
            raise Untimeable("its guard fails at the guessed sizes")
        if any(timing and timing.checksum != own.checksum for timing in found):
            raise Refusal(Obstacle.INTERNAL, "two of its schedules gave different results on seeded data")
        return [(timing.seconds, each) for timing, (each, _) in zip(found, built, strict=True) if timing]

    (own_seconds, _), *others = race([{}, *({choice: at} for choice, at in rivals)])
    if not others:
        raise Untimeable("no other schedule could be timed within the limit")
    # Each loop can have its own winner. A second race shows whether their gains add up.
    winner: dict[Choice, int] = {}
    seconds = own_seconds
    for rival_seconds, selection in sorted(others, key=lambda pair: pair[0]):
        if rival_seconds < _WORTH_A_CHANGE * own_seconds and winner.keys().isdisjoint(selection):
            seconds = rival_seconds if not winner else seconds
            winner |= selection
    timed = 1 + len(others)
    if len(winner) > 1:
        single = min(others, key=lambda pair: pair[0])[1]
        results = race([{}, single, winner])
        own_seconds, timed = results[0][0], timed + 1
        seconds, best = min(results, key=lambda pair: pair[0])
        winner = dict(best)
    labels = tuple(label(each.plans[winner.get(each, 0)]) for each in choices)
    return winner, Record(labels, timed, own_seconds, seconds)


def _selection(record: Record, choices: list[Choice]) -> Selection | None:
    """None if the record names a plan that is not on offer."""
    labels = [[label(plan) for plan in choice.plans] for choice in choices]
    if len(labels) != len(record.winner) or not all(map(list.__contains__, labels, record.winner)):
        return None
    positions = zip(choices, map(list.index, labels, record.winner), strict=True)
    return {choice: at for choice, at in positions if at}


def _record_path(region: Region, space: Space, workload: Workload, choices: list[Choice]) -> Path:
    """An edit elsewhere in the file keeps a region's record, and other plans or sizes do not."""
    machine = space.machine
    return records.path_for([
        records.outline(region.body),
        repr(workload),
        *(machine.triple, machine.cpu, *sorted(machine.features)),
        binding.get_host_cpu_name(),
        *(label(plan) for choice in choices for plan in choice.plans),
    ])  # fmt: skip
