"""Rounds one matrix to a precision, given what it will multiply. `affect_runtime.matrices` has the stored forms."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from affect_runtime.errors import DataError
from affect_runtime.matrices import INT4_BLOCK, pack_int4

# Small, and the most sensitive: the first layer sees raw features, and the others feed the decoder and the scores.
_KEPT_FLOAT = ("encoder.conv1", "encoder.project", "decoder.answers")

_GROUP = 32 * INT4_BLOCK
_DAMPING = 0.003
_RUN = 32  # rows whose feedback from earlier runs is one matrix product


def stored_matrix(name: str, weight: Tensor, inputs: Tensor, precision: str) -> dict[str, NDArray[Any]]:
    """The tensors to store for `weight` (in, out), which sees rows like `inputs` (n, in)."""
    _check_range(name, weight, precision)
    if precision == "fp32" or name in _KEPT_FLOAT:
        return {f"{name}.weight": weight.numpy()}
    if precision == "fp16":
        return {f"{name}.weight": weight.half().numpy()}
    smooth = smoothing(weight, inputs)
    weight = weight / smooth[:, None]
    _check_range(name, weight, precision)
    if precision == "int4" and len(weight) % INT4_BLOCK == 0:
        integers, scale = to_int4(weight, inputs * smooth)
        stored = pack_int4(integers.numpy())
    else:
        integers, scale = to_int8(weight)
        stored = integers.numpy()
    return {f"{name}.weight": stored, f"{name}.scale": scale.numpy(), f"{name}.smooth": smooth.numpy()}


def _check_range(name: str, weight: Tensor, precision: str) -> None:
    """A GPU multiplies rows scaled to at most 1, so a column's absolute sum bounds its fp16 result."""
    limit = float("inf") if precision == "fp32" else torch.finfo(torch.float16).max
    if not weight.abs().sum(0).max() < limit:
        raise DataError(f"{name} holds NaN, or values too large for {precision}. Check the checkpoint, or use fp32.")


def smoothing(weight: Tensor, inputs: Tensor) -> Tensor:
    """A factor for each input channel that shares an outlier's range equally with its weights (SmoothQuant).

    Quiet channels are not boosted: they may be quiet only in the calibration audio.
    """
    activations, weights = inputs.abs().amax(0), weight.abs().amax(1)
    activations = activations.clamp(min=float(activations.median()) + 1e-6)
    factors = (weights.clamp(min=1e-4 * float(weights.max()) + 1e-12) / activations).sqrt()
    return factors / factors.median()


def to_int8(weight: Tensor) -> tuple[Tensor, Tensor]:
    """(in, out) to symmetric integers and one scale an output.

    x86 without VNNI adds the products of neighbouring inputs in 16 bits, and saturates silently.
    With activations up to 255 that cannot happen if each such pair of weights sums to 128 or less.
    """
    pairs = weight[0:-1:2] + weight[1::2]
    scale = torch.maximum(weight.abs().amax(0), pairs.abs().amax(0)).clamp(min=1e-12) / 127
    return (weight / scale).round().to(torch.int8), scale


def to_int4(weight: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    """GPTQ: each row is rounded so as to cancel the earlier rows' errors on `inputs`. Scales are (out, in / 64).

    Rows are taken in independent groups, which keeps the cost linear in the layer's width.
    """
    groups = zip(weight.contiguous().split(_GROUP), inputs.split(_GROUP, 1), strict=True)
    integers, scales = zip(*(_round_group(rows, columns) for rows, columns in groups), strict=True)
    return torch.cat(integers), torch.cat(scales).T


def _feedback(inputs: Tensor) -> Tensor:
    """Lower-triangular F. The output error is least when row k aims at weight[k] - F[k, :k] @ error[:k]."""
    hessian = (inputs.T @ inputs).double()
    # With few rows for its size the estimate is mostly noise, so lean further on its diagonal.
    trust = len(inputs) / (len(inputs) + len(hessian) / 10)
    hessian = trust * hessian + torch.diag((1 - trust) * hessian.diag() + _DAMPING * hessian.diag().mean() + 1e-12)
    upper: Tensor = torch.linalg.cholesky(hessian.flip(0, 1)).flip(0, 1)  # hessian = upper @ upper.T
    return (upper / upper.diag()).T.float().contiguous()


def _block_scale(block: Tensor) -> Tensor:
    """For each output, whichever loses least: covering the whole range, or clipping a little for finer steps."""
    whole = torch.maximum(block.amax(0) / 7.5, block.amin(0) / -8.5).clamp(min=1e-12)
    scales = torch.stack([whole * share for share in (1.05, 1.0, 0.95, 0.9, 0.85)])
    errors = torch.stack(
        [((block / scale).round_().clamp_(-8, 7) * scale - block).square_().sum(0) for scale in scales]
    )
    return scales.gather(0, errors.argmin(0, keepdim=True))[0]


def _round_group(weight: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
    scales = torch.stack([_block_scale(block) for block in weight.split(INT4_BLOCK)])
    # The loudest inputs go first, while there are still many rows left to cancel their errors.
    order = inputs.square().sum(0).argsort(descending=True, stable=True)
    weight, feedback, places = weight[order], _feedback(inputs[:, order]), order.tolist()
    integers, error = torch.empty_like(weight, dtype=torch.int8), torch.empty_like(weight)
    for start in range(0, len(weight), _RUN):
        targets = weight[start : start + _RUN] - feedback[start : start + _RUN, :start] @ error[:start]
        for row, target in enumerate(targets, start):
            scale = scales[places[row] // INT4_BLOCK]
            rounded = ((target - feedback[row, start:row] @ error[start:row]) / scale).round_().clamp_(-8, 7)
            integers[places[row]] = rounded
            torch.sub(rounded * scale, weight[row], out=error[row])
    return integers, scales
