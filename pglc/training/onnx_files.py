"""Networks to the stored models that costmodels/onnx_files.py opens, and back."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch

from pglc.support.files import replacing


def exported(
    network: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: Sequence[str],
    axes: dict[str, dict[int, str]],
) -> onnx.ModelProto:
    """`inputs` are an example, and `axes` name the dimensions that may differ from the example's."""
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            content,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=18,
            dynamo=False,
            do_constant_folding=False,  # keeps each weight under its name, for load_weights
        )
    return onnx.load_from_string(content.getvalue())


def write_graph(graph: onnx.ModelProto, metadata: dict[str, str], path: Path) -> None:
    for node in graph.graph.node:
        node.ClearField("doc_string")  # which holds the trainer's own paths
    onnx.helper.set_model_props(graph, metadata)
    with replacing(path) as draft:
        draft.write_bytes(graph.SerializeToString())


def load_weights(network: torch.nn.Module, content: bytes) -> None:
    tensors = onnx.load_from_string(content).graph.initializer
    network.load_state_dict({each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in tensors})
