"""How unlike the calibration clips a sound is, and how much more warily it should be judged.

It reads only log-mel frames, so it is the same on every back end.
"""

from typing import NamedTuple

import numpy as np

from affect_runtime.frontend import Floats

_BANDS = 4
_DYNAMIC_RANGE = 6.0


def sound_statistics(mel: Floats) -> Floats:
    """Log-mel frames (frames, mels), two or more, to 12 numbers that recording level does not change.

    The shape of the spectrum is left out. Any other microphone changes it, which would drown the rest.
    """
    mel = np.maximum(mel - mel.max(), -_DYNAMIC_RANGE)
    by_level = mel[np.argsort(mel.mean(1), kind="stable")]
    quiet, loud = by_level[: len(mel) // 2], by_level[len(mel) // 2 :]
    parts = [
        loud.mean(0) - quiet.mean(0),  # noise and echo fill the gaps
        np.abs(np.diff(mel, axis=0)).mean(0),  # texture in time
        np.abs(np.diff(loud, axis=1)).mean(0),  # sharpness of the harmonics
    ]
    return np.concatenate([_in_bands(part) for part in parts])


def _in_bands(values: Floats) -> Floats:
    edges = np.arange(_BANDS + 1) * len(values) // _BANDS
    return np.asarray(np.add.reduceat(values, edges[:-1]) / np.diff(edges), np.float32)


class Caution(NamedTuple):
    """Two factors, each from 1 up."""

    softening: Floats
    """On a belief's temperature."""
    patience: Floats
    """On the worth of waiting for more of the utterance."""


class Familiarity(NamedTuple):
    mean: Floats  # (statistics,)
    whitening: Floats  # (statistics, statistics)
    distances: Floats
    """Rising values of `distance`."""
    softenings: Floats
    patiences: Floats
    """With `softenings`, the `Caution` at each of them."""

    def distance(self, statistics: Floats) -> Floats:
        """The log of the Mahalanobis distance, for each row."""
        return np.asarray(np.log(np.square((statistics - self.mean) @ self.whitening).mean(-1) + 1e-6) / 2)

    def caution(self, statistics: Floats) -> Caution:
        distance, curves = self.distance(statistics), (self.softenings, self.patiences)
        return Caution(*(np.asarray(np.interp(distance, self.distances, curve), np.float32) for curve in curves))
