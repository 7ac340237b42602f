"""Ladders of sizes, on which each rung is about four times the work of the one below."""

from collections.abc import Callable, Iterator
from math import ceil, floor, log

from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.mapper.graph import GraphBuilder, Sizes

LEAST_CYCLES = 1 << 18  # the runtime offers no smaller call to a GPU
_MOST_CYCLES = 1 << 33
_STEP = 4


def rungs(kernel: GraphBuilder, guess_at: Callable[[float], Guess]) -> Iterator[tuple[float, Sizes]]:
    """Scales and their sizes, ascending. The scale 1 is among them if its work is within range."""
    cycles = kernel.cycles_at(guess_at(1))
    degree = log(kernel.cycles_at(guess_at(2)) / cycles, 2)
    steps = range(ceil(log(LEAST_CYCLES / cycles, _STEP)), floor(log(_MOST_CYCLES / cycles, _STEP)) + 1)
    below = LEAST_CYCLES / 2
    for scale in [_STEP ** (step / max(degree, 1)) for step in steps] if degree > 0.1 else [1.0]:
        if (sizes := kernel.sizes_at(guess_at(scale))).cycles >= 2 * below:
            below = sizes.cycles
            yield scale, sizes
