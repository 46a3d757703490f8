"""Exports the small torch modules (speech detector, reliability heads) as self-contained ONNX graphs."""

import logging
import warnings

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass


def export_module(module: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces would carry local paths
    return bytes(program.model_proto.SerializeToString())
