"""The network's operations, run at once by PyTorch."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional


class TorchOps:
    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        """Matrices are (in, out), in float32 or float16. Everything else is float32."""
        self.weights = weights

    def weight(self, name: str) -> Tensor:
        return self.weights[name]

    def linear(self, name: str, x: Tensor) -> Tensor:
        y, bias = self.product(name, x), self.weights.get(f"{name}.bias")
        return y if bias is None else y + bias

    def product(self, name: str, x: Tensor) -> Tensor:
        matrix = self.weights[f"{name}.weight"]
        if matrix.dtype == x.dtype:
            return x @ matrix
        # Rows enter scaled to at most 1, so no activation can overflow fp16 on the way in or out.
        peak: Tensor = torch.linalg.vector_norm(x, torch.inf, 1, keepdim=True) + 1e-12
        return ((x / peak).half() @ matrix) * peak

    def layer_norm(self, name: str, x: Tensor, epsilon: float) -> Tensor:
        return functional.layer_norm(
            x, x.shape[1:], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], epsilon
        )

    def rms_norm(self, name: str, x: Tensor, epsilon: float) -> Tensor:
        return functional.rms_norm(x, [x.shape[1]], self.weights[f"{name}.weight"], epsilon)

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def silu(self, x: Tensor) -> Tensor:
        return functional.silu(x)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return x.reshape(shape)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(list(parts), axis)

    def split(self, x: Tensor, sizes: Sequence[int], axis: int) -> Sequence[Tensor]:
        return torch.split(x, list(sizes), axis)

    def rows(self, x: Tensor, start: int, stop: int | None, step: int) -> Tensor:
        return x[start:stop:step]

    def take(self, x: Tensor, indices: Tensor) -> Tensor:
        return x.index_select(0, indices)

    def first_rows(self, x: Tensor, like: Tensor) -> Tensor:
        return x[: len(like)]

    def pad_rows(self, x: Tensor) -> Tensor:
        return functional.pad(x, (0, 0, 1, 1))

    def attention(
        self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, heads: int, kv_heads: int, size: int
    ) -> Tensor:
        q, k, v = (x.transpose(0, 1)[None] for x in (q, k, v))
        mixed = functional.scaled_dot_product_attention(q, k, v, bias, enable_gqa=heads != kv_heads)
        return mixed[0].transpose(0, 1).reshape(-1, heads * size)
