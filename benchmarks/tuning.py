"""Times every schedule of the example kernels, and scores each way of choosing one against the best.

python -m benchmarks.tuning [FUNCTION...] [--march CPU] [--rows FILE.json]
"""

import argparse
import json
import time
from math import ceil
from pathlib import Path
from statistics import geometric_mean

from pglc.backends.cpu.planning.shortlist import promising
from pglc.tuning import KernelModel
from pglc.tuning.blocks import best_variant, variants
from pglc.tuning.search import MOST_RIVALS
from pglc.tuning.timing import object_code, symbol_for, timings
from pglc.tuning.workload import workload_for

SOURCE = Path(__file__).parents[1] / "examples" / "autotune" / "kernels.c"
SIZES = {
    "matmul": {"n": 420},
    "linear": {"batch": 128, "inputs": 384, "outputs": 512},
    "rank_update": {"n": 400, "m": 350},
    "min_plus": {"n": 384},
    "distances": {"n": 900, "m": 700, "d": 32},
    "convolve": {"height": 720, "width": 1280, "size": 5},
    "fir": {"n": 300_000, "taps": 64},
    "matvec": {"n": 1500, "m": 800},
    "potential": {"n": 1500},
    "transpose": {"n": 1300},
}
FIXED_SHAPES = ((1, 1), (2, 4), (4, 4))  # registers of lanes, and rows


def study(function, march):
    """Each strategy's seconds as a multiple of the best. It is chosen in one pass and scored in another."""
    planned = KernelModel(SOURCE, function, [f"-march={march}"])._at(SIZES[function])
    region, space, choice = planned.region, planned.space, planned.choice
    positions = list(planned.positions.values())
    codes = [object_code(region, space.trial({choice: at}), symbol_for(n)) for n, at in enumerate(positions)]
    workload = workload_for(region, space.facts)
    passes = [timings(codes, space.machine, workload, limit_seconds=20) for _ in range(2)]
    assert len({timing.checksum for each in passes for timing in each}) == 1, "the schedules' results differ"
    choosing, scoring = ({at: t.seconds for at, t in zip(positions, each, strict=True)} for each in passes)

    def fastest(candidates):
        return min((at for at in candidates if at in choosing), key=choosing.get)

    started = time.process_time()
    by_blocks = best_variant(region, space, choice)
    ranking_seconds = time.process_time() - started
    kernels = {at: choice.plans[at].nest.kernel for at in variants(choice) or positions[:1]}
    narrowest = min(kernel.lanes for kernel in kernels.values())

    def fixed(registers, rows):
        return min(
            kernels,
            key=lambda at: (abs(kernels[at].lanes - registers * narrowest), abs(kernels[at].rows - rows)),
        )

    picks = {
        "model": positions[0],
        "top tenth": fastest(positions[: ceil(len(positions) / 10)]),
        "--tune": fastest([0, *promising(choice.plans)[:MOST_RIVALS]]),
        "blocks": by_blocks or positions[0],
        **{f"fixed {registers}x{rows}": fixed(registers, rows) for registers, rows in FIXED_SHAPES},
        "best lanes, rows": fastest(kernels),
    }
    best = scoring[fastest(positions)]
    rows = [
        {
            **vars(schedule),
            "cycles": choice.plans[at].serial_cycles,
            **choice.plans[at].nest.breakdown,
            "seconds": [choosing[at], scoring[at]],
        }
        for schedule, at in planned.positions.items()
    ]
    return {name: scoring[at] / best for name, at in picks.items()}, rows, ranking_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(SIZES))
    parser.add_argument("--march", default="native")
    parser.add_argument("--rows", type=Path, help="write every schedule's figures here")
    arguments = parser.parse_args()
    scores, details = [], {}
    for function in arguments.functions:
        score, details[function], ranking_seconds = study(function, arguments.march)
        if not scores:
            print("| Kernel | Schedules |", " | ".join(score), "| Ranking by blocks, s |")
        scores.append(score)
        cells = " | ".join(f"{ratio:.2f}" for ratio in score.values())
        print(f"| {function} | {len(details[function])} | {cells} | {ranking_seconds:.1f} |", flush=True)
        if arguments.rows:
            arguments.rows.write_text(json.dumps(details))
    means = " | ".join(f"{geometric_mean(score[name] for score in scores):.2f}" for name in scores[0])
    print(f"| geometric mean | | {means} | |")


if __name__ == "__main__":
    main()
