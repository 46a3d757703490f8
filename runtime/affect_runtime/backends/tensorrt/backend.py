"""Runs a bundle's engines. Each fixed size has its own contexts and CUDA graph, over one copy of the weights."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from affect_runtime.backends.base import HEAD_OUTPUTS, Heads
from affect_runtime.backends.fixed import FixedShapeBackend
from affect_runtime.backends.tensorrt.engines import Engines, logger
from affect_runtime.backends.tensorrt.gpu import Allocation, Gpu
from affect_runtime.bundle import Manifest
from affect_runtime.errors import BackendError, require
from affect_runtime.frontend import Floats
from affect_runtime.graph.packing import Feed
from affect_runtime.weights import Weights

Shapes = Mapping[str, tuple[int, ...]]

_ITEM_BYTES = 4  # every input and output is float32 or int32


def open_libraries() -> tuple[Any, Gpu]:
    """The `tensorrt` module, and the GPU."""
    return require("tensorrt", "tensorrt"), Gpu(require("cuda.bindings.runtime", "tensorrt"))


class TensorRtBackend(FixedShapeBackend[Allocation]):
    name = "tensorrt"

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        super().__init__(Weights(folder), manifest)
        self._trt, self._gpu = open_libraries()
        self._files = Engines(folder, manifest, self._trt, self._gpu.name)
        if missing := self._files.missing():
            raise BackendError(
                f"There is no current {' or '.join(missing)} engine for {self._files.target}. {self._files.rebuild}"
            )
        self._runtime = self._trt.Runtime(logger(self._trt))
        self._captured: list[Any] = []  # a CUDA graph uses the memory of its contexts and engines
        engines = [self._load("encoder"), self._load("decoder")]
        shapes = {
            frames: {name: shape for name, (_, shape) in self.shapes.tensors(frames).items()}
            for frames in self.shapes.sizes
        }
        # The encoder's output and the decoder's input have one name, and so one buffer.
        self._memory = self._allocate(shapes[max(shapes)])
        self._steps = {frames: self._capture(engines, shapes[frames], self._memory) for frames in shapes}

    def upload(self, rows: Floats) -> Allocation:
        memory = self._gpu.allocate(rows.nbytes)
        self._gpu.write(memory.address, rows)
        return memory

    def run(self, feed: Feed, cache: Allocation, cached: int, kept: int) -> Floats:
        gpu, memory, row_bytes = self._gpu, self._memory, self.initial[0].nbytes
        for name, value in feed.items():
            gpu.write(memory[name].address, value)
        gpu.copy(memory["past"].address, cache.address, cache.size)
        self._steps[len(feed["mel"])]()
        gpu.copy(cache.address + cached * row_bytes, memory["fresh"].address, kept * row_bytes)
        return gpu.read(memory["logits"].address, (self.shapes.answers,))

    def open_heads(self, path: Path) -> Heads:
        engine = self._load("reliability")
        shapes = {name: tuple(engine.get_tensor_shape(name)) for name in _tensor_names(engine)}
        memory = self._allocate(shapes)
        replay = self._capture([engine], shapes, memory)

        def heads(feed: dict[str, Floats]) -> list[Floats]:
            with self.lock:
                for name, value in feed.items():
                    self._gpu.write(memory[name].address, value)
                replay()
                return [self._gpu.read(memory[name].address, shapes[name]) for name in HEAD_OUTPUTS]

        return heads

    def _load(self, part: str) -> Any:
        path = self._files.paths[part]
        engine = self._runtime.deserialize_cuda_engine(path.read_bytes())
        if engine is None:
            raise BackendError(f"TensorRT cannot load {path}. {self._files.rebuild} --force")
        return engine

    def _allocate(self, shapes: Shapes) -> dict[str, Allocation]:
        return {name: self._gpu.allocate(_ITEM_BYTES * math.prod(shape)) for name, shape in shapes.items()}

    def _capture(self, engines: Sequence[Any], shapes: Shapes, memory: Mapping[str, Allocation]) -> Callable[[], None]:
        contexts = [engine.create_execution_context() for engine in engines]
        self._captured += [*engines, *contexts]
        for engine, context in zip(engines, contexts, strict=True):
            self._check(context is not None, "create an execution context")
            for name in _tensor_names(engine):
                if engine.get_tensor_mode(name) == self._trt.TensorIOMode.INPUT:
                    self._check(context.set_input_shape(name, shapes[name]), f"set the shape of {name}")
                self._check(context.set_tensor_address(name, memory[name].address), f"bind {name}")

        def enqueue() -> None:
            for context in contexts:
                self._check(context.execute_async_v3(self._gpu.stream), "run an engine")

        return self._gpu.capture(enqueue)

    @staticmethod
    def _check(succeeded: bool, action: str) -> None:
        if not succeeded:
            raise BackendError(f"TensorRT could not {action}; its log is above. Check that the GPU has free memory.")


def _tensor_names(engine: Any) -> list[str]:
    return [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
