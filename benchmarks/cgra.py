"""The CGRA mapper's IIs and speed, the simulator's speed, and the model's error against the simulator.

python -m benchmarks.cgra [--seed N] [--architectures N]
"""

import argparse
import random
import re
import statistics
import time
from pathlib import Path

from pglc.backends.cgra.cost import MappedFunction
from pglc.backends.cgra.mapper import mapped
from pglc.backends.cgra.simulator import simulated_cycles
from pglc.costmodels.cgra.cycles import launch_cost
from pglc.costmodels.cgra.description import PRESETS, parse_architecture, read_architecture
from pglc.frontend.kernel_source import loops_of

ROOT = Path(__file__).parent.parent
KERNELS = ROOT / "tests" / "cgra" / "kernels.c"


def functions_in(path):
    return re.findall(r"^KERNEL (?!static)\w+ (\w+)\(", path.read_text(), re.MULTILINE)


def random_architecture(rng):
    return parse_architecture(random_description(rng))


def random_description(rng, longest_side=6, lanes=(1, 2, 4, 8, 16, 32)):
    rows, columns = rng.randint(3, longest_side), rng.randint(3, longest_side)
    tiles = ["lsu", "alu", "mul", "fpu"]
    tiles += rng.choices(["lsu", "alu", "mul", "fpu", "rf"], [3, 3, 1, 3, 1], k=rows * columns - 4)
    rng.shuffle(tiles)
    grid = " ".join(f"[{' '.join(tiles[at : at + columns])}]" for at in range(0, len(tiles), columns))
    return f"""cgra 1
        lanes = {rng.choice(lanes)}
        grid {{ {grid} }}
        fpu {{ latency = {rng.randint(1, 4)} }}
        lsu {{ latency = {rng.randint(1, 3)} }}
        mesh {{ tracks = {rng.randint(1, 3)} }}
        scratchpad {{ kib = {rng.choice([2, 4, 8, 32, 128])} banks = {rng.choice([1, 2, 4, 8, 16])} }}
        dma {{ bytes_per_cycle = {rng.choice([1, 2, 4, 16, 64])} burst_bytes = {rng.choice([4, 16, 64])} }}
        external {{ latency = {rng.choice([0, 10, 40, 200])} }}"""


def random_launches(function, rng, least=0.8, digits=5):
    """The launches of one call, at sizes that make up to about 10 ** digits iterations."""
    depth = max((len(m.kernel.trips) for m in function.mappings), default=1)
    size = round(10 ** rng.uniform(least, digits / depth))
    arguments = function.parts[0].loop.flow.function.signature.args
    values = {each.value[1:]: rng.randint(size // 2 + 1, size) for each in arguments if each.type == "i32"}
    return [sized for trace in function.traces(values) for sized in trace.launches][-1:]


def model_errors(loops, architectures, rng, sizes=3, hardware=None, digits=5):
    """For each launch: the error, whether it is memory-bound, the model's CPU seconds, and what it was."""
    for architecture in architectures:
        for name, own in loops.items():
            function = MappedFunction(own, architecture)
            for sized in (
                each for _ in range(sizes) for each in random_launches(function, rng, digits=digits)
            ):
                mapping, values, started = sized.launch.mapping, sized.values, time.process_time()
                modelled = launch_cost(mapping, values).cycles
                seconds = time.process_time() - started
                simulated = simulated_cycles(mapping, values, hardware)
                error = abs(sum(modelled.values()) / sum(simulated.values()) - 1)
                yield (
                    error,
                    simulated["transfers"] > simulated["steady"],
                    seconds,
                    (name, sized.sizes, modelled, simulated),
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--architectures", type=int, default=8)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    loops = {name: loops_of(KERNELS, name, []) for name in functions_in(KERNELS)}
    for preset in PRESETS:
        architecture, seconds, optimal = read_architecture(preset), [], 0
        for own in loops.values():
            for mapping in MappedFunction(own, architecture).mappings:
                started = time.process_time()
                optimal += mapped(mapping.kernel, architecture).ii == mapping.bounds.ii
                seconds.append(time.process_time() - started)
        print(
            f"{preset}: {optimal} of {len(seconds)} at the bound; "
            f"mapping median {statistics.median(seconds):.4f} s, worst {max(seconds):.2f} s"
        )
    for name, size in (
        ("matvec", 2000),
        ("jacobi", 2000),
        ("complex_product", 1_000_000),
        ("divide", 1_000_000),
    ):
        function = MappedFunction(loops[name], read_architecture("vector"))
        function.cost({"n": 8}, "simulate")
        started = time.process_time()
        parts = function.cost({"n": size}, "simulate").cycles.breakdown
        per_cycle = 1e-6 / (time.process_time() - started)
        every, working = sum(parts.values()) * per_cycle, (parts["steady"] + parts["drain"]) * per_cycle
        print(f"{name}: {every:.1f} million cycles a second; {working:.1f} without those in which it waits")
    if not arguments.architectures:
        return
    for label, file in (
        ("test kernels", KERNELS),
        ("Llama operators", ROOT / "examples" / "llama" / "operators.c"),
    ):
        architectures = [random_architecture(rng) for _ in range(arguments.architectures)]
        rows = list(
            model_errors({name: loops_of(file, name, []) for name in functions_in(file)}, architectures, rng)
        )
        errors, bound, seconds, _ = zip(*rows, strict=True)
        print(
            f"{label}: {len(rows)} launches, {sum(bound)} memory-bound; "
            f"error mean {statistics.mean(errors):.3%}, "
            f"worst {max(errors):.2%}; "
            f"model median {statistics.median(seconds) * 1e3:.2f} ms, worst {max(seconds) * 1e3:.2f} ms"
        )
        if max(errors):
            print("  the worst:", *max(rows, key=lambda row: row[0])[3])


if __name__ == "__main__":
    main()
