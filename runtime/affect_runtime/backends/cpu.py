"""ONNX Runtime on the CPU. Shapes are exact, so nothing is spent on padding."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from affect_runtime.bundle import DECODER_FILE, ENCODER_FILE, Manifest
from affect_runtime.frontend import FRAMES_PER_S, Floats
from affect_runtime.graph.network import causal_mask, token_count
from affect_runtime.onnx_session import open_session
from affect_runtime.weights import Weights


class CpuBackend:
    name = "cpu"

    def __init__(self, folder: Path, manifest: Manifest, threads: int) -> None:
        weights = Weights(folder)
        self.encoder = open_session(folder / ENCODER_FILE, threads)
        self.decoder = open_session(folder / DECODER_FILE, threads)
        self.prompt: Floats = weights["prompt"]
        self.suffix: Floats = weights["suffix"]
        self.capacity = len(self.prompt) + token_count(round(manifest.schedule.cap_s * FRAMES_PER_S))

    def new_cache(self) -> "CpuCache":
        return CpuCache(self)


class CpuCache:
    def __init__(self, backend: CpuBackend) -> None:
        self._backend = backend
        # Position first, so that the part in use is a contiguous view that needs no copy.
        self._buffer = np.zeros((backend.capacity, *backend.prompt.shape[1:]), np.float32)
        self._buffer[: len(backend.prompt)] = backend.prompt
        self.reset()

    def reset(self) -> None:
        self._length = len(self._backend.prompt)

    def step(self, finished: Sequence[Floats], unfinished: Floats | None) -> Floats:
        backend, cached = self._backend, self._length
        blocks = finished if unfinished is None else [*finished, unfinished]
        tokens = [backend.encoder.run(None, {"mel": block})[0] for block in blocks]
        embeddings = np.concatenate([*tokens, backend.suffix])
        rows = len(embeddings)
        feed = {
            "embeddings": embeddings,
            "positions": np.arange(cached, cached + rows, dtype=np.int32),
            "mask": causal_mask(cached, rows),
            "readout": np.array([rows - 1], np.int32),
            "past": self._buffer[:cached],
        }
        logits, fresh = backend.decoder.run(None, feed)
        kept = sum(map(len, tokens[: len(finished)]))
        self._buffer[cached : cached + kept] = fresh[:kept]
        self._length += kept
        return np.asarray(logits[0])
