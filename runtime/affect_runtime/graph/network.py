"""Qwen2.5-Omni's Thinker without vision, as one block of audio in and one cached decoder pass.

Weights go by the names that the exporter gives them: `encoder.3.qkv`, `decoder.0.gate_up`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from affect_runtime.frontend import Floats

Value = Any
"""A back end's tensor. It supports + and * with its own kind and with a float."""

MASKED = -1e30  # added to an attention score, which is always float32
FRAMES_PER_TOKEN = 4
ENCODER_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Architecture:
    encoder_layers: int
    encoder_width: int
    encoder_heads: int
    layers: int
    width: int
    heads: int
    kv_heads: int
    head_size: int
    mlp_width: int
    norm_epsilon: float

    @property
    def kv_shape(self) -> tuple[int, int, int]:
        """What one position holds in the cache: each layer's keys, then its values."""
        return (2 * self.layers, self.kv_heads, self.head_size)

    @property
    def matrices(self) -> int:
        """Four a layer, two convolutions, the projection and the answers."""
        return 4 * (self.encoder_layers + self.layers) + 4


class Packing(NamedTuple):
    """Keeps blocks apart when several share one padded array."""

    real: Value  # (frames, 1): 1 on a block's frames, 0 between them
    frame_positions: Value  # (frames / 2,), counted within each block
    frame_mask: Value  # (frames / 2, frames / 2)


class Ops(Protocol):
    """Axis 0 is time throughout."""

    def weight(self, name: str) -> Value: ...
    def linear(self, name: str, x: Value) -> Value: ...
    def layer_norm(self, name: str, x: Value, epsilon: float) -> Value: ...
    def rms_norm(self, name: str, x: Value, epsilon: float) -> Value: ...
    def gelu(self, x: Value) -> Value: ...
    def silu(self, x: Value) -> Value: ...
    def reshape(self, x: Value, *shape: int) -> Value: ...
    def concat(self, parts: Sequence[Value], axis: int) -> Value: ...
    def split(self, x: Value, sizes: Sequence[int], axis: int) -> Sequence[Value]: ...
    def rows(self, x: Value, start: int, stop: int | None, step: int) -> Value: ...
    def take(self, x: Value, indices: Value) -> Value: ...

    def first_rows(self, x: Value, like: Value) -> Value:
        """As many rows of x as `like` has."""

    def pad_rows(self, x: Value) -> Value:
        """One row of zeros at each end."""

    def attention(
        self, q: Value, k: Value, v: Value, bias: Value | None, heads: int, kv_heads: int, size: int
    ) -> Value:
        """q (n, heads, size), k and v (m, kv_heads, size) and bias (n, m) to (n, heads * size)."""


def token_count(frames: int) -> int:
    """The stride-2 convolution rounds up, and the pooling of pairs rounds down."""
    return (frames + 1) // 2 // 2


def causal_mask(cached: int, rows: int) -> Floats:
    """`decode`'s bias for unpadded rows that follow `cached` positions."""
    return np.where(np.tri(rows, cached + rows, cached, bool), np.float32(0), np.float32(MASKED))


def encode(ops: Ops, arch: Architecture, mel: Value, packing: Packing | None = None) -> Value:
    """One block (frames, mels), or several packed ones, to tokens (token_count(frames), width)."""
    x, table = ops.gelu(_convolve(ops, "encoder.conv1", mel, 1)), ops.weight("encoder.positions")
    x = ops.gelu(_convolve(ops, "encoder.conv2", x * packing.real if packing else x, 2))
    x = x + (ops.take(table, packing.frame_positions) if packing else ops.first_rows(table, x))
    bias = packing.frame_mask if packing else None
    heads, size = arch.encoder_heads, arch.encoder_width // arch.encoder_heads
    for layer in range(arch.encoder_layers):
        name = f"encoder.{layer}"
        qkv = ops.linear(f"{name}.qkv", ops.layer_norm(f"{name}.attention_norm", x, ENCODER_NORM_EPSILON))
        q, k, v = ops.split(ops.reshape(qkv, -1, 3 * heads, size), [heads] * 3, 1)
        x = x + ops.linear(f"{name}.out", ops.attention(q, k, v, bias, heads, heads, size))
        hidden = ops.linear(f"{name}.up", ops.layer_norm(f"{name}.mlp_norm", x, ENCODER_NORM_EPSILON))
        x = x + ops.linear(f"{name}.down", ops.gelu(hidden))
    pooled = (ops.rows(x, 0, -1, 2) + ops.rows(x, 1, None, 2)) * 0.5
    return ops.linear("encoder.project", ops.layer_norm("encoder.norm", pooled, ENCODER_NORM_EPSILON))


