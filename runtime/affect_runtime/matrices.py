"""How a linear layer's matrix is stored at each precision, and how to read it back without torch.

| `.weight`                      | `.scale`              |
|--------------------------------|-----------------------|
| float32 or float16 (in, out)   | none                  |
| int8 (in, out)                 | (out,)                |
| uint8 (out, in / 64, 32)       | (out, in / 64)        |

The last is INT4: two values a byte, low half first, each stored plus 8. A quantised layer also has
`.smooth` (in,), which multiplies its input.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect_runtime.frontend import Floats

INT4_BLOCK = 64  # the smallest that every supported TensorRT takes


def pack_nibbles(values: NDArray[np.integer[Any]]) -> NDArray[np.uint8]:
    """Pairs along the last axis become bytes, low half first."""
    nibbles = values.astype(np.uint8) & 15
    return np.asarray(nibbles[..., 0::2] | (nibbles[..., 1::2] << 4), np.uint8)


def pack_int4(integers: NDArray[np.int8]) -> NDArray[np.uint8]:
    """(in, out), from -8 to 7, to the stored form."""
    return pack_nibbles(integers.T + 8).reshape(integers.shape[1], -1, INT4_BLOCK // 2)


def unpack_int4(packed: NDArray[np.uint8]) -> NDArray[np.int8]:
    return np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1).view(np.int8).T - np.int8(8)


def float_matrix(tensors: Mapping[str, NDArray[Any]], name: str) -> Floats:
    """The (in, out) matrix that the stored layer amounts to."""
    stored = tensors[f"{name}.weight"]
    if stored.dtype.kind == "f":
        return stored.astype(np.float32, copy=False)
    scale = tensors[f"{name}.scale"]
    if stored.dtype == np.uint8:
        stored, scale = unpack_int4(stored), np.repeat(scale, INT4_BLOCK, 1).T
    matrix: Floats = stored * scale
    matrix *= tensors[f"{name}.smooth"][:, None]
    return matrix
