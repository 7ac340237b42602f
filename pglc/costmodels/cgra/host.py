"""Host code and its launches at guessed sizes, for the choices that are made while compiling."""

from collections.abc import Callable

from pglc.costmodels.cgra.cycles import launch_cost
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.cgra import Dataflow, Launch, Mapping, Repeat
from pglc.ir.expr import Expr
from pglc.ir.operations import UNKNOWN_TRIPS
from pglc.ir.stmt import Block, For, If, Stmt, While, walk

UNKNOWN_STRIDE_BYTES = 4096


def has_launches(stmt: Stmt) -> bool:
    return any(isinstance(each, Launch) for each in walk((stmt,)))


def rounds(block: Block, trips: Callable[[For | While], float]) -> float:
    """How often a block's loops go round in all. Of two branches, the longer is taken."""
    total = 0.0
    for stmt in (each for each in block if each.has_loops):
        if isinstance(stmt, For | While):
            total += trips(stmt) * (1 + rounds(tuple(stmt.children), trips))
        else:
            total += max(rounds(each, trips) for each in stmt.blocks)
    return total


def guessed_sizes(kernel: Dataflow, guess: Guess) -> dict[Expr, int]:
    def trips(loop: For | While) -> float:
        if isinstance(loop, Repeat):
            return 1 + rounds(loop.merged, trips)
        if isinstance(loop, While):
            return guess.seen_trips(loop) or UNKNOWN_TRIPS
        return guess.trips(loop) if guess.span(loop) != 0 or loop.upper.loads else guess.default or 1

    strides = (each.dimensions[-1].stride_bytes for each in kernel.buffers)
    values = {each: guess.value(each) or UNKNOWN_STRIDE_BYTES for each in strides}
    return values | {each: round(trips(loop)) for each, loop in zip(kernel.trips, kernel.loops, strict=True)}


def guessed_cycles(mapping: Mapping, guess: Guess) -> float:
    return sum(launch_cost(mapping, guessed_sizes(mapping.kernel, guess)).cycles.values())


def guessed_seconds(block: Block, model: NestModel) -> float:
    total = 0.0
    for stmt in block:
        if isinstance(stmt, Launch):
            total += guessed_cycles(stmt.mapping, model.guess) / (stmt.mapping.architecture.clock_mhz * 1e6)
        elif not has_launches(stmt):
            total += model.plain((), (stmt,)) / CPU_HZ if stmt.has_loops else 0.0
        elif isinstance(stmt, If):
            total += guessed_seconds(
                stmt.then if any(map(has_launches, stmt.then)) else stmt.otherwise, model
            )
        else:
            total += model.level(stmt).trips * guessed_seconds(tuple(stmt.children), model)
    return total
