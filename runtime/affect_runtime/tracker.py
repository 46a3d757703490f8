"""Beliefs over the growing prefix of one utterance at a time (TRACE's Eq. 4)."""

from typing import NamedTuple

import numpy as np

from affect_runtime.backends.base import Backend
from affect_runtime.bundle import Manifest
from affect_runtime.errors import BackendError
from affect_runtime.familiarity import Familiarity, sound_statistics
from affect_runtime.frontend import FRAMES_PER_S, Floats, log_mel
from affect_runtime.graph.network import token_count
from affect_runtime.trajectory import softmax

_VETO = 0.9


class Reading(NamedTuple):
    probabilities: Floats  # (labels,)
    vetoed: bool
    """The model is sure that this is not speech."""
    patience: float = 1.0
    """The factor on the worth of waiting, for a sound as unfamiliar as this."""


def read_logits(logits: Floats, manifest: Manifest, softening: float = 1.0) -> Reading:
    temperature = manifest.calibration.temperature if manifest.calibration else 1.0
    probabilities = softmax(logits[: len(manifest.labels)] / (temperature * softening))
    return Reading(probabilities, manifest.veto and bool(softmax(logits)[-1] > _VETO))


class Tracker:
    def __init__(self, manifest: Manifest, backend: Backend, familiarity: Familiarity | None = None) -> None:
        self._manifest, self._familiarity = manifest, familiarity
        self._cache = backend.new_cache()
        self._mel = np.zeros((round(manifest.schedule.cap_s * FRAMES_PER_S), manifest.front_end.mels), np.float32)
        self._frames = self._blocks = 0

    def reset(self) -> None:
        self._frames = self._blocks = 0
        self._cache.reset()

    def append(self, power: Floats) -> None:
        """Add spectra (frames, 201). No model runs until `read`."""
        self._mel[self._frames : self._frames + len(power)] = log_mel(power, self._manifest.front_end.mels)
        self._frames += len(power)

    def read(self, frames: int) -> Reading:
        """The belief after the first `frames`, which never shrinks within an utterance."""
        front_end, prefix = self._manifest.front_end, self._mel[:frames]
        whole, extra = divmod(frames, front_end.block_frames)
        finished = [front_end.block(prefix, index) for index in range(self._blocks, whole)]
        logits = self._cache.step(finished, front_end.block(prefix, whole) if token_count(extra) else None)
        self._blocks = whole
        if not np.isfinite(logits).all():
            raise BackendError("The model gave NaN or infinite scores. Check it with `affect-export verify`.")
        calibration = self._manifest.calibration
        if calibration is None or self._familiarity is None:
            return read_logits(logits, self._manifest)
        for_length: float = (len(prefix) / FRAMES_PER_S) ** calibration.length_exponent
        softening, patience = map(float, self._familiarity.caution(sound_statistics(prefix)))
        return read_logits(logits, self._manifest, for_length * softening)._replace(patience=patience)
