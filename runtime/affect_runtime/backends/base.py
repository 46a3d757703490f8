"""What runs the belief network. A back end owns weights and is shared; each session owns a cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from affect_runtime.frontend import Floats
from affect_runtime.onnx_session import open_session
from affect_runtime.weights import Weights

HEAD_OUTPUTS = ("risk", "gain", "actions")

Heads = Callable[[dict[str, Floats]], Sequence[Floats]]
"""From "state" and "costs" to HEAD_OUTPUTS."""


class Cache(Protocol):
    """The keys and values of the prompt and of one utterance's finished blocks."""

    def step(self, finished: Sequence[Floats], unfinished: Floats | None) -> Floats:
        """Answer logits after these blocks, each (frames, mels). Only `finished` ones are kept.

        `unfinished` has at least one token. If this raises, the cache is unchanged.
        """

    def reset(self) -> None:
        """Forget all but the prompt."""


class Backend(ABC):
    name: str

    @abstractmethod
    def new_cache(self) -> Cache: ...

    def open_heads(self, path: Path) -> Heads:
        """The reliability graph is so small that it runs on the CPU unless a back end has its own form."""
        return partial(open_session(path).run, HEAD_OUTPUTS)


def cache_capacity(weights: Weights) -> int:
    """The prompt, the longest utterance and the suffix: every position that has a rotation."""
    return weights.entries["decoder.cos"].shape[0]


def initial_cache(weights: Weights) -> tuple[Floats, int]:
    """A whole cache that holds only the prompt, and the prompt's length."""
    prompt = weights["prompt"]
    rows = np.zeros((cache_capacity(weights), *prompt.shape[1:]), np.float32)
    rows[: len(prompt)] = prompt
    return rows, len(prompt)
