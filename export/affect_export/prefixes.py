"""Turns utterances into weighted prefixes for the loss of TRACE's Eq. 5."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from affect_export import augment
from affect_export.task import Task
from affect_runtime.frontend import SAMPLE_RATE, Floats, clip_power, log_mel
from affect_runtime.ticks import TICK_FRAMES, TICK_SAMPLES, to_ticks

_NOT_SPEECH_SHARE = 0.08


class Prefix(NamedTuple):
    features: Floats  # (frames, mels)
    answer: int
    weight: float
    """An utterance's weights sum to 1."""


def prefix_weights(steps: int) -> Floats:
    """r_t / sum(r), with the observation ratio r_t = t / T."""
    ratios = np.arange(1, steps + 1, dtype=np.float32) / steps
    return np.asarray(ratios / ratios.sum())


def prefix_loss(logits: Tensor, prefixes: Sequence[Prefix]) -> Tensor:
    """Eq. 5, averaged over utterances."""
    answers = torch.tensor([prefix.answer for prefix in prefixes], device=logits.device)
    weights = torch.tensor([prefix.weight for prefix in prefixes], device=logits.device)
    errors = torch.nn.functional.cross_entropy(logits, answers, reduction="none")
    return (weights * errors).sum() / weights.sum()


def utterance_mel(samples: Floats, task: Task) -> Floats:
    """Log-mel frames in whole ticks, up to the cap."""
    samples = samples[: to_ticks(task.schedule.cap_s) * TICK_SAMPLES]
    return log_mel(clip_power(np.pad(samples, (0, -len(samples) % TICK_SAMPLES))), task.front_end.mels)


class PrefixSet:
    """Training utterances. With `backgrounds` they are augmented, and joined by sounds for the veto."""

    def __init__(
        self,
        task: Task,
        utterances: Sequence[tuple[Floats, int]],
        sampled: int,
        backgrounds: augment.Backgrounds | None,
    ) -> None:
        self._task, self._utterances = task, utterances
        self._sampled, self._backgrounds = sampled, backgrounds

    def __len__(self) -> int:
        return round(len(self._utterances) * (1 + _NOT_SPEECH_SHARE * self._task.has_veto))

    def prefixes(self, index: int, rng: augment.Rng, place: augment.Place = augment.rerecord) -> list[Prefix]:
        """Every prefix, or `sampled` of them drawn by weight: the same loss in expectation, for less work."""
        samples, answer = self._sound(index, rng, place)
        mel = utterance_mel(samples, self._task)
        lengths = np.array(self._task.schedule.prefixes(len(mel) // TICK_FRAMES)) * TICK_FRAMES
        weights = prefix_weights(len(lengths))
        if self._sampled:
            lengths = rng.choice(lengths, self._sampled, p=weights)
            weights = np.full(self._sampled, 1 / self._sampled, np.float32)
        return [
            Prefix(self._task.front_end.features(mel[:length]), answer, float(weight))
            for length, weight in zip(lengths, weights, strict=True)
        ]

    def whole(self, index: int) -> tuple[Floats, Floats] | None:
        """An utterance's unchanged samples and their features. None for a sound that is not speech."""
        if index >= len(self._utterances):
            return None
        samples = self._utterances[index][0]
        return samples, self._task.front_end.features(utterance_mel(samples, self._task))

    def _sound(self, index: int, rng: augment.Rng, place: augment.Place) -> tuple[Floats, int]:
        if self._backgrounds is None:
            return self._utterances[index]
        if index < len(self._utterances):
            samples, answer = self._utterances[index]
            samples = samples[rng.integers(min(TICK_SAMPLES, len(samples))) :]  # onsets vary by a tick
        else:
            samples = self._backgrounds.draw(int(rng.uniform(0.4, 2.5) * SAMPLE_RATE), rng)
            samples = np.pad(samples, (int(rng.integers(2 * TICK_SAMPLES)), 0))
            answer = len(self._task.labels)
        return place(samples, self._backgrounds, rng), answer
