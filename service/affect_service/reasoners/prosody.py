"""Plain measurements of a voice, for rationales."""

from typing import NamedTuple

import numpy as np

from affect_runtime.frontend import HOP, SAMPLE_RATE, Floats

_WINDOW = 800
_LOWEST_HZ, _HIGHEST_HZ = 65, 550
_PERIODIC = 0.6
_FEWEST_VOICED = 10


class Prosody(NamedTuple):
    level_db: float
    """Of the louder half of the utterance, below full scale."""
    pitch_hz: float | None
    """The median. None if too little is voiced."""
    range_semitones: float | None
    """From the 10th to the 90th percentile of pitch."""


def measure(samples: Floats) -> Prosody:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _WINDOW // 2), _WINDOW)[::HOP]
    power = windows.var(1)
    loud = power >= np.median(power)
    level_db = float(10 * np.log10(power[loud].mean() + 1e-12))
    pitches_hz = _pitches_hz(windows[loud & (power > 1e-10)])
    if len(pitches_hz) < _FEWEST_VOICED:
        return Prosody(level_db, None, None)
    low, median, high = np.percentile(pitches_hz, [10, 50, 90])
    return Prosody(level_db, float(median), float(12 * np.log2(high / low)))


def _pitches_hz(windows: Floats) -> Floats:
    """By autocorrelation, for the windows that are periodic."""
    spectra = np.fft.rfft(windows - windows.mean(1, keepdims=True), 2 * _WINDOW)
    lags = np.arange(SAMPLE_RATE // _HIGHEST_HZ - 1, SAMPLE_RATE // _LOWEST_HZ + 2)
    # Longer lags overlap less, and that slope is kept: it prefers a period to its multiples.
    correlation = np.fft.irfft(np.abs(spectra) ** 2)
    scores = correlation[:, lags] / correlation[:, :1]
    inner = scores[:, 1:-1]
    peaks = np.where((inner > scores[:, :-2]) & (inner >= scores[:, 2:]), inner, 0)
    return np.asarray(SAMPLE_RATE / lags[1:-1][peaks.argmax(1)][peaks.max(1) > _PERIODIC], np.float32)
