"""PyTorch with CUDA graphs, for GPUs without TensorRT."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from affect_runtime.backends.fixed import FixedShapeBackend
from affect_runtime.bundle import Manifest
from affect_runtime.errors import BackendError
from affect_runtime.frontend import Floats
from affect_runtime.graph.network import Packing, decode, embed_step
from affect_runtime.graph.packing import Feed
from affect_runtime.graph.torch_ops import TorchOps
from affect_runtime.matrices import float_matrix
from affect_runtime.weights import Weights

Step = Callable[[], tuple[Tensor, Tensor]]


@contextmanager
def _typed_errors() -> Iterator[None]:
    try:
        with torch.no_grad():
            yield
    except RuntimeError as error:
        raise BackendError(f"PyTorch failed on the GPU: {error} Free memory, or restart the process.") from error


class TorchBackend(FixedShapeBackend[Tensor]):
    """Quantised matrices are expanded to fp16. With `device` "cpu" it runs without graphs, for tests."""

    name = "torch"

    def __init__(self, folder: Path, manifest: Manifest, device: str = "cuda") -> None:
        weights = Weights(folder)
        super().__init__(weights, manifest)
        self._device = device
        with _typed_errors():
            self._ops = TorchOps(
                {name: self._load(weights, name) for name in weights if not name.endswith((".scale", ".smooth"))}
            )
            self._past = self.upload(self.initial)
            self._steps = {frames: self._prepare(frames) for frames in self.shapes.sizes}

    def upload(self, rows: Floats) -> Tensor:
        with _typed_errors():
            return torch.from_numpy(rows).to(self._device, copy=True)

    def run(self, feed: Feed, cache: Tensor, cached: int, kept: int) -> Floats:
        inputs, step = self._steps[len(feed["mel"])]
        with _typed_errors():
            for name, value in feed.items():
                inputs[name].copy_(torch.from_numpy(value))
            self._past.copy_(cache)
            logits, fresh = step()
            cache[cached : cached + kept] = fresh[:kept]
            return logits[0].cpu().numpy()

    def _load(self, weights: Weights, name: str) -> Tensor:
        if weights.entries[name].dtype == "float32":
            return torch.from_numpy(weights[name]).to(self._device)
        return torch.from_numpy(float_matrix(weights, name.removesuffix(".weight"))).half().to(self._device)

    def _prepare(self, frames: int) -> tuple[dict[str, Tensor], Step]:
        shapes, ops = self.shapes.tensors(frames), self._ops
        inputs = {
            name: torch.from_numpy(np.zeros(shapes[name][1], shapes[name][0])).to(self._device)
            for name in self.shapes.feed([], self.prompt_rows)
        }

        def step() -> tuple[Tensor, Tensor]:
            packing = Packing(*(inputs[name] for name in Packing._fields))
            x = embed_step(ops, self.shapes.arch, inputs["mel"], packing, inputs["order"])
            return decode(ops, self.shapes.arch, x, inputs["positions"], inputs["mask"], inputs["readout"], self._past)

        return inputs, _captured(step) if self._device == "cuda" else step


def _captured(step: Step) -> Step:
    # Libraries set themselves up on their first call, which must happen outside the capture.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(2):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = step()

    def replay() -> tuple[Tensor, Tensor]:
        graph.replay()
        return outputs

    return replay
