"""The block models beside llvm-mca and a count of instructions, all on the same test rows.

python benchmarks/block_accuracy.py --data DIR
python benchmarks/block_accuracy.py --measurements FILE.csv [--model FILE.onnx]
"""

import math
import re
import statistics
import subprocess
from collections.abc import Sequence
from pathlib import Path

import click

from pglc.costmodels import BlockModel, Estimate
from pglc.costmodels.block.cpus import PROFILED_CPUS
from pglc.training.block.data import Sample, read_bhive
from pglc.training.block.host import host_dataset
from pglc.training.block.scoring import score

_SEPARATOR = bytes.fromhex("0f0b")  # ud2, which no block holds


def _run(command: Sequence[str], text: str) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def llvm_mca(rows: Sequence[Sample], cpu: str, suffix: str) -> dict[str, list[Estimate]]:
    """Its usual answer, which includes filling the pipeline, and the slope of its total, which does not."""
    listing = "\n".join(" ".join(map(hex, row.code + _SEPARATOR)) for row in rows)
    bodies = _run([f"llvm-mc{suffix}", "--disassemble", "--triple=x86_64"], listing).split("\tud2\n")[:-1]
    regions = "".join(f"# LLVM-MCA-BEGIN {n}\n{body}# LLVM-MCA-END\n" for n, body in enumerate(bodies))
    flags = [f"-mcpu={cpu}", "-all-views=false", "-summary-view", "-skip-unsupported-instructions=lack-sched"]
    totals = []
    for iterations in (100, 200):
        report = _run([f"llvm-mca{suffix}", *flags, f"-iterations={iterations}"], regions)
        found = dict(re.findall(r"Code Region - (\d+)\n.*?Total Cycles: +(\d+)", report, re.DOTALL))
        totals.append([float(found.get(str(n), math.nan)) for n in range(len(rows))])
    return {
        "llvm-mca": [Estimate(short / 100, "cycles") for short in totals[0]],
        "llvm-mca, slope": [
            Estimate((long - short) / 100, "cycles") for short, long in zip(*totals, strict=True)
        ],
    }


def _is_vector(row: Sample) -> bool:
    return any(operand.kind == "v" for instruction in row.block for operand in instruction.form.operands)


def _is_long_and_wide(row: Sample) -> bool:
    sizes = (operand.size_bytes for instruction in row.block for operand in instruction.form.operands)
    return len(row.block) >= 32 and 64 in sizes


@click.command(help=__doc__)
@click.option("--data", type=click.Path(exists=True, path_type=Path))
@click.option("--measurements", type=click.Path(exists=True, path_type=Path))
@click.option("--model", "models", multiple=True, help="By default, the shipped models.")
@click.option("--llvm-suffix", default="-22", show_default=True)
def main(data: Path | None, measurements: Path | None, models: Sequence[str], llvm_suffix: str) -> None:
    if (data is None) == (measurements is None):
        raise click.UsageError("give either --data or --measurements")
    dataset = read_bhive(data) if data else host_dataset((), measurements, click.echo)
    for column, cpu in enumerate(dataset.cpus):
        rows = [row for row in dataset.test if not math.isnan(row.cycles[column])]
        rates = [row.cycles[column] / len(row.block) for row in dataset.train or rows]
        rate = statistics.median(rate for rate in rates if not math.isnan(rate))
        answers = {
            model: BlockModel(cpu, model).predict_batch(row.code for row in rows)
            for model in models or (("bounds", "lstm") if data else ("bounds",))
        }
        if measurements:
            for other in (each for each in ("skylake", *PROFILED_CPUS) if each != cpu):
                answers[f"{other}'s model"] = BlockModel(other).predict_batch(row.code for row in rows)
        answers |= llvm_mca(rows, cpu, llvm_suffix)
        answers["instruction count"] = [Estimate(rate * len(row.block), "cycles") for row in rows]
        common = [n for n in range(len(rows)) if not math.isnan(answers["llvm-mca"][n].value)]
        first = next(iter(answers.values()))
        subsets = {
            f"all but the {len(rows) - len(common)} that llvm-mca refuses": common,
            "with vector registers": [n for n in common if _is_vector(rows[n])],
            "of 32 or more instructions, with AVX-512": [n for n in common if _is_long_and_wide(rows[n])],
            "with an unseen instruction": [n for n in common if "never seen" in "".join(first[n].notes)],
        }
        for title, subset in subsets.items():
            click.echo(f"{cpu}, {title}:")
            measured = [rows[n].cycles[column] for n in subset]
            for name, estimates in answers.items() if len(subset) > 1 else ():
                click.echo(f"  {name:18} {score([estimates[n] for n in subset], measured)}")


if __name__ == "__main__":
    main()