def embed_step(ops: Ops, arch: Architecture, mel: Value, packing: Packing, order: Value) -> Value:
    """The decoder's input: rows `order` of the packed blocks' tokens followed by the suffix."""
    return ops.take(ops.concat([encode(ops, arch, mel, packing), ops.weight("suffix")], 0), order)


def decode(
    ops: Ops, arch: Architecture, x: Value, positions: Value, bias: Value, readout: Value, past: Value
) -> tuple[Value, Value]:
    """Run embeddings x (n, width) at `positions` (n,) against the read-only cache `past` (m, *kv_shape).

    `bias` (n, m + n) is the attention mask, and `readout` (1,) the row that answers.
    Returns the answer logits (1, answers) and the new rows' keys and values (n, *kv_shape).
    """
    heads, kv_heads, size = arch.heads, arch.kv_heads, arch.head_size
    cos, sin = (ops.take(ops.weight(f"decoder.{table}"), positions) for table in ("cos", "sin"))
    cached = ops.split(ops.reshape(past, -1, 2 * arch.layers * kv_heads, size), [kv_heads] * 2 * arch.layers, 1)
    fresh = []
    for layer in range(arch.layers):
        name = f"decoder.{layer}"
        qkv = ops.linear(f"{name}.qkv", ops.rms_norm(f"{name}.attention_norm", x, arch.norm_epsilon))
        qk, v = ops.split(ops.reshape(qkv, -1, heads + 2 * kv_heads, size), [heads + kv_heads, kv_heads], 1)
        q, k = ops.split(_rotate(ops, qk, cos, sin, size), [heads, kv_heads], 1)
        fresh += [k, v]
        if layer == arch.layers - 1:  # past the last keys and values, only the answering row matters
            x, q, bias = (ops.take(rows, readout) for rows in (x, q, bias))
        k, v = ops.concat([cached[2 * layer], k], 0), ops.concat([cached[2 * layer + 1], v], 0)
        x = x + ops.linear(f"{name}.out", ops.attention(q, k, v, bias, heads, kv_heads, size))
        hidden = ops.linear(f"{name}.gate_up", ops.rms_norm(f"{name}.mlp_norm", x, arch.norm_epsilon))
        gate, up = ops.split(hidden, [arch.mlp_width] * 2, 1)
        x = x + ops.linear(f"{name}.down", ops.silu(gate) * up)
    logits = ops.linear("decoder.answers", ops.rms_norm("decoder.norm", x, arch.norm_epsilon))
    return logits, ops.reshape(ops.concat(fresh, 1), -1, *arch.kv_shape)


def _convolve(ops: Ops, name: str, x: Value, stride: int) -> Value:
    """A width-3 convolution as a matrix product, so that it is quantised like the other layers."""
    padded = ops.pad_rows(x)
    taps = [ops.rows(padded, start, stop, stride) for start, stop in ((0, -2), (1, -1), (2, None))]
    return ops.linear(name, ops.concat(taps, 1))


def _rotate(ops: Ops, x: Value, cos: Value, sin: Value, size: int) -> Value:
    """RoPE. The stored sines carry the sign of the first half."""
    low, high = ops.split(x, [size // 2] * 2, 2)
    return x * cos + ops.concat([high, low], 2) * sin
