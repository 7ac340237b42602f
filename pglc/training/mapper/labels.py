"""Kernels with their times, and the folder that keeps them so that labelling can resume."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pglc.costmodels.mapper.graph import KernelGraph, Loop, Node, Sizes
from pglc.costmodels.mapper.model import Machine
from pglc.errors import PglcError
from pglc.support.files import replacing

FORMAT = 1


@dataclass(frozen=True)
class Labelled:
    """A time on each device for each rung of the `ladder`. Until then it has `jobs` for the harness."""

    name: str
    family: str
    graph: KernelGraph
    ladder: tuple[Sizes, ...]
    cpu_seconds: tuple[float, ...] = ()
    gpu_seconds: tuple[float, ...] = ()
    jobs: tuple[str, ...] = ()


def write_labels(path: Path, machine: Machine, kernels: Sequence[Labelled]) -> None:
    fields = {"format": FORMAT, "machine": asdict(machine), "kernels": list(map(asdict, kernels))}
    with replacing(path) as draft:
        draft.write_text(json.dumps(fields, separators=(",", ":")))


def read_labels(path: Path) -> tuple[Machine, list[Labelled]]:
    try:
        fields = json.loads(path.read_bytes(), object_hook=_with_tuples)
        if (version := fields["format"]) > FORMAT:
            raise PglcError(f"{path} has format {version}, and this pglc reads up to {FORMAT}: upgrade pglc")
        return Machine(**fields["machine"]), list(map(_labelled, fields["kernels"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PglcError(f"{path} is damaged ({error!r:.100}): delete it to label its kernels again") from None


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}


def _labelled(fields: dict[str, Any]) -> Labelled:
    graph = fields["graph"]
    graph["nodes"] = tuple(Node(**each) for each in graph["nodes"])
    graph["loops"] = tuple(Loop(**each) for each in graph["loops"])
    fields["graph"] = KernelGraph(**graph)
    fields["ladder"] = tuple(Sizes(**each) for each in fields["ladder"])
    return Labelled(**fields)
