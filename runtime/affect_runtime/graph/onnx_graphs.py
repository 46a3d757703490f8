"""The encoder and decoder as ONNX graphs, and the inputs and outputs that back ends rely on."""

import numpy as np
import onnx

from affect_runtime.graph.network import Architecture, Packing, decode, embed_step, encode
from affect_runtime.graph.onnx_ops import OnnxOps


def encoder_graph(ops: OnnxOps, arch: Architecture, mels: int) -> onnx.ModelProto:
    """One block at its exact size."""
    tokens = encode(ops, arch, ops.input("mel", np.float32, "frames", mels))
    return ops.finish(tokens=(tokens, ("tokens", arch.width)))


def packed_encoder_graph(ops: OnnxOps, arch: Architecture, mels: int) -> onnx.ModelProto:
    """All of a step's blocks at one of the `FixedShapes`, giving the decoder's input."""
    mel = ops.input("mel", np.float32, "frames", mels)
    packing = Packing(
        ops.input("real", np.float32, "frames", 1),
        ops.input("frame_positions", np.int32, "halved"),
        ops.input("frame_mask", np.float32, "halved", "halved"),
    )
    embeddings = embed_step(ops, arch, mel, packing, ops.input("order", np.int32, "rows"))
    return ops.finish(embeddings=(embeddings, ("rows", arch.width)))


def decoder_graph(ops: OnnxOps, arch: Architecture, answers: int) -> onnx.ModelProto:
    logits, fresh = decode(
        ops,
        arch,
        ops.input("embeddings", np.float32, "rows", arch.width),
        ops.input("positions", np.int32, "rows"),
        ops.input("mask", np.float32, "rows", "keys"),
        ops.input("readout", np.int32, 1),
        ops.input("past", np.float32, "cached", *arch.kv_shape),
    )
    return ops.finish(logits=(logits, (1, answers)), fresh=(fresh, ("rows", *arch.kv_shape)))
