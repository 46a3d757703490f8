"""Builds a bundle's TensorRT engines for this GPU, and keeps them only if they give the right beliefs."""

import sys
from pathlib import Path

import numpy as np

import sdk
from affect_runtime.backends.base import HEAD_OUTPUTS
from affect_runtime.backends.tensorrt.backend import open_libraries
from affect_runtime.backends.tensorrt.engines import Engines
from affect_runtime.bundle import open_bundle
from affect_runtime.errors import BackendError
from affect_runtime.onnx_session import open_session
from affect_runtime.selfcheck import allowed_error, stored_belief_error
from affect_runtime.trajectory import softmax, trajectory_state
from affect_runtime.weights import Weights


def build_engines(folder: Path, force: bool = False) -> tuple[Engines, float]:
    """Builds those that are missing or stale. Returns them, and their largest error."""
    trt, gpu = open_libraries()
    engines = Engines(folder, open_bundle(folder), trt, gpu.name)
    doubtful = list(engines.paths) if force else engines.missing()
    try:
        for part in doubtful:
            print(f"Building the {part} for {engines.target}.", file=sys.stderr)
            engines.build(part)
        model = sdk.load_model(folder, "tensorrt")
        error = max(stored_belief_error(model), _heads_error(model))
        if error > (allowed := allowed_error(model)):
            doubtful = list(engines.paths)
            raise BackendError(
                f"The engines differ from the bundle's stored beliefs by {error:.3f}, over {allowed}, and were "
                "deleted. Try another precision or TensorRT version, or the device 'torch' or 'cuda'."
            )
    except BaseException:
        for part in doubtful:  # an unchecked engine must never be loaded
            engines.paths[part].unlink(missing_ok=True)
        raise
    return engines, error


def _heads_error(model: sdk.Model) -> float:
    """The reliability engine against ONNX Runtime, on the stored beliefs."""
    if model.manifest.calibration is None:
        return 0.0
    path = model.path / model.manifest.calibration.heads_file
    beliefs = softmax(Weights(model.path)["check.logits"][:, : len(model.labels)])
    feed = {"state": trajectory_state(beliefs, 2.0, 0.0, False)[None], "costs": np.array([[0.1, 0.1, 1]], np.float32)}
    pairs = zip(model.backend.open_heads(path)(feed), open_session(path).run(HEAD_OUTPUTS, feed), strict=True)
    return max(float(np.nan_to_num(np.abs(ours - expected), nan=1).max()) for ours, expected in pairs)
