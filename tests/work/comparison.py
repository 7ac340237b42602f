"""Compares two builds of a program that prints a name and a count of instructions on each line of stderr."""

_MOST_TIMES, _FREE_INSTRUCTIONS = 8, 3000  # the second for entering a region and for its guard
_FORCED_ROUND_INSTRUCTIONS = 25_000  # however short it is. Left to itself, the runtime would not run it.


def excess_work(plain, transformed, coarse=()):
    """`coarse` names the functions that have a coarse loop."""
    counts = zip(*(map(str.split, each.stderr.splitlines()) for each in (plain, transformed)), strict=True)
    return [
        f"{name} ran {ours} instructions, against {theirs}"
        for (name, theirs), (_, ours) in counts
        if int(ours)
        > int(theirs) * _MOST_TIMES + _FREE_INSTRUCTIONS + _FORCED_ROUND_INSTRUCTIONS * (name in coarse)
    ]
