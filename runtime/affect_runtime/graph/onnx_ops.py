"""The network's operations as ONNX nodes. Needs the `onnx` package, so it runs at export and not in a session."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from affect_runtime.weights import Weights

_OPSET, _IR_VERSION = 21, 10
_ORT_DOMAIN = "com.microsoft"


@dataclass(frozen=True)
class Node:
    ops: "OnnxOps"
    name: str

    def __add__(self, other: "Node | float") -> "Node":
        return self.ops.node("Add", self, other)

    def __mul__(self, other: "Node | float") -> "Node":
        return self.ops.node("Mul", self, other)


class OnnxOps:
    """Builds one graph for ONNX Runtime's CPU kernels, with its weights left in the bundle's data file."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._tensors: dict[str, TensorProto] = {}

    def input(self, name: str, dtype: type, *shape: int | str) -> Node:
        self._inputs.append(helper.make_tensor_value_info(name, _element(dtype), shape))
        return Node(self, name)

    def finish(self, **outputs: tuple[Node, Sequence[int | str]]) -> onnx.ModelProto:
        self._nodes += [helper.make_node("Identity", [value.name], [name]) for name, (value, _) in outputs.items()]
        results = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, (_, shape) in outputs.items()
        ]
        graph = helper.make_graph(self._nodes, "affect", self._inputs, results, list(self._tensors.values()))
        domains = {"": _OPSET} | {node.domain: 1 for node in self._nodes if node.domain}
        opsets = [helper.make_opsetid(*pair) for pair in domains.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def node(self, kind: str, *inputs: Any, **attributes: Any) -> Node:
        return self.nodes(kind, 1, *inputs, **attributes)[0]

    def nodes(self, kind: str, count: int, *inputs: Any, **attributes: Any) -> list[Node]:
        """Add an operator. Inputs that are not nodes become constants."""
        names = [(value if isinstance(value, Node) else self._constant(value)).name for value in inputs]
        outputs = [f"{kind}.{len(self._nodes)}.{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return [Node(self, name) for name in outputs]

    def _constant(self, value: Any) -> Node:
        array = np.asarray(value, np.float32 if type(value) is float else None)
        name = f"{array.dtype}{array.tolist()}"
        self._tensors.setdefault(name, numpy_helper.from_array(array, name))
        return Node(self, name)

    def weight(self, name: str) -> Node:
        dtype, shape, offset = self.weights.entries[name]
        tensor = TensorProto(name=name, data_type=_element(dtype), dims=shape, data_location=TensorProto.EXTERNAL)
        length = int(np.prod(shape)) * np.dtype(dtype).itemsize
        for key, value in {"location": self.weights.path.name, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._tensors[name] = tensor
        return Node(self, name)

    def linear(self, name: str, x: Node) -> Node:
        weight = self.weight(f"{name}.weight")
        if f"{name}.scale" in self.weights:
            y = self._integer_product(x, weight, self.weight(f"{name}.scale"))
        else:
            y = self.node("MatMul", x, weight)
        return y + self.weight(f"{name}.bias") if f"{name}.bias" in self.weights else y

    def _integer_product(self, x: Node, weight: Node, scale: Node) -> Node:
        """One activation scale a row, so that a row's result never depends on the rows beside it."""
        peak = self.node("ReduceMax", self.node("Abs", x), [1]) + 1e-12
        step, zero = 1 / 127, np.uint8(128)
        quantised = self.node("QuantizeLinear", x * self.node("Reciprocal", peak), step, zero)
        return self.node("MatMulIntegerToFloat", quantised, weight, step, scale, zero, domain=_ORT_DOMAIN) * peak

    def layer_norm(self, name: str, x: Node, epsilon: float) -> Node:
        return self.node(
            "LayerNormalization",
            x,
            self.weight(f"{name}.weight"),
            self.weight(f"{name}.bias"),
            epsilon=epsilon,
        )

    def rms_norm(self, name: str, x: Node, epsilon: float) -> Node:
        power = self.node("ReduceMean", x * x, [1])
        return self.node("Div", x, self.node("Sqrt", power + epsilon)) * self.weight(f"{name}.weight")

    def gelu(self, x: Node) -> Node:
        return self.node("Gelu", x)

    def silu(self, x: Node) -> Node:
        return x * self.node("Sigmoid", x)

    def reshape(self, x: Node, *shape: int) -> Node:
        return self.node("Reshape", x, shape)

    def concat(self, parts: Sequence[Node], axis: int) -> Node:
        return self.node("Concat", *parts, axis=axis)

    def split(self, x: Node, sizes: Sequence[int], axis: int) -> list[Node]:
        return self.nodes("Split", len(sizes), x, sizes, axis=axis)

    def rows(self, x: Node, start: int, stop: int | None, step: int) -> Node:
        return self.node("Slice", x, [start], [2**31 - 1 if stop is None else stop], [0], [step])

    def take(self, x: Node, indices: Node) -> Node:
        return self.node("Gather", x, indices)

    def first_rows(self, x: Node, like: Node) -> Node:
        return self.node("Slice", x, [0], self.node("Shape", like, end=1), [0])

    def pad_rows(self, x: Node) -> Node:
        return self.node("Pad", x, [1, 0, 1, 0])

    def attention(self, q: Node, k: Node, v: Node, bias: Node | None, heads: int, kv_heads: int, size: int) -> Node:
        def grouped(x: Node, group: int, order: Sequence[int]) -> Node:
            # Query heads that share keys broadcast over them, so the cache is never repeated.
            return self.node("Transpose", self.reshape(x, -1, kv_heads, group, size), perm=order)

        q = grouped(q * size**-0.5, heads // kv_heads, (1, 2, 0, 3))
        scores = self.node("MatMul", q, grouped(k, 1, (1, 2, 3, 0)))
        shares = self.node("Softmax", scores if bias is None else scores + bias, axis=-1)
        mixed = self.node("MatMul", shares, grouped(v, 1, (1, 2, 0, 3)))
        return self.reshape(self.node("Transpose", mixed, perm=(2, 0, 1, 3)), -1, heads * size)


def _element(dtype: type | str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
