"""Stand-ins for `cuda.bindings.runtime` and `tensorrt`: host memory, and engines that ONNX Runtime executes.

They hold our code to the rules that a GPU would: copies stay inside allocations and go the stated way,
shapes stay inside the profile, and a CUDA graph replays the addresses and shapes that it captured.
"""

import ctypes
import enum
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx
import onnxruntime

from affect_runtime import backends

Status = enum.IntEnum("Status", ["cudaSuccess", "cudaErrorLaunchFailure"], start=0)
Kind = enum.Enum("Kind", ["cudaMemcpyHostToDevice", "cudaMemcpyDeviceToHost", "cudaMemcpyDeviceToDevice"])
OK = Status.cudaSuccess


class Cudart:
    cudaError_t, cudaMemcpyKind, cudaStreamNonBlocking = Status, Kind, 1
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal=1)

    def __init__(self):
        self.memory, self.recording, self.failing = {}, None, False
        self.gpu_name, self.host_bytes = b"Test GPU\0\0", 0

    def holds(self, address, size):
        return any(
            start <= address and address + size <= start + len(data) for start, data in list(self.memory.items())
        )

    def submit(self, work):
        work() if self.recording is None else self.recording.append(work)

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(name=self.gpu_name, major=8, minor=7)

    def cudaStreamCreateWithFlags(self, flags):
        return OK, 7

    def cudaStreamDestroy(self, stream):
        return (OK,)

    def cudaStreamSynchronize(self, stream):
        assert self.recording is None
        return (Status.cudaErrorLaunchFailure if self.failing else OK,)

    def cudaMalloc(self, size):
        data = np.full(size, 0xFF, np.uint8)  # NaN, until it is written
        self.memory[data.ctypes.data] = data
        return OK, data.ctypes.data

    def cudaFree(self, devPtr):
        del self.memory[devPtr]
        return (OK,)

    def cudaMemsetAsync(self, devPtr, value, count, stream):
        assert self.holds(devPtr, count)
        ctypes.memset(devPtr, value, count)
        return (OK,)

    def cudaMemcpyAsync(self, dst, src, count, kind, stream):
        assert self.holds(dst, count) == kind.name.endswith("ToDevice")
        assert self.holds(src, count) == ("DeviceTo" in kind.name)
        self.host_bytes += count * (kind is Kind.cudaMemcpyDeviceToHost)
        ctypes.memmove(dst, src, count)
        return (OK,)

    def cudaStreamBeginCapture(self, stream, mode):
        self.recording = []
        return (OK,)

    def cudaStreamEndCapture(self, stream):
        graph, self.recording = self.recording, None
        return OK, graph

    def cudaGraphInstantiate(self, graph, flags):
        return OK, tuple(graph)

    def cudaGraphDestroy(self, graph):
        return (OK,)

    def cudaGraphExecDestroy(self, graphExec):
        return (OK,)

    def cudaGraphLaunch(self, graphExec, stream):
        for work in graphExec:
            work()
        return (OK,)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._shapes, self._addresses, self._warm = engine, {}, {}, False

    def set_input_shape(self, name, shape):
        self._shapes[name], self._warm = shape, False
        low, _, high = self._engine._profile.get(name, [self._engine.get_tensor_shape(name)] * 3)
        return all(a <= b <= c for a, b, c in zip(low, shape, high, strict=True))

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        cudart, session = self._engine._cudart, self._engine._session
        assert stream_handle != 0
        assert self._warm or cudart.recording is None, "enqueue once before capture"
        self._warm, shapes, addresses = True, dict(self._shapes), dict(self._addresses)

        def view(name, dtype, shape):
            size = 4 * int(np.prod(shape))
            assert cudart.holds(addresses[name], size)
            return np.frombuffer((ctypes.c_char * size).from_address(addresses[name]), dtype).reshape(shape)

        def work():
            types = {"tensor(float)": np.float32, "tensor(int32)": np.int32}
            feed = {node.name: view(node.name, types[node.type], shapes[node.name]) for node in session.get_inputs()}
            for node, result in zip(session.get_outputs(), session.run(None, feed), strict=True):
                view(node.name, np.float32, result.shape)[:] = result * self._engine._distortion

        cudart.submit(work)
        return True


class ICudaEngine:
    def __init__(self, cudart, graph, profile, distortion):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._cudart, self._profile, self._distortion = cudart, profile, distortion
        self._session = onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        self._tensors = {node.name: node for node in (*self._session.get_inputs(), *self._session.get_outputs())}
        self.num_io_tensors = len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return [size if isinstance(size, int) else -1 for size in self._tensors[name].shape]

    def get_tensor_mode(self, name):
        return "input" if name in {node.name for node in self._session.get_inputs()} else "output"

    def create_execution_context(self):
        return IExecutionContext(self)


class IOptimizationProfile(dict):
    def set_shape(self, input, min, opt, max):
        self[input] = (min, opt, max)


class INetworkDefinition:
    num_inputs = property(lambda self: len(self._graph.graph.input))

    def get_input(self, index):
        tensor = self._graph.graph.input[index]
        return SimpleNamespace(name=tensor.name, shape=[d.dim_value or -1 for d in tensor.type.tensor_type.shape.dim])


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse_from_file(self, model):
        self._network._graph = onnx.load(model)
        return True


class IBuilderConfig:
    _profile = IOptimizationProfile()

    def add_optimization_profile(self, profile):
        self._profile = profile

    def create_timing_cache(self, serialized_timing_cache):
        return SimpleNamespace(serialize=lambda: serialized_timing_cache + b"+")

    def set_timing_cache(self, cache, ignore_mismatch):
        self._cache = cache

    def get_timing_cache(self):
        return self._cache


def install(monkeypatch):
    """Make this machine look as if it had a GPU and TensorRT. Returns the two modules."""
    cudart, trt, built = Cudart(), ModuleType("tensorrt"), {}

    class Builder:
        def __init__(self, logger):
            self.create_builder_config, self.create_optimization_profile = IBuilderConfig, IOptimizationProfile

        def create_network(self, flags):
            assert flags == 1 << trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
            return INetworkDefinition()

        def build_serialized_network(self, network, config):
            key = f"engine {len(built)}".encode()
            built[key] = (network._graph, config._profile, trt.distortion)
            return key

    class Runtime:
        def __init__(self, logger):
            pass

        def deserialize_cuda_engine(self, serialized_engine):
            return ICudaEngine(cudart, *built[serialized_engine]) if serialized_engine in built else None

    vars(trt).update(
        __version__="10.3.0",
        __spec__=ModuleSpec("tensorrt", None),
        Builder=Builder,
        Runtime=Runtime,
        OnnxParser=OnnxParser,
        Logger=type("Logger", (int,), {"WARNING": 2}),
        NetworkDefinitionCreationFlag=SimpleNamespace(STRONGLY_TYPED=1),
        TensorIOMode=SimpleNamespace(INPUT="input"),
        distortion=1,
        built=built,
    )
    cuda = ModuleType("cuda")
    cuda.__spec__ = ModuleSpec("cuda", None)
    for name, module in {"tensorrt": trt, "cuda.bindings.runtime": cudart}.items():
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setitem(sys.modules, "cuda", sys.modules.get("cuda", cuda))
    monkeypatch.setattr(backends, "has_gpu", lambda: True)
    return trt, cudart
