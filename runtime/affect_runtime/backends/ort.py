"""ONNX Runtime, on the CPU or on CUDA. Shapes are exact, so nothing is spent on padding."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affect_runtime.backends.base import Backend, initial_cache
from affect_runtime.bundle import DECODER_FILE, ENCODER_FILE, Manifest
from affect_runtime.errors import BackendError, require
from affect_runtime.frontend import Floats
from affect_runtime.graph.network import causal_mask
from affect_runtime.onnx_session import open_session
from affect_runtime.weights import Weights


class OrtBackend(Backend):
    def __init__(self, weights: Weights, encoder: Any, decoder: Any, device: str) -> None:
        self.name = device
        self.encoder, self.decoder = encoder, decoder
        self.suffix: Floats = weights["suffix"]
        self.initial, self.prompt_rows = initial_cache(weights)

    def new_cache(self) -> "OrtCache":
        return OrtCache(self)


def open_cpu(folder: Path, manifest: Manifest, threads: int) -> Backend:
    encoder, decoder = (open_session(folder / name, threads) for name in (ENCODER_FILE, DECODER_FILE))
    return OrtBackend(Weights(folder), encoder, decoder, "cpu")


def open_cuda(folder: Path, manifest: Manifest, threads: int, device: str = "cuda") -> Backend:
    """With `device` "cpu", the same graphs run on the CPU provider, which is how they are tested with no GPU."""
    require("onnx", "gpu")
    from affect_runtime.graph.gpu_ops import CudaOps
    from affect_runtime.graph.onnx_graphs import decoder_graph, encoder_graph

    weights, arch = Weights(folder), manifest.architecture
    graphs = (
        encoder_graph(CudaOps(weights), arch, manifest.front_end.mels),
        decoder_graph(CudaOps(weights), arch, manifest.answers),
    )
    encoder, decoder = (open_session(folder, threads, device, graph.SerializeToString()) for graph in graphs)
    return OrtBackend(weights, encoder, decoder, device)


class OrtCache:
    """One buffer on the device, position first. A step reads the rows in use, and writes just after them."""

    def __init__(self, backend: OrtBackend) -> None:
        self._backend = backend
        self._buffer = require("onnxruntime", "cpu").OrtValue.ortvalue_from_numpy(backend.initial.copy(), backend.name)
        self.reset()

    def reset(self) -> None:
        self._length = self._backend.prompt_rows

    def step(self, finished: Sequence[Floats], unfinished: Floats | None) -> Floats:
        backend, blocks = self._backend, finished if unfinished is None else [*finished, unfinished]
        try:
            tokens = [backend.encoder.run(None, {"mel": block})[0] for block in blocks]
            logits = self._decode(np.concatenate([*tokens, backend.suffix]))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise BackendError(f"ONNX Runtime failed on {backend.name}: {error} Load the model again.") from error
        self._length += sum(map(len, tokens[: len(finished)]))
        return logits

    def _decode(self, embeddings: Floats) -> Floats:
        backend, cached, rows = self._backend, self._length, len(embeddings)
        if cached + rows > len(backend.initial):
            raise IndexError("the utterance is longer than the bundle's cap.")
        feed = {
            "embeddings": embeddings,
            "positions": np.arange(cached, cached + rows, dtype=np.int32),
            "mask": causal_mask(cached, rows),
            "readout": np.array([rows - 1], np.int32),
        }
        binding, start, row = backend.decoder.io_binding(), self._buffer.data_ptr(), backend.initial[0]
        for name, value in feed.items():
            binding.bind_cpu_input(name, value)
        binding.bind_input("past", backend.name, 0, np.float32, (cached, *row.shape), start)
        binding.bind_output("logits")
        binding.bind_output("fresh", backend.name, 0, np.float32, (rows, *row.shape), start + cached * row.nbytes)
        backend.decoder.run_with_iobinding(binding)
        return np.array(binding.get_outputs()[0].numpy()[0])
