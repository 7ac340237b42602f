"""Gives a sequence of host code the shape of a loop's site: one edge in, one edge out, and phis after."""

from collections.abc import Mapping
from dataclasses import replace

from pglc.ir.llvm.editing import renamed, with_predecessors
from pglc.ir.llvm.instruction import targets
from pglc.ir.llvm.module import SequenceSite, Site
from pglc.ir.llvm.writer import Blocks, Writer, jump
from pglc.support.reachability import reachable


def split_at_ends(blocks: Blocks, sites: Mapping[str, Site]) -> dict[str, Site]:
    """Split blocks where sequences start and end. Each site, known by its symbol, comes back with labels.

    Sequences may nest, but not overlap otherwise.
    """
    cuts: dict[str, list[tuple[tuple[int, int, int], str]]] = {}
    for symbol, site in sites.items():
        if isinstance(site, SequenceSite):
            for anchor, order, label in (
                (site.sequel, (0, site.size), f"{symbol}.after"),
                (site.start, (1, -site.size), f"{symbol}.first"),
            ):
                cuts.setdefault(anchor.block.label, []).append(
                    ((anchor.block.line_number(anchor), *order), label)
                )
    sources: dict[str, str] = {}
    tails: dict[str, str] = {}
    for label, own in cuts.items():
        lines, start, current = blocks[label], 0, label
        for (at, *_), following in sorted(own):
            blocks[current], sources[following] = [*lines[start:at], jump(following)], current
            start, current = at, following
        blocks[current], tails[label] = lines[start:], current
    for lines in blocks.values() if tails else ():
        lines[:] = with_predecessors(lines, tails)

    def moved(symbol: str, site: Site) -> Site:
        if isinstance(site, SequenceSite):
            first, after = f"{symbol}.first", f"{symbol}.after"
            return replace(site, preheader=sources[first], header=first, exiting=sources[after], exit=after)
        preheader, exiting = (tails.get(each, each) for each in (site.preheader, site.exiting))
        return replace(site, preheader=preheader, exiting=exiting)

    return {symbol: moved(symbol, site) for symbol, site in sites.items()}


def close(blocks: Blocks, site: SequenceSite, symbol: str) -> None:
    """Each value that is used after a sequence gets a new name inside it, and its own name goes to a phi."""
    inner = {name[1:]: f"{symbol}.value{at}" for at, name in enumerate(site.results.values())}
    for label in reachable([site.header], lambda each: set(targets(blocks[each])) - {site.exit}):
        blocks[label] = [renamed(line, inner) for line in blocks[label]]
    writer = Writer(symbol)
    for result, name in site.results.items():
        writer.phi(str(result.type), (f"%{inner[name[1:]]}", site.exiting), name=name)
    blocks[site.exit][:0] = writer.lines
