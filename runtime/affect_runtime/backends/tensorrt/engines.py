"""Which engines a bundle needs, where they are kept, and how they are built."""

import hashlib
import platform
import re
import shlex
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from affect_runtime.backends.fixed import fixed_shapes
from affect_runtime.bundle import ENGINES_FOLDER, Manifest
from affect_runtime.errors import BackendError
from affect_runtime.files import staged
from affect_runtime.graph.gpu_ops import TensorRtOps
from affect_runtime.graph.onnx_graphs import decoder_graph, packed_encoder_graph
from affect_runtime.weights import DATA_FILE, Weights

_TIMING_CACHE = "timing.cache"


@cache
def logger(trt: Any) -> Any:
    """TensorRT wants one logger for the life of the process."""
    return trt.Logger(trt.Logger.WARNING)


@dataclass(frozen=True)
class _Source:
    graph: bytes
    write_data: Callable[[Path], None] = lambda _folder: None


class Engines:
    """An engine's path holds all that it depends on, so a stale one is never found."""

    def __init__(self, folder: Path, manifest: Manifest, trt: Any, gpu_name: str) -> None:
        self._bundle, self._trt = folder, trt
        self.target = f"{gpu_name}, TensorRT {trt.__version__}, {platform.system()} {platform.machine()}"
        self.folder = folder / ENGINES_FOLDER / re.sub(r"[^a-z0-9.]+", "-", self.target.lower())
        weights, arch = Weights(folder), manifest.architecture
        self._shapes = fixed_shapes(weights, manifest)
        encoder, decoder = TensorRtOps(weights), TensorRtOps(weights)
        self._sources = {
            "encoder": _Source(
                packed_encoder_graph(encoder, arch, manifest.front_end.mels).SerializeToString(), encoder.write_data
            ),
            "decoder": _Source(decoder_graph(decoder, arch, manifest.answers).SerializeToString(), decoder.write_data),
        }
        if manifest.calibration:
            self._sources["reliability"] = _Source((folder / manifest.calibration.heads_file).read_bytes())
        context = f"{manifest.checksums[DATA_FILE]} {self._shapes} {self._shapes.sizes}".encode()
        self.paths = {
            part: self.folder / f"{part}-{hashlib.sha256(source.graph + context).hexdigest()[:16]}.engine"
            for part, source in self._sources.items()
        }

    @property
    def rebuild(self) -> str:
        return f"On this machine, run: affect-export engine {shlex.quote(str(self._bundle))}"

    def missing(self) -> list[str]:
        return [part for part, path in self.paths.items() if not path.exists()]

    def build(self, part: str) -> None:
        """Replaces this target's older engine for the part. Other targets' engines stay."""
        trt, source = self._trt, self._sources[part]
        builder = trt.Builder(logger(trt))
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser, config = trt.OnnxParser(network, logger(trt)), builder.create_builder_config()
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:  # /tmp is small on Jetson
            graph = Path(scratch, "graph.onnx")
            graph.write_bytes(source.graph)
            source.write_data(graph.parent)
            if not parser.parse_from_file(str(graph)):
                errors = "; ".join(str(parser.get_error(index)) for index in range(parser.num_errors))
                raise BackendError(f"TensorRT {trt.__version__} cannot parse the {part}: {errors}. Use 10.3 to 11.")
        if part != "reliability":
            config.add_optimization_profile(self._profile(builder, network))
        timings = self.folder / _TIMING_CACHE
        timing_cache = config.create_timing_cache(timings.read_bytes() if timings.exists() else b"")
        config.set_timing_cache(timing_cache, False)
        engine = builder.build_serialized_network(network, config)
        if engine is None:
            raise BackendError(
                f"TensorRT could not build the {part}; its log is above. If memory ran out, export at int4."
            )
        for path, content in ((self.paths[part], engine), (timings, config.get_timing_cache().serialize())):
            with staged(path) as draft:
                draft.write_bytes(memoryview(content))
        for old in set(self.folder.glob(f"{part}-*.engine")) - {self.paths[part]}:
            old.unlink()

    def _profile(self, builder: Any, network: Any) -> Any:
        profile, sizes = builder.create_optimization_profile(), self._shapes.sizes
        bounds = [self._shapes.tensors(frames) for frames in (sizes[0], sizes[len(sizes) // 2], sizes[-1])]
        for tensor in map(network.get_input, range(network.num_inputs)):
            if -1 in tuple(tensor.shape):
                profile.set_shape(tensor.name, *(shapes[tensor.name][1] for shapes in bounds))
        return profile
