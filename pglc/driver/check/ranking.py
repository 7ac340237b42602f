"""Ranks loops by their share of the samples, and works out what each has gained and could gain."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cache
from itertools import dropwhile

from pglc.driver.check.sampling import Extent, Samples, placing
from pglc.ir.remarks import Location, Note, Obstacle, Remark
from pglc.report.findings import LibraryCall, Loop, Stake
from pglc.report.remarks import place
from pglc.report.stats import Measurement
from pglc.toolchain.dwarf import Position

_FEWEST_SAMPLES = 10  # that a gain is worked out from
_NEARLY_ALL = 0.9


def ranked(
    remarks: Sequence[Remark],
    samples: Samples,
    measurements: Sequence[Measurement],
    plain_seconds: float,
    saved_seconds: float,
) -> list[Loop]:
    """Hottest first. `plain_seconds` leave out any sleep, and `measurements` are from one run of pglc's."""
    loops_on, stacks = _loop_finder(remarks, samples.extents), Counter[tuple[int, ...]]()
    for positions, count in samples.stacks.items():
        stacks[loops_on(positions)] += count
    total = max(1, stacks.total())
    counted: dict[tuple[str, int], list[Measurement]] = defaultdict(list)
    for row in measurements:
        counted[row.function, row.line].append(row)
    compiled, remarks = remarks, _as_they_ran(remarks, counted, stacks)
    regions = [(each.location.function, each.joined_at or each.location.line) for each in remarks]
    regions = [
        region if region in counted else (each.location.function, each.location.line)
        for each, region in zip(remarks, regions, strict=True)
    ]
    rows = [
        counted.get(region, []) if each.devices else [] for each, region in zip(remarks, regions, strict=True)
    ]
    ran = {at for at, own in enumerate(rows) if any(each.device != "original" for each in own)}

    in_region: Counter[tuple[str, int]] = Counter()
    for stack, count in stacks.items():
        in_region.update(dict.fromkeys({regions[at] for at in stack if at in ran}, count))
    gains = {
        region: count / total * plain_seconds / seconds
        for region, count in in_region.items()
        if count >= _FEWEST_SAMPLES and (seconds := sum(each.seconds for each in counted[region]))
    }

    # A coarse loop is timed only in part. Those loops share the saving that no other region accounts for.
    outermost = [(next((at for at in stack if at in ran), None), count) for stack, count in stacks.items()]
    parts = [(at, count / total * plain_seconds) for at, count in outermost if at is not None]
    coarse = {regions[at] for at in ran if remarks[at].is_coarse} & gains.keys()
    before = sum(seconds for at, seconds in parts if regions[at] in coarse)
    saved = sum(it - it / gains.get(regions[at], 1) for at, it in parts if regions[at] not in coarse)
    if (after := before - (saved_seconds - saved)) > 0 and before:
        gains |= {region: min(gains[region], before / after) for region in coarse}

    inclusive, own, covered = Counter[int](), Counter[int](), Counter[int]()
    remaining: dict[tuple[int, ...], float] = {}  # in pglc's build
    callers: dict[int, Counter[int]] = defaultdict(Counter)
    depths: dict[int, int] = {}
    for stack, count in stacks.items():
        first = next((depth for depth, at in enumerate(stack) if at in ran), len(stack))
        remaining[stack] = count / (gains.get(regions[stack[first]], 1) if first < len(stack) else 1)
        for depth, at in enumerate(stack):
            inclusive[at] += count
            own[at] += count * (depth == len(stack) - 1)
            covered[at] += count * (depth > first)
            depths[at] = min(depth, depths.get(at, depth))
            callers[at].update(dict.fromkeys(stack[:depth][-1:], count))

    texts = [(place(each.location), bool(each.devices)) for each in remarks]
    instances, whole = Counter(texts[at] for at in depths), sum(remaining.values())

    def stake(chosen: Set[int]) -> Stake:
        theirs = [stack for stack in stacks if not chosen.isdisjoint(stack)]
        rest = whole - sum(remaining[each] for each in theirs)
        most_gain = whole / rest if rest > 1e-9 else math.inf if theirs else 1
        return Stake(len(chosen), sum(stacks[each] for each in theirs) / total, most_gain)

    def loop(at: int) -> Loop:
        alone = stake({at}) if inclusive[at] else Stake(1, 0, 1)
        is_shared = inclusive[at] and instances[texts[at]] > 1
        parent = next((each for each, _ in callers[at].most_common(1)), None)
        return Loop(
            remarks[at],
            share=inclusive[at] / total,
            own_share=own[at] / total,
            parent=None if parent is None else remarks[parent].location,
            is_covered=covered[at] > _NEARLY_ALL * inclusive[at],
            measurements=tuple(rows[at]),
            gain=gains.get(regions[at]) if at in ran else None,
            most_gain=alone.most_gain,
            devices=compiled[at].devices,
            shared=stake({each for each in depths if texts[each] == texts[at]}) if is_shared else None,
        )

    order = sorted(
        range(len(remarks)), key=lambda at: (-inclusive[at], depths.get(at, 0), remarks[at].location)
    )
    return [loop(at) for at in order]


