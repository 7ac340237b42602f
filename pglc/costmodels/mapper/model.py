"""A stored mapper, which is an ONNX graph with a card in JSON among its metadata, and its tables."""

import json
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from math import exp, log, log2
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pglc.costmodels.cpu.operations import CPU_HZ
from pglc.costmodels.estimate import Estimate
from pglc.costmodels.mapper.features import Inputs, inputs_for
from pglc.costmodels.mapper.graph import RATES, KernelGraph, Sizes
from pglc.costmodels.onnx_files import open_session, read_model_file
from pglc.ir.crossovers import Crossovers, Row

FORMAT = 1
CARD_KEY = "pglc.mapper"
SHIPPED = Path(__file__).with_name("weights") / "mapper.onnx"
_STEPS_PER_OCTAVE = 16  # so that the last bits of the network's arithmetic seldom reach a build


@dataclass(frozen=True)
class Machine:
    """What labels stand for."""

    cpu: str
    threads: int
    gpu: str
    is_gpu_measured: bool


@dataclass(frozen=True)
class Card:
    """`longest_seconds` is about the longest CPU time that it has learned from."""

    kind: str
    machine: Machine
    longest_seconds: float
    training: str

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})


class Mapper:
    def __init__(self, content: bytes, name: str) -> None:
        self._session, self.card = open_session(content, name, "mapper", FORMAT, _card)
        self._names = [each.name for each in self._session.get_inputs()]

    def log_seconds(self, inputs: Inputs) -> NDArray[np.float32]:
        """A row for each size: the CPU's, and the GPU's."""
        arrays = {**vars(inputs), "sizes": inputs.sizes[None], "formulas": inputs.formulas[None]}
        arrays["members"] = np.ones((1, len(inputs.nodes)), np.float32)
        (found,) = self._session.run(["corrected"], {name: arrays[name] for name in self._names})
        return np.asarray(found[0])

    def predict(self, inputs: Inputs) -> list[tuple[Estimate, Estimate]]:
        """For each size, the CPU's time and the GPU's."""
        rows = self.log_seconds(inputs).tolist()
        return [(Estimate(exp(cpu), "seconds"), Estimate(exp(gpu), "seconds")) for cpu, gpu in rows]

    def crossovers(self, graph: KernelGraph, ladder: Sequence[Sizes]) -> Crossovers:
        """It ends where the calls grow longer than any that were learned from, and the last row runs on."""
        inputs = inputs_for(graph, ladder, self.card.machine.threads)
        predicted = ([log(each.value) for each in pair] for pair in self.predict(inputs))
        rows: list[Row] = []
        below = (0.0, 0.0)
        for sizes, (cpu, gpu), formulas in zip(ladder, predicted, inputs.formulas.tolist(), strict=True):
            if rows and cpu > log(self.card.longest_seconds):
                break
            size, lead = log(sizes.cycles), cpu - gpu
            part = below[1] / (below[1] - lead) if below[1] * lead < 0 else 0.5
            start = _rounded(below[0] + part * (size - below[0])) if rows else 0.0
            rows.append(Row(start, _rounded(cpu - formulas[0]), _rounded(gpu - formulas[1]), lead > 0))
            below = size, lead
        return Crossovers(tuple(rows), astuple(RATES), CPU_HZ * self.card.machine.is_gpu_measured)


def checked_file(path: Path) -> bytes:
    """Its contents, if they are a mapper's."""
    content = read_model_file(path)
    Mapper(content, str(path))
    return content


def _card(fields: dict[str, Any]) -> Card:
    return Card(fields["kind"], Machine(**fields["machine"]), fields["longest_seconds"], fields["training"])


def _rounded(logarithm: float) -> float:
    return float(2 ** (round(log2(exp(logarithm)) * _STEPS_PER_OCTAVE) / _STEPS_PER_OCTAVE))
