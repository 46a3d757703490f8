"""The forms of a linear layer that GPUs take: half-precision products between float32 activations."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from affect_runtime.graph.onnx_ops import ORT_DOMAIN, Node, OnnxOps, external_tensor
from affect_runtime.matrices import INT4_BLOCK, pack_nibbles, unpack_int4
from affect_runtime.weights import Weights, aligned


class _HalfOps(OnnxOps):
    def _narrow_product(self, name: str, x: Node) -> Node:
        """Rows enter scaled to at most 1, so no activation can overflow fp16 on the way in or out."""
        unit, peak = self._unit_rows(x)
        product = self._half_product(name, self.node("Cast", unit, to=TensorProto.FLOAT16))
        return self.node("Cast", product, to=TensorProto.FLOAT) * peak

    def _half_product(self, name: str, x: Node) -> Node:
        if self._stored_type(name) == "float16":
            return self.node("MatMul", x, self.weight(f"{name}.weight"))
        if self._stored_type(name) == "int8":
            matrix = self.node("DequantizeLinear", self.weight(f"{name}.weight"), self._half_scale(name), axis=1)
            return self.node("MatMul", x, matrix)
        return self._int4_product(name, x, self._half_scale(name))

    def _half_scale(self, name: str) -> Node:
        return self.node("Cast", self.weight(f"{name}.scale"), to=TensorProto.FLOAT16)


class CudaOps(_HalfOps):
    """For ONNX Runtime's CUDA provider. Older releases lack newer operators, and quietly run them on the CPU."""

    opset = 19

    def gelu(self, x: Node) -> Node:
        return self.node("Gelu", x, domain=ORT_DOMAIN)

    def pad_rows(self, x: Node) -> Node:
        zeros = self.rows(x, 0, 1, 1) * 0.0
        return self.concat([zeros, x, zeros], 0)


class TensorRtOps(_HalfOps):
    """Only standard operators that TensorRT 10.3 has. The graph points into a file that `write_data` makes."""

    DATA_FILE = "tensorrt-weights.bin"

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._contents: dict[int, Callable[[], NDArray[Any]]] = {}
        self._end = 0

    def write_data(self, folder: Path) -> None:
        with (folder / self.DATA_FILE).open("wb") as file:
            for offset, content in self._contents.items():
                file.seek(offset)
                file.write(np.ascontiguousarray(content()).data)

    def weight(self, name: str) -> Node:
        entry = self.weights.entries[name]
        return self._derived(name, self.element(entry.dtype), entry.shape, entry.size, lambda: self.weights[name])

    def _half_scale(self, name: str) -> Node:
        key = f"{name}.scale"
        entry = self.weights.entries[key]

        def content() -> NDArray[np.float16]:  # TensorRT refuses a scale of zero
            return np.asarray(np.maximum(self.weights[key].T, np.finfo(np.float16).smallest_subnormal), np.float16)

        return self._derived(key, TensorProto.FLOAT16, entry.shape[::-1], entry.size // 2, content)

    def _int4_product(self, name: str, x: Node, scale: Node) -> Node:
        key = f"{name}.weight"
        entry = self.weights.entries[key]
        shape = [entry.shape[1] * INT4_BLOCK, entry.shape[0]]
        integers = self._derived(
            key, TensorProto.INT4, shape, entry.size, lambda: pack_nibbles(unpack_int4(self.weights[key]).ravel())
        )
        return self.node("MatMul", x, self.node("DequantizeLinear", integers, scale, axis=0, block_size=INT4_BLOCK))

    def _derived(
        self, name: str, element: int, shape: list[int], size: int, content: Callable[[], NDArray[Any]]
    ) -> Node:
        offset = aligned(self._end)
        self._contents[offset], self._end = content, offset + size
        return self._keep(external_tensor(name, element, shape, self.DATA_FILE, offset, size))
