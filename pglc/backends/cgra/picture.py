"""Draws the placed and routed array for each cycle of the II, and where a call's cycles go."""

from collections import Counter
from collections.abc import Mapping as Parts
from pathlib import Path
from typing import Any

from pglc.ir.cgra import Mapping
from pglc.ir.decisions import worded
from pglc.support.extras import needs_extra
from pglc.support.files import writing

_FILLS = {"alu": "#a6cee3", "mul": "#cab2d6", "fpu": "#fdbf6f", "lsu": "#b2df8a", "rf": "#d9d9d9"}
_PANELS_ACROSS = 3
_HALF_TILE = 0.33


def draw(mapping: Mapping, cycles: Parts[str, float], path: Path) -> None:
    with needs_extra("cgra"):
        from matplotlib.figure import Figure
    array, across = mapping.architecture, min(mapping.ii, _PANELS_ACROSS)
    down = -(-mapping.ii // across)
    heights = [0.8 * array.rows + 0.4] * down + [1.8]
    figure = Figure(
        figsize=(max(8.0, 0.8 * array.columns * across), sum(heights) + 0.6), layout="constrained"
    )
    grid = figure.add_gridspec(down + 1, across, height_ratios=heights)
    location = mapping.kernel.location
    figure.suptitle(
        f"{location.function}, line {location.line}: {worded(mapping.decisions)}",
        fontsize=10,
        wrap=True,
        parse_math=False,
    )
    for slot in range(mapping.ii):
        _slot(figure.add_subplot(grid[slot // across, slot % across]), mapping, slot)
    axes = figure.add_subplot(grid[down, :])
    axes.bar_label(axes.barh(list(cycles), list(cycles.values()), color="#1f78b4"), fmt="{:,.0f}", padding=3)
    axes.set(xlabel="cycles of the whole call", xmargin=0.15)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with writing(path) as draft:
        figure.savefig(draft, dpi=90)


def _slot(axes: Any, mapping: Mapping, slot: int) -> None:
    """Values are named by their nodes. A dashed arrow is a result that a neighbour reads directly."""
    from matplotlib.patches import Rectangle

    array, nodes, ii = mapping.architecture, mapping.kernel.nodes, mapping.ii
    axes.set(xlim=(-0.5, array.columns - 0.5), ylim=(array.rows - 0.5, -0.5), aspect="equal")
    axes.set_title(f"cycle {slot}", fontsize=9)
    axes.axis("off")
    issuing = {spot.tile: at for at, spot in enumerate(mapping.spots) if spot.cycle % ii == slot}
    hops = [hop for hop in mapping.hops if hop.cycle % ii == slot]
    for tile, kind in enumerate(array.tiles):
        y, x = divmod(tile, array.columns)
        corner, side = (x - _HALF_TILE, y - _HALF_TILE), 2 * _HALF_TILE
        axes.add_patch(
            Rectangle(corner, side, side, color=_FILLS[kind], alpha=1 if tile in issuing else 0.25)
        )
        held = " ".join(f"v{hop.node}" for hop in hops if hop.tile == hop.to == tile)
        axes.text(x, y - 0.22, kind, ha="center", va="center", fontsize=6, color="#555")
        axes.text(x, y + 0.24, held and f"[{held}]", ha="center", va="center", fontsize=5)
        if tile in issuing:
            axes.text(
                x, y, f"v{issuing[tile]} {nodes[issuing[tile]].opcode}", ha="center", va="center", fontsize=7
            )
    arrivals = {(hop.node, hop.to, hop.cycle + 1) for hop in mapping.hops}
    reads = [(hop.node, hop.tile, hop.cycle) for hop in hops] + [
        (edge.source, spot.tile, spot.cycle + edge.distance * ii)
        for edge in mapping.kernel.edges
        if edge.routed and (spot := mapping.spots[edge.target]).cycle % ii == slot
    ]
    arrows = [(hop.node, hop.tile, hop.to, "-") for hop in hops]
    arrows += [
        (read[0], mapping.spots[read[0]].tile, read[1], "--")
        for read in dict.fromkeys(reads)
        if read not in arrivals
    ]
    drawn: Counter[frozenset[int]] = Counter()
    for node, tile, to, style in (each for each in arrows if each[1] != each[2]):
        (y, x), (end_y, end_x) = divmod(tile, array.columns), divmod(to, array.columns)
        dx, dy, count = end_x - x, end_y - y, drawn[frozenset((tile, to))]
        drawn[frozenset((tile, to))] += 1
        aside = 0.14 * ((count + 1) // 2) * (-1) ** count
        x, y, colour = x + aside * abs(dy), y + aside * abs(dx), f"C{node % 10}"
        start, end = ((x + share * dx, y + share * dy) for share in (_HALF_TILE - 0.04, 1.04 - _HALF_TILE))
        axes.annotate(
            "",
            end,
            start,
            arrowprops={"arrowstyle": "->", "color": colour, "linestyle": style, "shrinkA": 0, "shrinkB": 0},
        )
        axes.text(
            x + dx / 2 + 0.03 * abs(dy), y + dy / 2 - 0.03 * abs(dx), f"v{node}", fontsize=5, color=colour
        )
