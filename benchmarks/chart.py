"""`python -m benchmarks.chart`: a picture of the results that `benchmarks.run --json` saved."""

import math
from pathlib import Path

import click
from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.command import main
from benchmarks.results import SUBJECT, Results, load, mean_ratio
from pglc.errors import PglcError
from pglc.support.files import replacing

_BAR_WIDTH = 0.4


def draw(results: Results) -> Figure:
    """For each program, pglc's speed-up beside the best peer's. Bars start from clang's 1x."""
    rows = [row for row in results.rows if row.speedup(SUBJECT)]
    if not rows:
        raise PglcError("these results hold no timing of pglc")
    rows.sort(key=lambda row: row.speedup(SUBJECT) or 0, reverse=True)
    peers = ", ".join(name for name in results.commands if name != SUBJECT)
    series = [
        (SUBJECT, "#1f6fb2", [row.speedup(SUBJECT) or 1 for row in rows]),
        (f"best of {peers}", "#b0b7bf", [row.speedup(row.best_peer) or 1 for row in rows]),
    ]
    figure = Figure(figsize=(max(5, 1.5 + 0.2 * len(rows)), 3.6), layout="constrained")
    axes = figure.subplots()
    for index, (name, colour, ratios) in enumerate(series):
        places = [place + (index - 0.5) * _BAR_WIDTH for place in range(len(rows))]
        label = f"{name} (geometric mean {mean_ratio(ratios):.2f}x)"
        axes.bar(places, [ratio - 1 for ratio in ratios], _BAR_WIDTH, bottom=1, color=colour, label=label)
    exponents = [math.log2(ratio) for _, _, ratios in series for ratio in ratios]
    ticks = [2.0**power for power in range(math.floor(min(exponents)), math.floor(max(exponents)) + 2)]
    axes.set_yscale("log", base=2)
    axes.set_yticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.set_xticks(range(len(rows)), [row.program for row in rows], rotation=55, ha="right")
    axes.tick_params("x", labelrotation_mode="anchor")
    axes.set(ylabel="speed-up over clang -O3", xlim=(-0.7, len(rows) - 0.3), axisbelow=True)
    axes.set_title(f"{results.threads} threads, {results.cpu}", loc="left")
    axes.grid(axis="y", color="#e4e4e4")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    return figure


@click.command()
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
def command(results: Path, picture: Path) -> None:
    """Draw RESULTS, a JSON file, into PICTURE, an .svg or .png file."""
    if picture.suffix.lower() not in (".svg", ".png"):
        raise PglcError(f"{picture}: the picture's name must end in .svg or .png")
    style = rc_context({"font.size": 8, "svg.fonttype": "none", "text.parse_math": False})
    with style, replacing(picture) as draft:
        draw(load(results)).savefig(draft, dpi=150)


if __name__ == "__main__":
    main(command)
