"""Chooses the nests that get a version for a small size. They stay in the host, and need no region."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pglc.frontend.loops import Program, SourceLoop
from pglc.frontend.small_sizes import likely_sizes
from pglc.ir.decisions import HOST, Applied, Technique, decided
from pglc.ir.llvm import tally
from pglc.ir.llvm.cfg import Loop
from pglc.ir.remarks import Refusal
from pglc.pipeline.placement import Placement

_MOST_NESTS, _MOST_INSTRUCTIONS = 16, 400
# The original fills a shorter row a number at a time. Packing it was measured to lose up to a third.
_LEAST_PACKED = 8

Versions = dict[tuple[str, str], dict[str, int]]  # by function and header, as `likely_sizes` gives them


def choose_sizes(program: Program, placement: Placement) -> Versions:
    found = (each for loop in program.loops() for each in _nests(loop, placement))
    versions: Versions = {}
    for nest, sizes in islice(found, _MOST_NESTS):
        versions[nest.flow.function.name, nest.loop.header] = sizes
        outcome = placement.outcome_of(nest)
        applied = Applied((decided(Technique.SMALL_SIZE, max(sizes.values())),))
        outcome.verdicts, outcome.obstacle = {HOST: applied} | outcome.verdicts | {HOST: applied}, None
    return versions


def _nests(nest: SourceLoop, placement: Placement) -> Iterator[tuple[SourceLoop, dict[str, int]]]:
    """The outermost ones that compute often, and of which no part has any other version."""
    if placement.outcome_of(nest).devices or nest.flow.function.name in nest.program.barred:
        return
    inner = (SourceLoop(nest.program, nest.flow, each) for each in nest.loop.nested())
    sizes: dict[str, int] = {}
    with suppress(Refusal), placement.contained():
        if _is_worth_copying(nest) and not any(placement.outcome_of(each).devices for each in inner):
            nest.screen()
            placement.check_flags(nest.module, has_floats=True)
            sizes = likely_sizes(nest)
    if sizes and (max(sizes.values()) >= _LEAST_PACKED or _only_sums(nest)):
        yield nest, sizes
    else:
        yield from (each for child in nest.children for each in _nests(child, placement))


def _only_sums(nest: SourceLoop) -> bool:
    """Whether no innermost loop fills an array, as in a product of matrices."""
    flow, function = nest.flow, nest.flow.function

    def fills(loop: Loop) -> bool:
        stores = (each for each in flow.instructions_of(loop) if each.opcode == "store")
        addresses = filter(None, (function.definitions.get(each.address.value) for each in stores))
        inside = (each for each in addresses if each.block.label in loop.blocks)
        return any(it.opcode == "phi" for each in inside for it in flow.sources(loop, each))

    return not any(fills(each) for each in nest.loop.nested() if not each.children)


def _is_worth_copying(nest: SourceLoop) -> bool:
    flow, own = nest.flow, nest.flow.instructions_of(nest.loop)
    is_repeated = nest.children or not nest.program.effort.runs_once(
        flow.function, flow.dominator[nest.loop.header]
    )
    is_exact = not any(each.has_fast_math for each in own)
    is_numerical = any(tally.float_arithmetic(f"\n{each.text}") for each in own)
    return bool(is_repeated) and is_exact and is_numerical and len(own) <= _MOST_INSTRUCTIONS
