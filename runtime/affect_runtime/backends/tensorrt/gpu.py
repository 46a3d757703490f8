"""Memory, one stream and CUDA graphs on the current GPU. Every failure is a `BackendError`."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect_runtime.errors import BackendError


class Allocation:
    """Device memory that is freed when this object is dropped."""

    def __init__(self, address: int, size: int, free: Callable[[int], object]) -> None:
        self.address, self.size = address, size
        weakref.finalize(self, free, address)


class Gpu:
    def __init__(self, cudart: Any) -> None:
        """`cudart` is `cuda.bindings.runtime`."""
        self._cudart, self._kind = cudart, cudart.cudaMemcpyKind
        properties = self._call("cudaGetDeviceProperties", 0)
        name = properties.name.partition(b"\0")[0].decode()
        self.name = f"{name} sm{properties.major}{properties.minor}"
        self._stream = self._call("cudaStreamCreateWithFlags", cudart.cudaStreamNonBlocking)
        weakref.finalize(self, cudart.cudaStreamDestroy, self._stream)

    @property
    def stream(self) -> int:
        return int(self._stream)

    def allocate(self, size: int) -> Allocation:
        """Filled with zeros."""
        memory = Allocation(int(self._call("cudaMalloc", size)), size, self._cudart.cudaFree)
        self._call("cudaMemsetAsync", memory.address, 0, size, self._stream)
        return memory

    def write(self, address: int, array: NDArray[Any]) -> None:
        # CUDA stages pageable memory before it returns, so the array need not outlive the call.
        array = np.ascontiguousarray(array)
        self._copy(address, array.ctypes.data, array.nbytes, self._kind.cudaMemcpyHostToDevice)

    def copy(self, target: int, source: int, size: int) -> None:
        self._copy(target, source, size, self._kind.cudaMemcpyDeviceToDevice)

    def read(self, address: int, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """Waits for all the work before it."""
        array = np.empty(shape, np.float32)
        self._copy(array.ctypes.data, address, array.nbytes, self._kind.cudaMemcpyDeviceToHost)
        self._call("cudaStreamSynchronize", self._stream)
        return array

    def capture(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Record what `enqueue` puts on the stream, and return a function that replays it in one launch."""
        enqueue()  # TensorRT finishes setting up a new shape on its first run, which cannot be captured
        self._call("cudaStreamSynchronize", self._stream)
        self._call(
            "cudaStreamBeginCapture", self._stream, self._cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        )
        try:
            enqueue()
        finally:
            graph = self._call("cudaStreamEndCapture", self._stream)
        ready = self._call("cudaGraphInstantiate", graph, 0)
        self._call("cudaGraphDestroy", graph)

        def replay() -> None:
            self._call("cudaGraphLaunch", ready, self._stream)

        weakref.finalize(replay, self._cudart.cudaGraphExecDestroy, ready)
        return replay

    def _copy(self, target: int, source: int, size: int, kind: Any) -> None:
        if size:
            self._call("cudaMemcpyAsync", target, source, size, kind, self._stream)

    def _call(self, function: str, *args: Any) -> Any:
        try:
            status, *results = getattr(self._cudart, function)(*args)
        except RuntimeError as error:  # the bindings could not load CUDA's libraries
            raise BackendError(f"CUDA is not usable: {error}. Check the driver with nvidia-smi.") from error
        if status != self._cudart.cudaError_t.cudaSuccess:
            raise BackendError(
                f"{function} failed with {status.name}. Check the GPU with nvidia-smi, then restart the process."
            )
        return results[0] if results else None
