"""The second opinion: a larger model that hears the whole utterance at once.

It is a frozen encoder from the hub, with a small head on several of its layers.
"""

import json
import threading
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from affect_runtime.errors import DataError
from affect_runtime.files import staged
from affect_runtime.frontend import Floats
from affect_service.pooling import PoolingHead
from affect_service.voice_encoders import WhisperEncoder, load_voice_encoder

FORMAT, WHISPER_FORMAT = 3, 2

_LOADING = threading.Lock()


@dataclass(frozen=True)
class AcousticHead:
    """Stored as one safetensors file."""

    base: str
    layers: int
    labels: tuple[str, ...]
    tensors: dict[str, Floats]
    """A `PoolingHead`'s. In format 1, the weight and bias of a linear layer."""
    provenance: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT

    def save(self, path: Path) -> None:
        fields = asdict(self)
        tensors = fields.pop("tensors")
        with staged(path) as draft:
            save_file(tensors, draft, {"affect": json.dumps(fields)})

    @classmethod
    def load(cls, path: Path) -> "AcousticHead":
        try:
            with safe_open(path, "numpy") as file:
                fields = json.loads(file.metadata()["affect"])
                fields["tensors"] = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError, KeyError, TypeError) as error:
            raise DataError(f"Cannot read {path}: {error}. Pass a file from `affect-export train-acoustic`.") from error
        if fields["format"] > FORMAT:
            raise DataError(f"{path} was written by a newer affect-sdk. Upgrade to use it.")
        return cls(**fields | {"labels": tuple(fields["labels"])})


class AcousticModel:
    def __init__(self, head: AcousticHead) -> None:
        self.head = head
        self._encoder = load_voice_encoder(head.base, head.layers)
        self._tensors = {name: torch.from_numpy(value) for name, value in head.tensors.items()}
        self._pooling = None if head.format == 1 else PoolingHead.of(self._tensors)

    @torch.no_grad()
    def probabilities(self, samples: Floats) -> dict[str, float]:
        if self._pooling:
            logits = self._pooling(self._encoder.tokens(samples))
        else:
            assert isinstance(self._encoder, WhisperEncoder)
            logits = self._tensors["weight"] @ self._encoder.statistics(samples) + self._tensors["bias"]
        return dict(zip(self.head.labels, logits.softmax(0).tolist(), strict=True))


def load_acoustic(head_file: Path) -> AcousticModel:
    """One copy serves reinterpretation and indexing."""
    with _LOADING:
        return _loaded(head_file)


@cache
def _loaded(head_file: Path) -> AcousticModel:
    return AcousticModel(AcousticHead.load(head_file))
