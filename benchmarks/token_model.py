"""The token model's figures, as in docs/figures.md.

python -m benchmarks.token_model accuracy|speed|ranking|screening|calibration [--weights FILE] [--seed N]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.cgra import KERNELS, ROOT, functions_in, random_architecture
from benchmarks.token_cases import OPERATORS, ordinary_cases, sizes_for
from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.planning.loop import strategy_for
from pglc.costmodels.cgra.bounds import least_mapping
from pglc.costmodels.cgra.description import PRESETS, read_architecture
from pglc.costmodels.token.decoding import Decoder
from pglc.costmodels.token.storage import SHIPPED, StoredBackbone
from pglc.driver.token_cost import Query, TokenModel
from pglc.explore.cgra import Call, CgraProblem
from pglc.explore.cgra_llama import llama_problem
from pglc.explore.run import search
from pglc.frontend.kernel_source import loops_of
from pglc.training.token.rows import STORED_LABELS, examples_of, read_rows
from pglc.training.token.scoring import score

DYNAMIC = Path(__file__).with_name("token_dynamic.c")
ROUNDS, CALLS_PER_ROUND, FRESH_CALLS = 5, 4, 20


@cache
def held_out_cases(seed, every=1):
    rows = [row for path in STORED_LABELS for row in read_rows(path) if row.split == "test"]
    programs = set(list(dict.fromkeys(row.program for row in rows))[::every])
    rows = [row for row in rows if row.program in programs]
    mappable = [each for each in examples_of(rows) if each.prompt.baselines[1]]
    return {"held-out families": mappable, **ordinary_cases(seed, every)}


def accuracy(arguments):
    backbone = StoredBackbone(arguments.weights)
    decoder = Decoder(backbone)
    for kind, cases in held_out_cases(arguments.seed, arguments.every).items():
        print(f"{kind}: {score(backbone, backbone.card.levels, cases)}")
        sample = [each for each in cases[:: len(cases) // 150 + 1] if each.costs[1]]
        answers = [decoder.answers(each.prompt).values() for each in sample]
        medians = np.array([[each.quantile(0.5) for each in own] for own in answers])
        _, energy, area = np.abs(medians / [each.costs for each in sample] - 1).mean(axis=0)
        alone = score(backbone, (0.05, 0.95), [replace(each, prompt=each.unaided) for each in sample])
        print(f"  energy {energy:.1%}, area {area:.1%}; from text alone, {alone}")


def _seconds(function, *arguments):
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def speed(arguments):
    rng, model, rows = random.Random(arguments.seed), TokenModel(arguments.weights), []
    model.predict(Query(KERNELS, "dot", {"n": 9}))
    for file, name in [(f, name) for f in (KERNELS, OPERATORS) for name in functions_in(f)][::4]:
        first = _seconds(model.predict, Query(file, name, _all(file, name, 64)))
        loops, array = loops_of(file, name, []), random_architecture(rng)
        row = [first]
        for cycles in (1e5, 1e7):
            values, _ = sizes_for(MappedFunction(loops, array), rng, cycles)
            row.append(_seconds(model.predict, Query(file, name, values, cgra=array)))
            row.append(_seconds(lambda: MappedFunction(loops, array).cost(values, "simulate")))  # noqa: B023
        rows.append(row)
    first, small, simulated_small, large, simulated_large = np.array(rows).T * 1e3
    print(f"{len(rows)} functions; the first query about each: median {np.median(first):.0f} ms")
    for label, own, other in (("1e5", small, simulated_small), ("1e7", large, simulated_large)):
        print(
            f"{label} cycles: median {np.median(own):.1f} ms, worst {own.max():.1f} ms; "
            f"mapping and simulating take {np.median(other / own):.1f} times as long (median)"
        )


def _all(file, name, size):
    arguments = loops_of(file, name, [])[0].flow.function.signature.args
    return {each.value[1:]: size for each in arguments if each.type == "i32"}


def ranking(arguments):
    rng, results = random.Random(arguments.seed), {}
    for file in (KERNELS, OPERATORS):
        for name in (each for each in functions_in(file) if each != "triangle"):
            loops = loops_of(file, name, [])
            for array in map(read_architecture, PRESETS[1:]):
                values, _ = sizes_for(MappedFunction(loops, array), rng, 1e6)
                MappedFunction(loops, replace(strategy_for(array, model="token"), mapper=_unplaced))
                for model in (None, "analytic", "token"):
                    started = time.process_time()
                    function = MappedFunction(loops, strategy_for(array, model=model))
                    seconds = time.process_time() - started
                    results.setdefault(model, []).append((function.cost(values).cycles.value, seconds))
    plain = np.array(results[None])[:, 0]
    for model, rows in results.items():
        cycles, seconds = np.array(rows).T
        print(
            f"{model}: {len(rows)} cases, cycles {statistics.geometric_mean(cycles / plain):.3f} "
            f"of the default's (worst {max(cycles / plain):.2f}); {seconds.sum():.1f} s to choose and map"
        )


def _unplaced(kernel, array):
    """Analyses every unrolling beforehand, so that neither ranking pays for the other's."""
    return least_mapping(kernel, array)


