"""Opens ONNX Runtime sessions the same way everywhere."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from affect_runtime.errors import BackendError, BundleError, require

_PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def open_session(path: Path, threads: int = 1, device: str = "cpu", graph: bytes | None = None) -> Any:
    """Open an ONNX file, or a `graph` whose weights are in the folder `path`. `run` is safe across threads."""
    ort, provider = require("onnxruntime", "cpu"), _PROVIDERS[device]
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures arrive as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")  # no busy threads between steps
    if graph:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path))
    if device == "cuda":
        with redirect_stdout(sys.stderr):  # it prints, and standard output may be JSON
            ort.preload_dlls()  # finds CUDA libraries that pip installed
    try:
        session = ort.InferenceSession(graph or str(path), options, providers=[provider], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        if device == "cpu":
            raise BundleError(f"ONNX Runtime cannot load {path}: {error} Copy or export it again.") from error
        raise BackendError(
            f"ONNX Runtime cannot load {path} on the GPU: {error} Check CUDA and free memory."
        ) from error
    if session.get_providers()[0] != provider:  # left alone, it would carry on with the CPU
        raise BackendError("ONNX Runtime could not start CUDA. Install the CUDA and cuDNN versions that it needs.")
    return session
