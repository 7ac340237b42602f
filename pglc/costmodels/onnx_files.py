"""Stored models: ONNX graphs with a versioned card, in JSON, among their metadata."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import onnxruntime

from pglc.errors import PglcError

_Card = TypeVar("_Card")

onnxruntime.disable_telemetry_events()  # in a program that imported onnxruntime before pglc


def read_model_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PglcError(f"cannot read the model {path}: {error.strerror}") from None


def open_session(
    graph: bytes, name: str, kind: str, newest_format: int, read_card: Callable[[dict[str, Any]], _Card]
) -> tuple[onnxruntime.InferenceSession, _Card]:
    """Opens what `pglc train KIND` wrote, whose card has the key `pglc.KIND`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        fields = json.loads(session.get_modelmeta().custom_metadata_map[f"pglc.{kind}"])
        version = fields["format"]
        if version <= newest_format:
            return session, read_card(fields)
    except Exception:  # onnxruntime's errors share no narrower base
        raise PglcError(f"{name} is not a model written by `pglc train {kind}`") from None
    raise PglcError(
        f"{name} has model format {version}, and this pglc reads up to {newest_format}: upgrade pglc"
    )
