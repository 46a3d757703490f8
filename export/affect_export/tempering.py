"""Fits the temperature of a belief: a constant, a power of the time heard, and a factor for unfamiliar sound."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special
from sklearn.covariance import ledoit_wolf

from affect_export import augment
from affect_export.traces import Trace, folds_of
from affect_runtime.familiarity import Familiarity
from affect_runtime.frontend import Floats
from affect_runtime.trajectory import softmax

_FAMILIAR = 0.9
# Degraded copies keep their words and length, so they cannot show this. docs/calibration.md says what it was chosen on.
_MOST_PATIENCE = 2.0


class Tempering(NamedTuple):
    temperature: float
    length_exponent: float
    familiarity: Familiarity

    def apply(self, trace: Trace, familiarity: Familiarity | None = None) -> Trace:
        """From beliefs at temperature 1 to those that a session would have."""
        softening, patience = (familiarity or self.familiarity).caution(trace.heard.statistics)
        temperatures = self.temperature * np.power(trace.heard.heard_s, self.length_exponent) * softening
        beliefs = softmax(_log(trace.moments[-1].beliefs) / temperatures[:, None])
        moments = (
            moment._replace(beliefs=beliefs[:steps], patience=float(patience[steps - 1]))
            for moment in trace.moments
            for steps in [len(moment.beliefs)]
        )
        return replace(trace, moments=tuple(moments))


class _Beliefs(NamedTuple):
    """Every belief at which a decision could be made."""

    logs: Floats  # (beliefs, labels)
    answers: NDArray[np.intp]
    heard_s: Floats
    statistics: Floats
    fold: NDArray[np.intp]

    @classmethod
    def of(cls, traces: Sequence[Trace], folds: Sequence[int]) -> "_Beliefs":
        rows = [
            (_log(trace.moments[-1].beliefs[step]), trace.answer, heard.heard_s[step], heard.statistics[step], fold)
            for trace, fold in zip(traces, folds, strict=True)
            for heard in [trace.heard]
            for step in sorted({len(moment.beliefs) - 1 for moment in trace.moments if moment.is_speech})
        ]
        return cls(*map(np.array, zip(*rows, strict=True)))

    def log_loss(self, temperatures: NDArray[Any]) -> float:
        logs = special.log_softmax(self.logs / temperatures[:, None], 1)
        return -float(logs[np.arange(len(logs)), self.answers].mean())


def unfamiliar(samples: Floats, rng: np.random.Generator) -> Floats:
    """Another voice, room and microphone, each further from the original than training's augmentation goes."""
    samples = augment.change_speed(samples, rng, 0.25)
    if rng.random() < 0.3:
        samples = augment.reverberate(samples, rng)
    if rng.random() < 0.3:
        level = augment.rms(samples) * augment.decibels(-rng.uniform(0, 20))
        samples = samples + level * augment.coloured_noise(len(samples), rng)
    return augment.equalise(samples, rng, 15)


def fit_tempering(traces: Sequence[Trace], degraded: Sequence[Trace]) -> tuple[Tempering, list[Trace]]:
    """Both are at temperature 1, and `degraded` are of `unfamiliar` copies.

    Also returns `traces` tempered, each as if its speaker's sound were new.
    """
    folds = folds_of(traces)
    clean = _Beliefs.of(traces, folds)
    temperature, exponent = _minimise(
        lambda scale, power: clean.log_loss(scale * clean.heard_s**power), (1, 0.25, 10), (0, -0.5, 0.5)
    )
    without = {fold: _reference(clean.statistics[clean.fold != fold]) for fold in set(folds)}
    unseen = np.concatenate([other.distance(clean.statistics[clean.fold == fold]) for fold, other in without.items()])
    familiarity = _reference(clean.statistics)
    curve: dict[str, Any] = {}
    if degraded:
        copies = _Beliefs.of(degraded, folds_of(degraded))
        distances, plain = familiarity.distance(copies.statistics), temperature * copies.heard_s**exponent
        near = np.quantile(unseen, _FAMILIAR)
        # The full effect comes soon: another corpus has new words and manners too, which this distance misses.
        ends = np.array([near, max(np.median(distances), near + 0.1)], np.float32)
        (most,) = _minimise(lambda most: copies.log_loss(plain * np.interp(distances, ends, [1, most])), (1.2, 1, 5))
        softenings, patiences = np.array([[1, most], [1, _MOST_PATIENCE]], np.float32)
        curve = {"distances": ends, "softenings": softenings, "patiences": patiences}
    tempering = Tempering(temperature, exponent, familiarity._replace(**curve))
    pairs = zip(traces, folds, strict=True)
    return tempering, [tempering.apply(trace, without[fold]._replace(**curve)) for trace, fold in pairs]


def _reference(statistics: Floats) -> Familiarity:
    """A Gaussian with a shrunk covariance, and no effect yet."""
    mean, scale = statistics.mean(0), statistics.std(0) + 1e-3
    variances, axes = np.linalg.eigh(ledoit_wolf((statistics - mean) / scale)[0])
    whitening = axes / np.sqrt(variances + 1e-3) / scale[:, None]
    return Familiarity(mean, whitening.astype(np.float32), np.zeros(1, np.float32), *np.ones((2, 1), np.float32))


def _minimise(loss: Callable[..., float], *ranges: tuple[float, float, float]) -> list[float]:
    """Each range is a first guess, the least value and the most."""
    guess, bounds = [first for first, *_ in ranges], [limits for _, *limits in ranges]
    return [float(value) for value in optimize.minimize(lambda x: loss(*x), guess, bounds=bounds, method="Powell").x]


def _log(beliefs: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(beliefs, 1e-30)))