def library_calls(remarks: Sequence[Remark], samples: Samples) -> list[LibraryCall]:
    """Dearest first."""
    loops_on, found = _loop_finder(remarks, samples.extents), Counter[tuple[str, Location | None]]()
    for stack, count in samples.stacks.items():
        if stack and not stack[-1].line:
            found[stack[-1].function, next((remarks[at].location for at in loops_on(stack)[-1:]), None)] += (
                count
            )
    return [LibraryCall(*key, count / samples.stacks.total()) for key, count in found.most_common()]


def _as_they_ran(
    remarks: Sequence[Remark],
    counted: Mapping[tuple[str, int], Sequence[Measurement]],
    stacks: Iterable[tuple[int, ...]],
) -> list[Remark]:
    """A loop whose checks mostly failed counts as left, and so do those that only a coarse one covered."""
    found, failing = list(remarks), set[int]()
    for at, each in enumerate(remarks):
        rows = counted.get((each.location.function, each.location.line), ()) if each.guards else ()
        if not (row := next((it for it in rows if it.failed + it.stopped > it.passed), None)):
            continue
        if each.is_coarse:
            obstacle = Obstacle.DEPENDENCE if row.failed >= row.stopped else Obstacle.CALL
            found[at] = next((it for it in each.fallbacks if it.obstacle is obstacle), each)
            failing.add(at)
        else:  # the last checks are about the user's arrays
            notes = tuple(Note(each.location, f"it checks that {it}") for it in reversed(each.guards))
            found[at] = Remark(
                each.location, (), "in this run its guard failed", Obstacle.ALIASING, notes=notes
            )
    for stack in stacks:
        for at in dropwhile(lambda it: it not in failing, stack):
            if remarks[at].fallbacks and not remarks[at].is_coarse:
                found[at] = remarks[at].fallbacks[0]
    return found


def _loop_finder(
    remarks: Sequence[Remark], texts: Iterable[Extent]
) -> Callable[[Iterable[Position]], tuple[int, ...]]:
    """It gives each loop on a stack by its place among the `remarks`, outermost first."""
    starts = list(map(placing(), (each.location for each in remarks)))
    extents: dict[object, list[Extent]] = defaultdict(list)
    for extent in sorted(texts):
        extents[extent.start.path, extent.start.function].append(extent)
    named = set(starts)

    def extent_of(start: Position) -> Extent:
        """A loop made of goto is known by some place within it, and a call by its own."""
        around = [each for each in extents[start.path, start.function] if each.holds(start)]
        unclaimed = [each for each in around if each.start == start or each.start not in named]
        return unclaimed[-1] if unclaimed else Extent(start, start)

    loops: dict[object, list[tuple[Extent, int]]] = defaultdict(list)
    for at in sorted(range(len(remarks)), key=starts.__getitem__):
        if starts[at].line:
            loops[starts[at].path, starts[at].function].append((extent_of(starts[at]), at))

    @cache
    def around(position: Position) -> list[int]:
        return [at for extent, at in loops[position.path, position.function] if extent.holds(position)]

    return lambda stack: tuple(dict.fromkeys(at for position in stack for at in around(position)))
