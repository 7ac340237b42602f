"""Turns what became of each loop into the sentence that its remark gives."""

from collections.abc import Iterable, Iterator
from typing import cast

from pglc.ir.decisions import Applied, Outcome, PartOf, Technique, worded
from pglc.ir.remarks import Location, Note, Obstacle, Refusal, Remark

_COARSE = (Technique.COARSE_THREADS, Technique.INSPECTED_THREADS)
_NO_MATTER_TO_THREADS = (Obstacle.CALL, Obstacle.UNCOUNTED)
_HOST = "cpu"  # what is said of it needs no place, unless another device comes first


def remarks_on(outcomes: Iterable[Outcome]) -> tuple[Remark, ...]:
    """Inlining copies loops. What is said of a loop is the best that happened to any copy."""
    best: dict[Location | int, Outcome] = {}
    for at, each in enumerate(outcomes):
        key = each.location if each.location.line else at
        best[key] = max(best.get(key, each), each, key=lambda it: (len(it.devices), len(it.joins)))
    return tuple(sorted(map(_remark, best.values()), key=lambda remark: remark.location))


def _remark(outcome: Outcome) -> Remark:
    refusals = [each for each in (outcome.obstacle, *outcome.verdicts.values()) if isinstance(each, Refusal)]
    if outcome.devices:
        applied = [each for each in (*outcome.verdicts.values(), *outcome.joins) if isinstance(each, Applied)]
        return Remark(
            outcome.location,
            tuple(each.name for each in outcome.devices),
            "; ".join((*_done(outcome), *_not_done(outcome))),
            guards=tuple(dict.fromkeys(guard for each in applied for guard in each.guards)),
            joined_at=min((cast(int, each.decisions[0].details[0]) for each in outcome.joins), default=None),
            is_coarse=any(it.kind in _COARSE for each in applied for it in each.decisions),
            fallbacks=tuple(_refused(outcome.location, each) for each in outcome.fallbacks),
        )
    cause = refusals[-1]
    reason = cause.reason if len(refusals) == 1 else "; ".join(_not_done(outcome))
    own, ties = [note for each in refusals for note in each.notes], list(_ties(outcome, cause))
    hint, beyond = cause.hint, outcome.coarse_refusal
    if not beyond or beyond.obstacle is Obstacle.CALL or cause.obstacle not in _NO_MATTER_TO_THREADS:
        notes = own + ties
    elif not beyond.notes:
        notes = [*own, *ties, Note(outcome.location, f"taken with all that it calls, {beyond.reason}")]
    else:  # its calls and exits alone would not have kept it from threads, so the other obstacle comes first
        reason, hint = f"{beyond.reason}; it gets no SIMD or tiles either, since {reason}", None
        places = {each.location for each in ties}
        notes = [*(each for each in beyond.notes if each.location not in places), *ties, *own]
    return _refused(outcome.location, Refusal(cause.obstacle, reason, hint, notes=notes))


def _ties(outcome: Outcome, cause: Refusal) -> Iterator[Note]:
    """The notes on a dependence speak for themselves, but those on overlap only point at accesses."""
    for each in (it for it in outcome.ties if it.reason != cause.reason):
        if each.obstacle is not Obstacle.DEPENDENCE:
            yield Note(outcome.location, f"also, {each.reason}")
        yield from each.notes


def _refused(loop: Location, why: Refusal) -> Remark:
    return Remark(loop, (), why.reason, why.obstacle, why.hint, notes=tuple(dict.fromkeys(why.notes)))


def _done(outcome: Outcome) -> Iterator[str]:
    applied = {device: each for device, each in outcome.verdicts.items() if isinstance(each, Applied)}
    for at, (device, each) in enumerate(applied.items()):
        is_plain = at == 0 and (device.name == _HOST or len(outcome.verdicts) == 1)
        yield f"on {device.place}: " * (not is_plain) + worded(each.decisions)
        if each.choice:
            yield worded(each.choice)
    nests = (each.nest.line for each in outcome.verdicts.values() if isinstance(each, PartOf))
    if not applied and (line := max(nests, default=None)) is not None:
        yield f"part of the nest on line {line}"
    yield from (worded(each.decisions) for each in outcome.joins)


def _not_done(outcome: Outcome) -> Iterator[str]:
    for device, each in outcome.verdicts.items():
        if isinstance(each, Refusal) and device not in outcome.devices:
            hint = f" ({each.hint})" if each.hint and outcome.devices else ""
            yield f"not on {device.place}, since {each.reason}{hint}"
