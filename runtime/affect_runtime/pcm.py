"""Checks the samples that callers push and turns them into mono float."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect_runtime.errors import AudioError, UsageError
from affect_runtime.frontend import Floats

Pcm = bytes | bytearray | memoryview | NDArray[Any]

# Decoders and filters overshoot 1.0 a little. Nothing but a wrong scale reaches +24 dBFS.
_FLOAT_LIMIT = 16.0


@dataclass(frozen=True)
class Gap:
    """Time that passed in a source with no audio. `lost` means that the audio was dropped."""

    duration_s: float
    lost: bool = False


def whole_number(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not low <= int(value) <= high:
        raise UsageError(f"{name} must be an integer from {low} to {high}, not {value!r}.")
    return int(value)


def downmix(samples: NDArray[Any]) -> Floats:
    """(samples, channels) to a new (samples,) array."""
    # Column by column, as a reduction's rounding could depend on the chunk's length and layout.
    mono = samples[:, 0].astype(np.float32)
    channels = samples.shape[1]
    if channels > 1:
        for channel in range(1, channels):
            mono += samples[:, channel].astype(np.float32)
        mono /= channels
    return mono


class PcmReader:
    """Reads chunks in one format. Bytes may end anywhere: part of a sample waits for the next chunk."""

    def __init__(self, sample_rate: int, channels: int) -> None:
        self.sample_rate = whole_number("sample_rate", sample_rate, 8_000, 384_000)
        self.channels = whole_number("channels", channels, 1, 64)
        self._carry = b""

    def restart(self) -> None:
        """Drop any part of a sample: the next bytes begin another stream."""
        self._carry = b""

    def read(self, pcm: Pcm) -> Floats:
        """A new mono array. A chunk that raises leaves the reader as it was."""
        if isinstance(pcm, memoryview) and pcm.itemsize > 1:
            pcm = np.asarray(pcm)
        if isinstance(pcm, bytes | bytearray | memoryview):
            data = self._carry + bytes(pcm)
            whole = len(data) - len(data) % (2 * self.channels)
            self._carry = data[whole:]
            pcm = np.frombuffer(data, "<i2", whole // 2)
        elif not isinstance(pcm, np.ndarray):
            raise AudioError(
                f"Audio must be int16 bytes or a numpy array, not {type(pcm).__name__}. "
                "For a file, call session.run(path)."
            )
        samples = self._by_channel(pcm)
        if samples.dtype.kind == "i" and samples.itemsize == 2:
            mono = downmix(samples)
            mono *= 1 / 32768
            return mono
        _check_float(samples)
        return downmix(samples)

    def _by_channel(self, samples: NDArray[Any]) -> NDArray[Any]:
        if samples.ndim == 2 and samples.shape[1] == self.channels:
            return samples
        if samples.ndim == 1 and len(samples) % self.channels == 0:
            return samples.reshape(-1, self.channels)
        channels_first = samples.ndim == 2 and samples.shape[0] == self.channels
        fix = "It looks channels-first: pass audio.T" if channels_first else "Set channels= on the session"
        raise AudioError(f"Audio of shape {samples.shape} is not (samples, {self.channels}). {fix}.")


def _check_float(samples: NDArray[Any]) -> None:
    if samples.dtype.kind != "f":
        raise AudioError(f"Audio of type {samples.dtype} has no known scale. Pass int16, or float from -1 to 1.")
    peak = float(np.abs(samples).max(initial=0))
    if not np.isfinite(peak):
        raise AudioError("The audio holds NaN or infinite samples. Fix its source, or use numpy.nan_to_num.")
    if peak > _FLOAT_LIMIT:
        raise AudioError(
            f"Float audio must lie between -1 and 1, but this reaches {peak:.0f}. "
            "If it is at int16 scale, divide it by 32768."
        )
