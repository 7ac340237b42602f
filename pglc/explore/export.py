"""A result as JSON, CSV, text or a picture."""

import csv
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from pglc.explore.run import Result
from pglc.explore.study import values_of
from pglc.support.extras import needs_extra
from pglc.support.files import writing

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _designs(result: Result) -> list[dict[str, Any]]:
    goal, values = result.goal, values_of(result.goal, result.designs)
    front, feasible, better = (
        set(goal.front(values)),
        goal.violation(values) == 0,
        goal.beats_reference(values),
    )
    return [
        {
            "params": dict(trial.params),
            **{name: estimate.value for name, estimate in trial.metrics.items()},
            "feasible": bool(feasible[row]),
            "better": bool(better[row]),
            "pareto": row in front,
            "reason": trial.reason,
        }
        for row, trial in enumerate(result.designs)
    ]


def as_json(result: Result) -> dict[str, Any]:
    goal = result.goal
    return {
        "reference": {"params": dict(goal.problem.reference)}
        | {name: estimate.value for name, estimate in goal.reference.items()},
        "designs": _designs(result),
        "hypervolume": result.hypervolume,
        "evaluations": result.evaluations,
        "better": result.better,
        "bad_replies": result.bad_replies,
        "map": result.resource_map,
        "sensitivities": result.sensitivities,
    }


def as_text(result: Result) -> str:
    """A line for each design, and below it the reason, unless that is the one before."""
    goal, lines, previous = result.goal, [], None
    headings = ["design", *goal.space.names, *(f"{name:>7}" for name in goal.objectives)]
    for number, design in enumerate(_designs(result), start=1):
        ratios = (f"{design[name] / goal.reference[name].value:.3f}x" for name in goal.objectives)
        cells = [number, *design["params"].values(), *ratios]
        marks = [mark for mark in ("better", "pareto") if design[mark]] + ["infeasible"] * (
            not design["feasible"]
        )
        row = (f"{cell:>{len(heading)}}" for cell, heading in zip(cells, headings, strict=True))
        lines.append("  ".join([*row, *marks]))
        if design["reason"] != previous:
            lines.append(f"        {design['reason']}")
        previous = design["reason"]
    reference = ", ".join(
        f"{name} {goal.reference[name].value:.4g} {goal.reference[name].unit}" for name in goal.objectives
    )
    summary = (
        f"{result.better:,} of {result.evaluations:,} designs beat the reference ({reference}) "
        f"on every objective; hypervolume {result.hypervolume:.4g}. All figures are modelled."
    )
    if result.bad_replies:
        summary += f" {result.bad_replies} of the LLM's replies were corrected."
    return "\n".join(["  ".join(headings), *lines, summary])


def write_csv(result: Result, path: Path) -> None:
    columns = [*result.goal.space.names, *result.goal.reference, "feasible", "better", "pareto", "reason"]
    with writing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for design in _designs(result):
            # A reason from a stored study could be anything, and must not become a spreadsheet's formula.
            reason = design["reason"] if design["reason"][:1].isalpha() else f"'{design['reason']}"
            writer.writerow(design["params"] | design | {"reason": reason})


def write_plot(result: Result, path: Path) -> None:
    """A panel for each pair of objectives, as multiples of the reference's."""
    with needs_extra("explore"):
        from matplotlib.figure import Figure
        from matplotlib.ticker import FormatStrFormatter

    goal, designs = result.goal, _designs(result)
    ratios = goal.ratios(values_of(goal, result.designs))
    pareto, better, feasible = (
        np.array([each[mark] for each in designs], bool) for mark in ("pareto", "better", "feasible")
    )
    kinds = (
        ("infeasible", ~feasible, "x", "0.75"),
        ("dominated", feasible & ~pareto, ".", "0.55"),
        ("Pareto front", pareto & ~better, ".", "tab:blue"),
        ("Pareto front, better than the reference", pareto & better, "o", "tab:orange"),
    )
    pairs = list(itertools.combinations(range(len(goal.objectives)), 2))
    figure = Figure(figsize=(4 * len(pairs), 4), layout="constrained")
    for axes, (x, y) in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        for label, rows, marker, colour in kinds:
            if rows.any():
                axes.plot(ratios[rows, x], ratios[rows, y], marker, color=colour, markersize=4, label=label)
        axes.plot(1, 1, "k*", markersize=11, label="reference")
        axes.set(xlabel=f"{goal.objectives[x]} / reference", ylabel=f"{goal.objectives[y]} / reference")
        for axis, column, set_scale in ((axes.xaxis, x, axes.set_xscale), (axes.yaxis, y, axes.set_yscale)):
            if ratios[:, column].max(initial=1) > 10 * ratios[:, column].min(initial=1):
                set_scale("log")
                axis.set_major_formatter(FormatStrFormatter("%g"))
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    with writing(path) as draft:
        figure.savefig(draft, dpi=100)
