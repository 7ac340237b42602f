"""Dynamic energy and area, from the description's figures. Leakage, clock and decoders are left out."""

from pglc.costmodels.cgra.cycles import LaunchCost
from pglc.ir.cgra import Mapping, Node
from pglc.ir.cgra_architecture import Architecture
from pglc.ir.operations import class_of


def _operation_pj(node: Node, array: Architecture) -> float:
    unit = array.unit(node.unit)
    if class_of(node.opcode).is_long:
        return unit.long_energy_pj
    return {"fmul": unit.multiply_energy_pj, "fma": unit.multiply_energy_pj + unit.energy_pj}.get(
        node.opcode, unit.energy_pj
    )


def energy_joules(mapping: Mapping, cost: LaunchCost) -> dict[str, float]:
    array, nodes = mapping.architecture, mapping.kernel.nodes
    accesses = sum(1 for each in nodes if each.port and each.port.buffer is not None and not each.port.gate)
    picojoules = {
        "units": cost.iterations * sum(_operation_pj(each, array) for each in nodes),
        "mesh": cost.iterations * (len(mapping.hops) + len(nodes)) * array.mesh.energy_pj,
        "scratchpad": (cost.iterations * accesses + cost.dma_bytes / 4) * array.scratchpad.energy_pj,
        "external": (cost.dma_bytes + cost.external_bytes) * array.external.energy_pj_per_byte,
    }
    return {name: each * 1e-12 for name, each in picojoules.items()}


def area_mm2(array: Architecture) -> dict[str, float]:
    links = sum(
        array.neighbour(tile, way) is not None for tile in range(len(array.tiles)) for way in range(4)
    )
    registers = links * array.mesh.tracks + sum(1 + array.unit(kind).registers for kind in array.tiles)
    square_microns = {
        "units": array.lanes * sum(array.unit(kind).area_um2 for kind in array.tiles),
        "mesh": array.lanes * registers * array.mesh.area_um2,
        "scratchpad": array.scratchpad.kib * array.scratchpad.area_um2_per_kib,
    }
    return {name: each * 1e-6 for name, each in square_microns.items()}
