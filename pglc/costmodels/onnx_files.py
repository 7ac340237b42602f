"""Stored models: ONNX graphs with a versioned card, in JSON, among their metadata."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import onnxruntime

from pglc.errors import PglcError

_Card = TypeVar("_Card")
_Build = Callable[[dict[str, Any]], _Card]

onnxruntime.disable_telemetry_events()  # in a program that imported onnxruntime before pglc


def read_model_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PglcError(f"cannot read the model {path}: {error.strerror}") from None


def not_a_model(name: str, kind: str) -> PglcError:
    return PglcError(f"{name} is not a model written by `pglc train {kind}`")


def read_card(text: str, name: str, kind: str, newest_format: int, build: _Build[_Card]) -> _Card:
    try:
        fields = json.loads(text)
        if (version := fields.pop("format")) <= newest_format:
            return build(fields)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise not_a_model(name, kind) from None
    raise PglcError(
        f"{name} has model format {version}, and this pglc reads up to {newest_format}: upgrade pglc"
    )


def open_session(
    graph: bytes, name: str, kind: str, newest_format: int, build: _Build[_Card]
) -> tuple[onnxruntime.InferenceSession, _Card]:
    """Opens what `pglc train KIND` wrote, whose card has the key `pglc.KIND`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        text = session.get_modelmeta().custom_metadata_map[f"pglc.{kind}"]
    except Exception:  # onnxruntime's errors share no narrower base
        raise not_a_model(name, kind) from None
    return session, read_card(text, name, kind, newest_format, build)
