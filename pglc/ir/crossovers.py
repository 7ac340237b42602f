"""What the mapper tells the runtime about one region: which device to try first at each size."""

from dataclasses import dataclass

from pglc.ir.decisions import Decision, Technique, decided


@dataclass(frozen=True)
class Row:
    """For calls of `from_cycles` modelled cycles or more: each side's predicted time over its formula's.

    `on_gpu` is the choice that follows on the machine that the mapper was trained for.
    """

    from_cycles: float
    cpu_factor: float
    gpu_factor: float
    on_gpu: bool


@dataclass(frozen=True)
class Crossovers:
    """`rows` ascend, and one starts at each size where the choice changes.

    If the mapper learned from a real GPU, the factors multiply the formulas at these `rates` and this clock.
    With a clock of 0, they multiply the formulas as they stand for the machine at hand.
    """

    rows: tuple[Row, ...]
    rates: tuple[float, ...]
    cpu_cycles_per_s: float

    @property
    def numbers(self) -> list[float]:
        """As the runtime's `pglc_crossovers`."""
        rows = ((row.from_cycles, row.cpu_factor, row.gpu_factor) for row in reversed(self.rows))
        return [self.cpu_cycles_per_s, *self.rates, *(each for row in rows for each in row)]

    @property
    def decisions(self) -> tuple[Decision, ...]:
        before = (None, *(row.on_gpu for row in self.rows))
        first, *later = (
            row for row, earlier in zip(self.rows, before, strict=False) if row.on_gpu != earlier
        )
        sides = ("CPU", "GPU")
        return decided(Technique.FIRST_CHOICE, sides[first.on_gpu]), *(
            decided(Technique.CROSSOVER, sides[row.on_gpu], row.from_cycles) for row in later
        )
