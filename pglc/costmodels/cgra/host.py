"""Host code and its launches at guessed sizes, for the choices that are made while compiling."""

from pglc.costmodels.cgra.cycles import launch_cost
from pglc.costmodels.cpu.nest import NestModel
from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.cpu.sizes import Guess
from pglc.ir.cgra import Dataflow, Launch, Mapping
from pglc.ir.expr import Expr
from pglc.ir.stmt import Block, If, Stmt, walk

UNKNOWN_STRIDE_BYTES = 4096


def has_launches(stmt: Stmt) -> bool:
    return any(isinstance(each, Launch) for each in walk((stmt,)))


def guessed_sizes(kernel: Dataflow, guess: Guess) -> dict[Expr, int]:
    strides = (each.dimensions[-1].stride_bytes for each in kernel.buffers)
    values = {each: guess.value(each) or UNKNOWN_STRIDE_BYTES for each in strides}
    return values | {each: max(1, guess.value(each) or guess.default or 1) for each in kernel.trips}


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
