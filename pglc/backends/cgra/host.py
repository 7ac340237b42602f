"""The host's side of a region on the CGRA. The layouts mirror runtime/cgra_enter.c."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from pglc.backends.abi import Compiled
from pglc.backends.cgra.configuration import Configuration
from pglc.backends.cpu.target import write_versions
from pglc.backends.target import Chooser, Code, Offer
from pglc.ir.build import FALSE, index, op, real
from pglc.ir.cgra import Launch, Mapping, Node
from pglc.ir.cgra_architecture import MOST_LANES
from pglc.ir.expr import Const, Expr, Var, const, var
from pglc.ir.llvm.instruction import Operand
from pglc.ir.llvm.writer import address_of, array, declaration, double, global_variable, i32, i64, struct
from pglc.ir.machine import Isa, Machine
from pglc.ir.region import Gate, Region, Schedule, Version
from pglc.ir.stmt import Assign, Block, Call, If, Local, Stmt, Store, While, transform, walk
from pglc.ir.types import BOOL, I32, I64, PTR, integer

if TYPE_CHECKING:
    from pglc.backends.builder import Builder


@dataclass(frozen=True)
class Offloaded:
    """A region whose `body` launches kernels. `speedup` is modelled, over the original loop."""

    region: Region
    body: Block
    machine: Machine
    speedup: float

    @property
    def mappings(self) -> list[Mapping]:
        return [stmt.mapping for stmt in walk(self.body) if isinstance(stmt, Launch)]


def host_code(compiled: Compiled, offloaded: Offloaded, always: bool) -> Code:
    """The array is offered each call first. If it `always` is, no other target writes the CPU's version."""

    def write(builder: "Builder") -> None:
        write_versions(_host_version(compiled, offloaded), builder)
        if always:
            write_versions(compiled, builder)

    definitions = partial(_definitions, compiled, offloaded, always)
    return Code(
        write, definitions, Chooser() if always else None, Offer("pglc_cgra_enter", f"{compiled.symbol}.cgra")
    )


def _host_version(compiled: Compiled, offloaded: Offloaded) -> Compiled:
    """The guard and the code between launches, as a region for the CPU's code generator."""
    session, failed = var("session", PTR), var("failed", I32)
    numbers = {id(each): at for at, each in enumerate(offloaded.mappings)}

    def lowered(stmt: Stmt) -> Block:
        if isinstance(stmt, Launch):
            return _call(stmt, session, numbers[id(stmt.mapping)], failed)
        # This code runs in the original order on the caller's thread, so errno needs no help.
        return (replace(stmt, sets_errno=False, stamp=()) if isinstance(stmt, Call) else stmt,)

    region = replace(offloaded.region, parameters=(session, *offloaded.region.parameters))
    body = offloaded.body
    if any(_may_be_undefined(node) for each in offloaded.mappings for node in each.kernel.nodes):
        body = _undoable(body, session, failed)
    version = Version(offloaded.machine, (), transform(body, lowered))
    return Compiled(
        f"{compiled.symbol}.cgra",
        region,
        Schedule(offloaded.machine, (version,), (), real(0), Gate(), 1.0),
        compiled.site,
    )


def _may_be_undefined(node: Node) -> bool:
    if node.opcode in ("shl", "lshr", "ashr"):
        return not (isinstance(places := node.operands[1], Const) and 0 <= places.value < node.bits)
    return node.opcode in ("fptosi", "fptoui")


def _undoable(body: Block, session: Var, failed: Var) -> Block:
    """The runtime keeps what each store overwrites, and nothing more runs once the call has `failed`."""
    goes_on = op("eq", failed, const(0, I32))

    def watched(stmt: Stmt) -> Block:
        if isinstance(stmt, While):
            repeats = var("repeats", BOOL)
            test = Assign(repeats, FALSE), If(goes_on, (Assign(repeats, stmt.condition),))
            return (replace(stmt, head=(*stmt.head, *test), condition=repeats),)
        steps: Block = (stmt,)
        if isinstance(stmt, Store):
            arguments = session, stmt.address, index(stmt.value.type.bytes)
            steps = Call(failed, "pglc_cgra_will_store", arguments, False), stmt
        return tuple(If(goes_on, (each,)) for each in steps)

    return Call(failed, "pglc_cgra_watch", (session,), False), *transform(body, watched)


def _call(launch: Launch, session: Var, number: int, failed: Var) -> Block:
    block = var("parameters", PTR)
    stores = (
        Store(op("ptradd", block, index(8 * at)), _word(each), 8) for at, each in enumerate(launch.parameters)
    )
    return (
        Local(block, 8 * len(launch.parameters)),
        Local(launch.states, 8 * MOST_LANES * len(launch.mapping.kernel.states)),
        *stores,
        Call(failed, "pglc_cgra_launch", (session, index(number), block, launch.states), False),
    )


def _word(value: Expr) -> Expr:
    if value.type.kind == "float":
        value = op("bitcast", value, type=integer(value.type.bits))
    return value if value.type == PTR else op("sext", value, type=I64)


def _definitions(compiled: Compiled, offloaded: Offloaded, always: bool) -> Iterator[str]:
    """For the host module: the region's `pglc_cgra_region`."""
    yield global_variable("pglc_has_cgra", "weak_odr hidden constant", Operand("i8", "1"))
    own, mappings = f"{compiled.symbol}.cgra", offloaded.mappings
    for at, mapping in enumerate(mappings):
        words = array([*map(i32, Configuration(mapping).words())])
        yield global_variable(f"{own}.{at}", "private constant", words)
    table, version = f"{own}.configs", f"{own}.{Isa.PLAIN.name.lower()}"
    addresses = array([address_of(f"{own}.{at}") for at in range(len(mappings))])
    yield global_variable(table, "private constant", addresses)
    fields = struct(
        *map(address_of, (compiled.symbol, version, table)),
        *map(i64, (len(mappings), len(compiled.frame), mappings[0].architecture.clock_mhz, int(always))),
        double(offloaded.speedup),
    )
    yield global_variable(own, "internal constant", fields)
    yield declaration("hidden i32", version, "ptr", "ptr")
