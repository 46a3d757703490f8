"""Opens ONNX Runtime sessions the same way everywhere."""

from pathlib import Path
from typing import Any

from affect_runtime.errors import BundleError, require


def open_session(path: Path, threads: int = 1) -> Any:
    """A CPU session. Its `run` is safe to call from several threads."""
    ort = require("onnxruntime", "cpu")
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures arrive as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")  # no busy threads between steps
    try:
        return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise BundleError(f"ONNX Runtime cannot load {path}: {error} Copy or export it again.") from error
