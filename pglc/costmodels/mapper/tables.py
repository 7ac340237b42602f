"""The mapper's work in the compile of one module."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from pglc.costmodels.cpu.sizes import Guess
from pglc.costmodels.mapper.graph import GraphBuilder
from pglc.costmodels.mapper.ladder import rungs
from pglc.ir.crossovers import Crossovers

if TYPE_CHECKING:
    from pglc.costmodels.mapper.model import Mapper

# These bound the time that the mapper adds to a compile. Each kernel counts as some more nodes than it has.
MOST_NODES = 3000
NODES_FOR_A_KERNEL = 100


class Tables:
    """`mapper` is as in the pipeline's options. Where there is no table, the runtime's formulas choose."""

    def __init__(self, mapper: bytes | str, strict: bool) -> None:
        self.mapper, self.strict = mapper, strict
        self.nodes_left = 0 if mapper == "none" else MOST_NODES

    @cached_property
    def model(self) -> "Mapper":
        from pglc.costmodels.mapper.model import SHIPPED, Mapper

        return Mapper(self.mapper if isinstance(self.mapper, bytes) else SHIPPED.read_bytes(), "the mapper")

    def of(self, read: Callable[[], tuple[GraphBuilder, Callable[[float], Guess]]]) -> Crossovers | None:
        """`read` gives a kernel, and its sizes at any scale."""
        if self.nodes_left <= 0:
            return None
        try:
            kernel, guess_at = read()
            self.nodes_left -= len(kernel.nodes) + NODES_FOR_A_KERNEL
            ladder = [sizes for _, sizes in rungs(kernel, guess_at)] if self.nodes_left >= 0 else []
            return self.model.crossovers(kernel.graph, ladder) if ladder else None
        except Exception:  # a prediction is not worth a region
            if self.strict:
                raise
            return None
