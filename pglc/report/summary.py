"""The findings of `pglc check` in words: for the terminal, and the phrases that the page shares."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pglc.ir.remarks import Location, Obstacle
from pglc.ir.source import printable
from pglc.report.findings import Advice, Difference, Findings, LibraryCall, Loop, Speedup
from pglc.report.remarks import clauses, note_lines, place
from pglc.support.reachability import reachable

HOT_SHARE = 0.05
_LISTED_SHARE, _MOST_ROWS, _MOST_DETAILED, _MOST_NOTES, _MOST_DIFFERENCES = 0.01, 10, 3, 4, 3
_FEW_SAMPLES = 100
_NOISE = 0.05  # where code happens to lie in memory can change its speed by this much
_BUSY = 0.1
_MOST = 0.7
_OF_ITS_OWN = (Obstacle.CALL, Obstacle.UNCOUNTED)
_WIDTH = 100


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:,.{2 if scale == 1 else 1}f} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}x"


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def is_clear(speedup: Speedup) -> bool:
    return not speedup.low < 1 < speedup.high and abs(speedup.ratio - 1) >= _NOISE


def pays(advice: Advice) -> bool:
    return bool(advice.speedup and is_clear(advice.speedup) and advice.speedup.ratio > 1)


def speed(speedup: Speedup) -> str:
    if not is_clear(speedup):
        return f"no clear change ({times(speedup.ratio)})"
    return f"{times(speedup.ratio)} as fast" + " (slower)" * (speedup.ratio < 1)


def certainty(speedup: Speedup) -> str:
    if speedup.runs == 1:
        return "measured once"
    interval = f"{times(speedup.low)} to {times(speedup.high)} with {speedup.confidence:.0%} confidence"
    return f"measured: {interval}, from {speedup.runs} runs of each"


def speed_lines(findings: Findings) -> list[str]:
    speedup = findings.speedup
    both = f"{duration(speedup.seconds_before)} plain, {duration(speedup.seconds_after)} with pglc"
    waited = f"the machine was busy: the plain build waited for a CPU {findings.queued_share:.0%} of the time"
    return [f"{speed(speedup)}: {both}", certainty(speedup), *[waited] * (findings.queued_share > _BUSY)]


def output_lines(findings: Findings) -> Iterator[str]:
    if not findings.identical:
        yield f"DIFFERENT, in {counted(len(findings.differences), 'line')}"
        yield from difference_lines(findings.differences)
        yield from _fault_lines(findings)
    elif findings.lines > len(findings.uncompared):
        yield f"identical ({counted(findings.lines - len(findings.uncompared), 'line')} and the exit status)"
    else:
        yield "only the exit status could be compared; name any output file with --compare"
    if uncompared := findings.uncompared:
        yield f"not compared: {counted(len(uncompared), 'line')} that two plain runs disagree on, such as"
        yield f"  {_excerpt(uncompared[0].expected or uncompared[0].actual)}"
    elif findings.varying:
        yield f"{counted(len(findings.varying), 'line')} that the time affects: compared on a simulated clock"


def difference_lines(differences: Sequence[Difference]) -> Iterator[str]:
    for each in differences[:_MOST_DIFFERENCES]:
        yield each.output + f", line {each.line}" * (each.line > 0 and each.output != "exit status")
        pairs = zip(each.expected or "", each.actual or "", strict=False)
        first = next((at for at, (old, new) in enumerate(pairs) if old != new), 0)
        yield f"  plain: {_excerpt(each.expected, first)}"
        yield f"  pglc:  {_excerpt(each.actual, first)}"


def _excerpt(line: str | None, around: int = 0) -> str:
    if line is None:
        return "(nothing)"
    start = max(0, around - 50)
    text = line.rstrip("\r\n")
    return "..." * (start > 0) + printable(text[start : start + 75]) + "..." * (len(text) > start + 75)


def _fault_lines(findings: Findings) -> Iterator[str]:
    if not (fault := findings.fault):
        yield "No one loop's region was found to cause it. A program that reads uninitialised memory, or has"
        yield "other undefined behaviour, can change with any build: try pglc -fsanitize=address,undefined."
        return
    yield f"The region at {short_place(fault.location)} in {fault.location.function} is at fault:"
    yield f"  {clauses(fault)[0]}"
    yield "`#pragma pglc off` before that loop turns it off. Unless you have let pglc reorder sums, or the"
    yield "loop has undefined behaviour such as a false `restrict`, this is a bug in pglc."


def short_place(location: Location) -> str:
    return f"{location.file}:{location.line}" if location.line else location.file


def result(loop: Loop) -> str:
    """What became of a loop in the run, in a line."""
    remark, what = loop.remark, clauses(loop.remark)[0]
    if loop.is_covered:
        return "part of the loop around it"
    if not remark.devices:
        return f"left: {what}"
    if loop.ran:
        devices = {each.device for each in loop.measurements} - {"original", "cpu"}
        how = f"on {', '.join(sorted(devices))}" if devices else what
        return f"{times(loop.gain)}: {how}" if loop.gain else how
    if loop.measurements or loop.share:
        return "ran as written: its calls were too short, or no faster in pglc's version"
    return f"not run ({what})"


def stake(loop: Loop) -> str:
    if loop.stake.most_gain > 50:
        return "nearly all the time that is left is here"
    return f"at most {times(loop.stake.most_gain)} more to gain here"


def called(call: LibraryCall) -> str:
    return f"`{call.function}()`" if call.function else "a library"


def advice_lines(advice: Advice) -> Iterator[str]:
    changes = ", and ".join(advice.changes)
    if not advice.speedup:
        yield f"Tried on a copy: {changes if advice.remaining else ', or '.join(advice.changes)}."
        yield f"Then {advice.remaining}." if advice.remaining else "That does not help."
        return
    yield f"Tried on a copy: {changes}."
    outputs = "the output CHANGED" if advice.differences else "the same output"
    before, after = map(duration, (advice.speedup.seconds_before, advice.speedup.seconds_after))
    yield f"Result: {speed(advice.speedup)}, from {before} to {after} with pglc, and {outputs}."
    yield from difference_lines(advice.differences)
    yield from advice.conditions if pays(advice) else ()


def obstacles(loops: Sequence[Loop]) -> list[Loop]:
    """One loop of each hot nest that was left, by the time in the nest's own function.

    That puts the loops that do the work before those that only call them, such as a time step.
    """
    left = {it.remark.location: it for it in loops if it.share and not (it.remark.devices or it.ran)}
    nests: dict[Location, float] = defaultdict(float)
    for at, loop in left.items():

        def parents(inner: Location) -> list[Location]:
            parent = left[inner].parent
            return [parent] if parent in left and parent and parent.function == inner.function else []

        *_, outermost = reachable([at], parents)
        nests[outermost] += loop.own_share

    def narrowed(outer: Loop) -> Loop:
        """Past a loop that its calls stop, to one inside that has most of its time."""
        at = outer.remark.location
        inside = (
            it for it in left.values() if it.parent == at and it.remark.location.function == at.function
        )
        inner = next((each for each in inside if _MOST * outer.share <= each.share), None)
        is_better = (
            inner and inner.remark.obstacle is not Obstacle.UNPROFITABLE and at < inner.remark.location
        )
        return narrowed(inner) if inner and is_better and outer.remark.obstacle in _OF_ITS_OWN else outer

    instances: dict[str, list[Location]] = defaultdict(list)
    for at in nests:
        instances[place(at)].append(at)

    def weight(group: Sequence[Location]) -> tuple[float, float]:
        own = sum(nests[each] for each in group)
        return own * (own >= HOT_SHARE), max(left[each].stake.most_gain for each in group)

    hottest = sorted(instances.values(), key=weight, reverse=True)
    ranked = (narrowed(left[max(group, key=nests.__getitem__)]) for group in hottest)
    return [each for each in ranked if each.stake.most_gain >= 1 + HOT_SHARE]


def summary(findings: Findings) -> str:
    lines = [*_labelled("Output", list(output_lines(findings))), *_labelled("Speed", speed_lines(findings))]
    for remark in (each.remark for each in findings.loops if not each.remark.location.function):
        lines += _labelled("Left", [f"{remark.location.file}: {remark.reason}", *filter(None, [remark.hint])])
    lines += ["", *_ranking(findings), *_library_lines(findings.library_calls), *_losses(findings)]
    unlocked = {each.loop for each in findings.advice if pays(each)}
    first = [each for each in findings.loops if each.remark.location in unlocked]
    shown = set(map(place, unlocked))
    others = [each for each in obstacles(findings.loops) if place(each.remark.location) not in shown]
    detailed = first + others[: max(1, _MOST_DETAILED - 2 * len(first))]
    for loop in detailed:
        own = [each for each in findings.advice if place(each.loop) == place(loop.remark.location)]
        lines += ["", *_details(loop, own)]
    for advice in findings.advice:
        if all(place(advice.loop) != place(each.remark.location) for each in detailed):
            lines += ["", f"{place(advice.loop)}:", *(f"  {each}" for each in advice_lines(advice))]
    return "\n".join(map(printable, lines))


def _labelled(label: str, lines: Sequence[str]) -> list[str]:
    return [f"{'' if at else label:8}{line}" for at, line in enumerate(lines)]


def _ranking(findings: Findings) -> Iterator[str]:
    hot = [each for each in findings.loops if each.share >= _LISTED_SHARE and not each.is_covered]
    if findings.samples < _FEW_SAMPLES:
        yield f"The run is short, so shares rest on {counted(findings.samples, 'sample')}. Give it more work."
    if not hot:
        has_unseen = any(not each.remark.location.function for each in findings.loops)
        yield f"No loop has 1% of the time{', outside the files that are left whole' * has_unseen}."
        return
    rows = _most_telling(hot)
    names = [f"{short_place(each.remark.location)} {each.remark.location.function}" for each in rows]
    width = max(map(len, names))
    yield f"Share  Own  {'Loop':{width}}  What pglc did"
    for loop, name in zip(rows, names, strict=True):
        what = textwrap.shorten(result(loop), max(50, _WIDTH + 6 - width), placeholder=" ...")
        yield f"{loop.share:5.0%} {loop.own_share:4.0%}  {name:{width}}  {what}"
    if len(hot) > len(rows):
        yield f"and {counted(len(hot) - len(rows), 'more loop')} with over 1%: see --html or --json"


def _library_lines(calls: Sequence[LibraryCall]) -> Iterator[str]:
    """Each function once, with the loop that spends most in it."""
    functions: dict[str, list[LibraryCall]] = defaultdict(list)
    for each in calls:
        functions[each.function].append(each)
    shares = sorted(((sum(it.share for it in own), name) for name, own in functions.items()), reverse=True)
    for share, name in (each for each in shares[:_MOST_DETAILED] if each[0] >= HOT_SHARE):
        first = functions[name][0]
        where = f"from the loop at {short_place(first.loop)}" if first.loop else "from outside any loop"
        part = "" if first.share >= _MOST * share else "most often "
        yield f"{share:5.0%} of the time is in {called(first)}, {part}called {where}"


def _losses(findings: Findings) -> Iterator[str]:
    """Where the program is slower, the region that is estimated to lose the most time."""
    losses = {it.remark.location: it.share * (1 / it.gain - 1) for it in findings.loops if it.gain}
    worst = max(losses, key=losses.__getitem__, default=None)
    if worst and losses[worst] >= _NOISE and findings.speedup.ratio < 1 and is_clear(findings.speedup):
        yield ""
        yield f"The region at {short_place(worst)} seems to lose the most: try `#pragma pglc off` before it."


def _most_telling(hot: Sequence[Loop]) -> list[Loop]:
    """Where there are too many, the middle loops of nests go first."""
    parents = {(each.parent, each.remark.location.function) for each in hot}

    def is_middle(loop: Loop) -> bool:
        at = loop.remark.location
        is_inner = loop.parent is not None and loop.parent.function == at.function
        return is_inner and (at, at.function) in parents and not loop.ran and loop.own_share < HOT_SHARE

    kept = [each for each in hot if not is_middle(each)] if len(hot) > _MOST_ROWS else hot
    return list(kept[:_MOST_ROWS])


def _details(loop: Loop, advice: Sequence[Advice]) -> Iterator[str]:
    remark = loop.remark
    instances = f", in {loop.stake.instances} instances" * (loop.stake.instances > 1)
    yield f"{place(remark.location)}: {loop.stake.share:.0%} of the time{instances}; {stake(loop)}"
    if not (remark.notes and remark.notes[0].text.split(",")[0] in remark.reason):
        yield f"  {clauses(remark)[0]}"
    unlike = list({each.text: each for each in reversed(remark.notes)}.values())
    shown = [each for each in dict.fromkeys(remark.notes) if each in unlike][:_MOST_NOTES]
    for note in shown:
        lines = [note.text] if note.location == remark.location else note_lines(note)
        yield from (f"  {line}" for line in lines)
    if more := len(set(remark.notes)) - len(shown):
        yield f"  and {counted(more, 'more note')}: see --html or --json"
    if remark.hint and not advice:
        yield f"  Not tried: {remark.hint}."
    for each in advice:
        yield from (f"  {line}" for line in advice_lines(each))
        yield from (line.rstrip("\r") for line in each.patch.split("\n")[:-1] if pays(each))
