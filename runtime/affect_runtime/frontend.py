"""Whisper's log-mel features in causal form. Training and the runtime both call this module."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

SAMPLE_RATE = 16_000
WINDOW = 400
HOP = 160
FRAMES_PER_S = SAMPLE_RATE // HOP

_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


@cache
def mel_filters(mels: int) -> Floats:
    """Slaney's triangular filters from 0 to 8 kHz, (201, mels)."""
    log_step = np.log(6.4) / 27  # the scale is linear up to 1 kHz, which is mel 15
    scale = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, mels + 2)
    edges_hz = np.where(scale < 15, scale * 200 / 3, 1000 * np.exp((scale - 15) * log_step))
    bins_hz = np.fft.rfftfreq(WINDOW, 1 / SAMPLE_RATE)
    triangles = [np.interp(bins_hz, edges_hz[i : i + 3], [0, 1, 0]) for i in range(mels)]
    filters: Floats = (np.stack(triangles, 1) * 2 / (edges_hz[2:] - edges_hz[:-2])).astype(np.float32)
    return filters


def window_power(samples: Floats) -> Floats:
    """The power spectrum of each whole window in contiguous `samples`, (frames, 201)."""
    shape = ((len(samples) - WINDOW) // HOP + 1, WINDOW)
    windows = np.ndarray(shape, np.float32, samples, strides=(HOP * 4, 4))
    spectrum = np.fft.rfft(windows * _HANN)
    return np.asarray(spectrum.real**2 + spectrum.imag**2, np.float32)


def clip_power(samples: Floats) -> Floats:
    """`window_power` of a whole clip, with frame i centred on sample i * HOP, as a stream has it."""
    return window_power(np.pad(samples.astype(np.float32), (WINDOW // 2, WINDOW // 2 - 1)))


def log_mel(power: Floats, mels: int) -> Floats:
    """(frames, 201) to (frames, mels)."""
    return np.asarray(np.log10(np.maximum(power @ mel_filters(mels), 1e-14)), np.float32)


@dataclass(frozen=True)
class FrontEnd:
    """How a model wants its log-mel frames. Levels are log10 of power."""

    mels: int
    block_frames: int = 200
    dynamic_range: float = 8.0
    peak_level: float | None = None
    """If set, the loudest bin so far is moved to this level, so that recording gain has no effect."""

    def block(self, prefix: Floats, index: int) -> Floats:
        """Encoder input for one block of an utterance's log-mel `prefix`, (at most block_frames, mels).

        The floor follows the maximum up to this block's end, so later blocks cannot change it.
        """
        heard = prefix[: (index + 1) * self.block_frames]
        peak = float(heard.max())
        block = np.maximum(heard[index * self.block_frames :], max(peak - self.dynamic_range, self._lowest))
        shift = 0.0 if self.peak_level is None else self.peak_level - peak
        return np.asarray((block + (shift + 4)) / 4, np.float32)

    def features(self, prefix: Floats) -> Floats:
        """Every block of a log-mel prefix, (frames, mels)."""
        blocks = -(-len(prefix) // self.block_frames)
        return np.concatenate([self.block(prefix, index) for index in range(blocks)])

    @property
    def _lowest(self) -> float:
        # Whisper clamps power at 1e-10. An absolute clamp would undo gain independence.
        return -10.0 if self.peak_level is None else -np.inf