def screening(arguments):
    workloads = {
        "matmul": lambda **more: CgraProblem(KERNELS, [Call("matmul", {"n": 256})], **more),
        "Llama 2 7B": lambda **more: llama_problem(ROOT / "examples/llama/llama2-7b.json", int8=True, **more),
    }
    for name, problem_for in workloads.items():
        for searcher in ("bottleneck", "random"):
            for screened in (False, True):
                problem, started = problem_for(screened=screened), time.process_time()
                result = search(problem, budget=20, seed=arguments.seed, searcher=searcher)
                unmapped = (
                    sum(each.metrics["screened"].value > 1 for each in result.designs) if screened else 0
                )
                print(
                    f"{name}, {searcher}, {unmapped} screened out: {time.process_time() - started:.1f} s, "
                    f"hypervolume {result.hypervolume:.4f}, {result.better} better"
                )


def _dynamic_call(program, kernel, rng):
    """A query with fresh inputs, and the cycles that the compiled program counts for it."""
    n = round(2 ** rng.uniform(6, 9))
    values = {
        "sparse_product": {"n": n, "entries": round(n * 2 ** rng.uniform(1.5, 6))},
        "first_match": {"n": n, "rows": 400, "match_at": round(2 ** rng.uniform(2, 8.5))},
        "relax": {"n": n, "damping": rng.uniform(0.4, 0.85), "tolerance": 10 ** rng.uniform(-5, -2)},
    }[kernel]
    stats = program.with_suffix(".stats")
    stats.unlink(missing_ok=True)
    command = [program, kernel, str(rng.randrange(1 << 30)), *map(str, values.values())]
    subprocess.run(command, env={**os.environ, "PGLC_STATS": str(stats)}, check=True)
    records = map(json.loads, stats.read_text().splitlines())
    return Query(DYNAMIC, kernel, values), sum(e.get("cycles", 0) for e in records if e["function"] == kernel)


def calibration(arguments):
    import torch

    from pglc.costmodels.token.trends import Trend
    from pglc.training.token.calibration import CalibratedTokenModel

    torch.set_num_threads(1)
    rng, kernels = random.Random(arguments.seed), ("sparse_product", "first_match", "relax")
    cases = ordinary_cases(arguments.seed)
    others = cases["presets"] + cases["random arrays"]
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "dynamic")
        subprocess.run([sys.executable, "-m", "pglc", DYNAMIC, "--target=cgra", "-o", program], check=True)
        model = CalibratedTokenModel(Path(scratch, "calibrated.onnx"), start=arguments.weights)
        fresh = {name: [_dynamic_call(program, name, rng) for _ in range(FRESH_CALLS)] for name in kernels}
        for number in range(ROUNDS + 1):
            for name in kernels * CALLS_PER_ROUND * bool(number):
                model.observe(*_dynamic_call(program, name, rng))
            errors = {
                name: np.mean(
                    [abs(model.predict(query).cycles.value / cycles - 1) for query, cycles in calls]
                )
                for name, calls in fresh.items()
            }
            print(f"round {number}:", ", ".join(f"{name} {each:.1%}" for name, each in errors.items()))
        for name, calls in fresh.items():
            prompts = [(model._prompter.read(query).prompt, cycles) for query, cycles in calls]
            trend = Trend(
                [each for each in model._card.observations if each.prompt.program == prompts[0][0].program]
            )
            error = np.mean(
                [abs(trend.applied(prompt).baselines[0] / cycles - 1) for prompt, cycles in prompts]
            )
            ends = [(model.predict(query).cycles.interval, cycles) for query, cycles in calls]
            covered = np.mean([low <= cycles <= high for (low, high), cycles in ends])
            print(f"{name}: the trend alone {error:.1%}; {covered:.0%} within the interval")
        for label, path in (("before", arguments.weights), ("after", model.path)):
            backbone = StoredBackbone(path)
            print(f"other kernels {label}: {score(backbone, backbone.card.levels, others)}")


def main():
    parts = {each.__name__: each for each in (accuracy, speed, ranking, screening, calibration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--weights", type=Path, default=SHIPPED)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, help="for accuracy, keep one program in so many")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
