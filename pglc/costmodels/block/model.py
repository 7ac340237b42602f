"""Cycles per iteration of x86-64 basic blocks.

The bound model takes the largest of several bounds, which is Facile's idea; none of its code or tables is
used. A graph network corrects that by at most a factor of e, and predicts the 5% and 95% quantiles, which are
calibrated on the validation split.
"""

import gc
import math
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from pglc.costmodels.block import cpus
from pglc.costmodels.block.decoding import Block, decode, parse_hex
from pglc.costmodels.block.storage import ENCODERS, open_model
from pglc.costmodels.estimate import Estimate
from pglc.errors import PglcError
from pglc.support.pool import cpu_count

UNIT = "cycles"
BOUNDS = ("front_end", "issue", "load_ports", "store_ports", "execution_ports", "dependence_chain")
UNSEEN_WIDENING = 2.0
ALIAS_NOTE = "assumes that a load reads what a store wrote through another register (alias is on)"

_OPCODE = attrgetter("form.opcode")
_BLOCKS_AT_ONCE = 2048
_MOST_THREADS = 4  # which keep up with decoding
_INSTRUCTIONS_PER_RUN = 1024  # so that the network's activations stay in the cache


class BlockModel:
    """A throughput model for one CPU. Load it once, then ask it about batches of blocks.

    `cpu` is a name as clang's -march spells it, or `native`. `model` is `bounds`, `lstm`, or a file written
    by `pglc train block`. The attribute `cpu` names the CPU that answers. Where that one only stands in for
    the one asked for, `notes` says so, and so does every estimate.
    """

    def __init__(self, cpu: str = "native", model: str | os.PathLike[str] = "bounds") -> None:
        asked = cpus.canonical(cpu)
        wanted = cpus.host_cpu() if asked == "native" else asked
        self._session, card = open_model(_model_path(model, wanted, asked == "native"))
        names = [head.cpu for head in card.heads]
        self.cpu = cpus.nearest(wanted, names)
        self.notes: tuple[str, ...] = ()
        if self.cpu != wanted:
            self.notes = (f"there is no model of {wanted}, so {self.cpu} stands in, with its own interval",)
        self._column = names.index(self.cpu)
        self._head = card.heads[self._column]
        self._seen = frozenset(self._head.seen_opcodes)
        self._encoder = card.encoder()

    def predict(self, block: bytes | str, *, alias: bool = True) -> Estimate:
        """The cycles per iteration of a block, given as machine code or hex. A bad one raises PglcError.

        With `alias`, registers that the block does not set hold the same address, as they do when blocks are
        measured. Without it, each points into its own array.
        """
        decoded = _decoded(block)
        return self._estimates([decoded], *self._run([self._encoder.encode(decoded)], alias))[0]

    def predict_batch(self, blocks: Iterable[bytes | str], *, alias: bool = True) -> list[Estimate]:
        """An estimate for each block, in order. A bad block's value is NaN, and its note gives the cause."""
        if isinstance(blocks, str | bytes):
            raise PglcError("predict_batch takes a list of blocks: use predict for a single one")
        answers: list[Estimate] = []
        remaining = iter(blocks)
        # Analysis and network run on other threads, outside the interpreter's lock, while this one decodes.
        with ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as workers:
            previous: Iterable[Estimate] = ()
            while window := list(islice(remaining, _BLOCKS_AT_ONCE)):
                with _collector_paused():
                    started = self._started(window, alias, workers)
                    answers += previous
                previous = started
            answers += previous
        return answers

    def _started(self, window: list[bytes | str], alias: bool, workers: Executor) -> Iterator[Estimate]:
        """The work starts now, and the iterator waits for it."""
        found: dict[int, Estimate] = {}
        good: dict[int, Block] = {}
        for row, block in enumerate(window):
            try:
                good[row] = _decoded(block)
            except PglcError as error:
                found[row] = Estimate(math.nan, UNIT, notes=(str(error),))
        runs = [
            (rows, workers.submit(self._run, [self._encoder.encode(good[row]) for row in rows], alias))
            for rows in _runs(good)
        ]

        def finished() -> Iterator[Estimate]:
            for rows, run in runs:
                estimates = self._estimates([good[row] for row in rows], *run.result())
                found.update(zip(rows, estimates, strict=True))
            yield from map(found.__getitem__, range(len(window)))

        return finished()

    def _run(self, encoded: list[Any], alias: bool) -> tuple[list[bool], list[Any]]:
        arrays, assumes_alias = self._encoder.collate(encoded, alias)
        return assumes_alias, self._session.run(None, arrays)

    def _estimates(self, blocks: list[Block], aliased: list[bool], outputs: list[Any]) -> list[Estimate]:
        log_cycles, *bounds = outputs
        breakdowns = bounds[0][:, self._column].tolist() if bounds else [()] * len(blocks)
        estimates = []
        for block, assumes_alias, (value, low, high), breakdown in zip(
            blocks, aliased, log_cycles[:, self._column].tolist(), breakdowns, strict=True
        ):
            low = math.exp(min(low - self._head.low_margin, value))
            high = math.exp(max(high + self._head.high_margin, value))
            notes = self.notes
            if not self._seen.issuperset(map(_OPCODE, block)):
                unseen = [opcode for opcode in map(_OPCODE, block) if opcode not in self._seen]
                low, high = low / UNSEEN_WIDENING, high * UNSEEN_WIDENING
                listed = ", ".join(dict.fromkeys(unseen))
                notes += (f"never seen in training for {self.cpu}, so the interval is wider: {listed}",)
            if assumes_alias:
                notes += (ALIAS_NOTE,)
            parts = dict(zip(BOUNDS, breakdown, strict=False))
            estimates.append(Estimate(math.exp(value), UNIT, (low, high), parts, notes))
        return estimates


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A window makes many small tuples and no cycles, and scanning them would take a fifth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _model_path(model: str | os.PathLike[str], cpu: str, native: bool) -> Path:
    if model not in ENCODERS:
        if not Path(model).exists():
            raise PglcError(f"the model {str(model)!r} is neither {' nor '.join(ENCODERS)} nor a file")
        return Path(model)
    if model != "bounds":
        return cpus.WEIGHTS / f"{model}.onnx"
    if native and cpus.profiled_model_path().is_file():
        return cpus.profiled_model_path()
    return cpus.shipped_bounds(cpus.nearest(cpu, (*cpus.BHIVE_CPUS, *cpus.PROFILED_CPUS)))


def _decoded(block: bytes | str) -> Block:
    if isinstance(block, str):
        return decode(parse_hex(block))
    if not isinstance(block, bytes | bytearray | memoryview):
        raise PglcError(f"a block is bytes or a string of hex, not {type(block).__name__}")
    return decode(bytes(block))


def _runs(blocks: dict[int, Block]) -> Iterator[list[int]]:
    """Rows in groups of like length, since the LSTM pads each group to its longest."""
    rows: list[int] = []
    for row in sorted(blocks, key=lambda row: len(blocks[row])):
        if rows and (len(rows) + 1) * len(blocks[row]) > _INSTRUCTIONS_PER_RUN:
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows
