"""What the back ends that replay CUDA graphs share: steps padded to fixed shapes, one at a time."""

import threading
from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from affect_runtime.backends.base import Backend, cache_capacity, initial_cache
from affect_runtime.bundle import Manifest
from affect_runtime.errors import BackendError
from affect_runtime.frontend import Floats
from affect_runtime.graph.network import token_count
from affect_runtime.graph.packing import Feed, FixedShapes
from affect_runtime.weights import Weights

Buffer = TypeVar("Buffer")


def fixed_shapes(weights: Weights, manifest: Manifest) -> FixedShapes:
    front_end, suffix_rows = manifest.front_end, weights.entries["suffix"].shape[0]
    return FixedShapes(
        manifest.architecture,
        front_end.mels,
        front_end.block_frames,
        suffix_rows,
        cache_capacity(weights),
        manifest.answers,
    )


class FixedShapeBackend(Backend, Generic[Buffer]):
    """A CUDA graph has fixed addresses, so a session's cache is copied, on the device, to the one that it reads."""

    def __init__(self, weights: Weights, manifest: Manifest) -> None:
        self.shapes = fixed_shapes(weights, manifest)
        self.initial, self.prompt_rows = initial_cache(weights)
        self.lock = threading.Lock()

    @abstractmethod
    def upload(self, rows: Floats) -> Buffer:
        """A new buffer on the device, freed when it is dropped."""

    @abstractmethod
    def run(self, feed: Feed, cache: Buffer, cached: int, kept: int) -> Floats:
        """One step's logits. Its first `kept` rows of keys and values go into `cache` from row `cached`."""

    def new_cache(self) -> "FixedShapeCache[Buffer]":
        with self.lock:
            return FixedShapeCache(self, self.upload(self.initial))


class FixedShapeCache(Generic[Buffer]):
    def __init__(self, backend: FixedShapeBackend[Buffer], buffer: Buffer) -> None:
        self._backend, self._buffer = backend, buffer
        self.reset()

    def reset(self) -> None:
        self._length = self._backend.prompt_rows

    def step(self, finished: Sequence[Floats], unfinished: Floats | None) -> Floats:
        length = self._length
        for block in finished[:-1]:  # only when steps were skipped
            _, length = self._pass([block], None, length)
        logits, self._length = self._pass(finished[-1:], unfinished, length)
        return logits

    def _pass(self, finished: Sequence[Floats], unfinished: Floats | None, cached: int) -> tuple[Floats, int]:
        backend = self._backend
        feed = backend.shapes.feed(finished if unfinished is None else [*finished, unfinished], cached)
        if feed["positions"].max() >= backend.shapes.capacity:
            raise BackendError("The utterance is longer than the bundle's cap. Reset the cache between utterances.")
        kept = sum(token_count(len(block)) for block in finished)
        with backend.lock:
            return backend.run(feed, self._buffer, cached, kept), cached + kept
