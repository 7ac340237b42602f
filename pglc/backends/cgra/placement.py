"""One seeded search for a modulo schedule with places and routes, at a given II.

Nodes are placed from the results backwards, each as late as its consumers allow, which keeps routes short.
"""

import random
from collections import Counter
from dataclasses import replace
from math import inf

from pglc.backends.cgra.routing import Router, members
from pglc.costmodels.cgra.bounds import separations
from pglc.ir.cgra import Dataflow, Hop, Mapping, Spot
from pglc.ir.cgra_architecture import UNITS, Architecture

_STEPS_PER_NODE = 8
_LEAST_STEPS = 150
_CANDIDATES_TRIED = 4


class Placer:
    """`failures` counts the nodes that found no place."""

    def __init__(self, kernel: Dataflow, architecture: Architecture, ii: int) -> None:
        self.kernel, self.architecture, self.ii = kernel, architecture, ii
        count = len(kernel.nodes)
        self.random = random.Random(ii)
        self.router = Router(architecture, ii, count)
        self.gaps: list[list[float]] = separations(kernel, architecture, ii).tolist()
        self.latencies = [node.latency(architecture) for node in kernel.nodes]
        self.inputs = [[e for e in kernel.edges if e.routed and e.target == at] for at in range(count)]
        self.outputs = [[e for e in kernel.edges if e.routed and e.source == at] for at in range(count)]
        self.kinds = {
            u: sum(1 << at for at, kind in enumerate(architecture.tiles) if kind == u) for u in UNITS
        }
        self.issuing, self.finishing = [0] * ii, [0] * ii
        self.spots: dict[int, Spot] = {}
        self.failures: Counter[int] = Counter()

    def search(self) -> tuple[list[Spot], list[Hop]] | None:
        order, marks = self._order(), list[int]()
        for _ in range(max(_LEAST_STEPS, _STEPS_PER_NODE * len(order))):
            node, mark = order[len(marks)], len(self.router.hops)
            if self._place(node):
                marks.append(mark)
                if len(marks) == len(order):
                    return [self.spots[at] for at in range(len(order))], [hop for hop, _ in self.router.hops]
                continue
            self.failures[node] += 1
            for _ in range(min(len(marks), self.random.randint(1, 2 + 2 * self.failures[node]))):
                self._lift(order[len(marks) - 1], marks.pop())
        return None

    def _order(self) -> list[int]:
        """Each node after all that follow it within an iteration, and soon after the last of them."""
        edges = [each for each in self.kernel.edges if not each.distance]
        waiting = Counter(each.source for each in edges)
        self.depths = [0] * len(self.kernel.nodes)
        ready = [at for at in range(len(self.depths)) if not waiting[at]]
        for _ in self.depths:
            before = list(self.depths)
            for each in edges:
                self.depths[each.target] = max(
                    self.depths[each.target], self.depths[each.source] + self.latencies[each.source]
                )
            if before == self.depths:
                break
        order: list[int] = []
        while ready:
            # A recurrence has the least freedom, and then a long chain.
            order.append(max(ready, key=lambda at: (self.gaps[at][at], self.depths[at])))
            ready.remove(order[-1])
            for each in edges:
                if each.target == order[-1]:
                    waiting[each.source] -= 1
                    if not waiting[each.source]:
                        ready.append(each.source)
        return order

    def _window(self, node: int) -> range:
        """The cycles to try, best first."""
        earliest = max((spot.cycle + self.gaps[at][node] for at, spot in self.spots.items()), default=-inf)
        latest = min((spot.cycle - self.gaps[node][at] for at, spot in self.spots.items()), default=inf)
        span = self.ii + self.architecture.rows + self.architecture.columns
        if latest == inf:
            start = int(max(earliest, self.depths[node] * 5 // 4))
            return range(start, start + span)
        return range(int(latest), int(max(earliest - 1, latest - span)), -1)

    def _candidates(self, node: int) -> list[Spot]:
        router, ii, latency, window = self.router, self.ii, self.latencies[node], self._window(node)
        if not window:
            return []
        arriving = [
            (router.forwards(each.source, max(window) + each.distance * ii), each.distance * ii)
            for each in self.inputs[node]
            if each.source in self.spots
        ]
        leaving = [
            router.backwards(spot.tile, spot.cycle + each.distance * ii, min(window) + latency)
            for each in self.outputs[node]
            if (spot := self.spots.get(each.target))
        ]
        scored: list[tuple[float, Spot]] = []
        distances: dict[int, float] = {}
        for delay, cycle in enumerate(window):
            tiles = (
                self.kinds[self.kernel.nodes[node].unit]
                & ~self.issuing[cycle % ii]
                & ~self.finishing[(cycle + latency) % ii]
            )
            for reach, later in arriving:
                tiles &= reach.get(cycle + later, 0)
            for reach in leaving:
                tiles &= router.beside(reach.get(cycle + latency, 0))
            for tile in members(tiles):
                if tile not in distances:
                    distances[tile] = self._awkwardness(node, tile)
                noise = self.random.random() * (1 + min(self.failures.total(), 12) / 4)
                scored.append((delay + distances[tile] + noise, Spot(tile, cycle)))
            if len(scored) > 3 * _CANDIDATES_TRIED:
                break
        return [spot for _, spot in sorted(scored)[:_CANDIDATES_TRIED]]

    def _awkwardness(self, node: int, tile: int) -> float:
        """How far a tile is from units for the node's producers, and from their other consumers."""
        columns, total = self.architecture.columns, 0.0
        for edge in self.inputs[node]:
            if edge.source == node or edge.source in self.spots:
                continue
            if not self.router.near[tile] & self.kinds[self.kernel.nodes[edge.source].unit]:
                total += 3 if self.gaps[node][edge.source] > -inf else 0.5
            for other in (
                self.spots[e.target].tile for e in self.outputs[edge.source] if e.target in self.spots
            ):
                total += 0.2 * (
                    abs(other // columns - tile // columns) + abs(other % columns - tile % columns)
                )
        return total

    def _place(self, node: int) -> bool:
        for spot in self._candidates(node):
            mark = len(self.router.hops)
            self.spots[node] = spot
            self._toggle(node, spot)
            self.router.present[node] = {spot.cycle + self.latencies[node]: self.router.near[spot.tile]}
            edges = (
                e
                for e in (*self.outputs[node], *self.inputs[node])
                if e.source in self.spots and e.target in self.spots
            )
            if all(
                self.router.route(
                    e.source, self.spots[e.target].tile, self.spots[e.target].cycle + e.distance * self.ii
                )
                for e in edges
            ):
                return True
            self._lift(node, mark)
        return False

    def _lift(self, node: int, mark: int) -> None:
        self.router.undo(mark)
        self._toggle(node, self.spots.pop(node))

    def _toggle(self, node: int, spot: Spot) -> None:
        self.issuing[spot.cycle % self.ii] ^= 1 << spot.tile
        self.finishing[(spot.cycle + self.latencies[node]) % self.ii] ^= 1 << spot.tile


def normalised(mapping: Mapping, whole: Architecture) -> Mapping:
    """With tiles numbered as in the array that it has a corner of, and the first issue in cycle 0."""
    start, columns = min(each.cycle for each in mapping.spots), mapping.architecture.columns

    def tile(number: int) -> int:
        return number // columns * whole.columns + number % columns

    spots = (Spot(tile(each.tile), each.cycle - start) for each in mapping.spots)
    hops = (Hop(each.node, each.cycle - start, tile(each.tile), tile(each.to)) for each in mapping.hops)
    return replace(mapping, architecture=whole, spots=tuple(spots), hops=tuple(hops))
