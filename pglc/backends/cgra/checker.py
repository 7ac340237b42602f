"""Verifies a mapping from the architecture's rules alone. It shares no code with the searches."""

from collections import Counter

from pglc.ir.cgra import Mapping
from pglc.ir.cgra_architecture import MOST_STAGES


class InvalidMapping(Exception):
    """A fault of the mapper, never of the user's program."""


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise InvalidMapping(fault)


def check_mapping(mapping: Mapping) -> None:
    kernel, array, ii, spots = mapping.kernel, mapping.architecture, mapping.ii, mapping.spots
    _require(1 <= ii <= array.contexts, "the II does not fit the contexts")
    _require(len(spots) == len(kernel.nodes), "a node has no place")
    _require(mapping.stages <= MOST_STAGES, "too many iterations are in flight")
    ends = [spot.cycle + node.latency(array) for node, spot in zip(kernel.nodes, spots, strict=True)]

    def distance(a: int, b: int) -> int:
        _require(0 <= min(a, b) <= max(a, b) < len(array.tiles), "a tile is off the grid")
        return abs(a // array.columns - b // array.columns) + abs(a % array.columns - b % array.columns)

    for node, spot in zip(kernel.nodes, spots, strict=True):
        _require(spot.cycle >= 0 and array.tiles[spot.tile] == node.unit, f"{node.opcode} is misplaced")
    _require(len({(s.tile, s.cycle % ii) for s in spots}) == len(spots), "a tile issues twice in a cycle")
    results = {(spot.tile, end % ii) for spot, end in zip(spots, ends, strict=True)}
    _require(len(results) == len(spots), "a tile finishes twice in a cycle")
    arrivals = {(hop.node, hop.to, hop.cycle + 1) for hop in mapping.hops}

    def can_read(node: int, tile: int, cycle: int) -> bool:
        return (node, tile, cycle) in arrivals or (
            cycle == ends[node] and distance(tile, spots[node].tile) <= 1
        )

    for hop in mapping.hops:
        _require(distance(hop.tile, hop.to) <= 1, f"{hop} has no link")
        _require(can_read(hop.node, hop.tile, hop.cycle), f"{hop} starts where the value is not")
    for (tile, to, _), count in Counter((hop.tile, hop.to, hop.cycle % ii) for hop in mapping.hops).items():
        capacity = array.unit(array.tiles[tile]).registers if tile == to else array.mesh.tracks
        _require(count <= capacity, f"too many values go from tile {tile} to {to}")
    for edge in kernel.edges:
        tile, cycle = spots[edge.target].tile, spots[edge.target].cycle + edge.distance * ii
        if edge.routed:
            _require(can_read(edge.source, tile, cycle), f"the value of {edge} does not arrive")
        else:
            _require(spots[edge.source].cycle < cycle, f"the accesses of {edge} are out of order")
