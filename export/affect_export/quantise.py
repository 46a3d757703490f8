"""Turns the network's float tensors into the stored form of each precision."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

# Small, and the most sensitive: the first layer sees raw features, and the last two set the scores.
_KEPT_FLOAT = ("encoder.conv1.weight", "encoder.project.weight", "decoder.answers.weight")


def stored_tensors(weights: Mapping[str, Tensor], precision: str) -> Iterator[tuple[str, NDArray[Any]]]:
    for name, tensor in weights.items():
        if precision == "int8" and name.endswith(".weight") and tensor.ndim == 2 and name not in _KEPT_FLOAT:
            integers, scale = to_int8(tensor)
            yield name, integers.numpy()
            yield name.removesuffix("weight") + "scale", scale.numpy()
        else:
            yield name, tensor.numpy()


def to_int8(weight: Tensor) -> tuple[Tensor, Tensor]:
    """(inputs, outputs) to symmetric integers and one scale an output.

    x86 without VNNI adds the products of neighbouring inputs in 16 bits, and saturates silently.
    With activations up to 255 that cannot happen if each such pair of weights sums to 128 or less.
    """
    pairs = weight[0:-1:2] + weight[1::2]
    scale = torch.maximum(weight.abs().amax(0), pairs.abs().amax(0)).clamp(min=1e-12) / 127
    return (weight / scale).round().to(torch.int8), scale
