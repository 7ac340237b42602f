"""Compares two builds of a program that prints a name and a count of instructions on each line of stderr."""

_MOST_TIMES, _FREE_INSTRUCTIONS = 8, 3000  # the second for entering a region and for its guard


def excess_work(plain, transformed):
    counts = zip(*(map(str.split, each.stderr.splitlines()) for each in (plain, transformed)), strict=True)
    return [
        f"{name} ran {ours} instructions, against {theirs}"
        for (name, theirs), (_, ours) in counts
        if int(ours) > int(theirs) * _MOST_TIMES + _FREE_INSTRUCTIONS
    ]
