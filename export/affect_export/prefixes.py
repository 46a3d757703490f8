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
    start_s: float = 0.0
    """Where it begins in the unchanged utterance."""
    speed: float = 1.0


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
        samples, answer, start = self._sound(index, rng)
        size = len(samples)
        if self._backgrounds is not None:
            samples = place(samples, self._backgrounds, rng)
        mel = utterance_mel(samples, self._task)
        lengths = np.array(self._task.schedule.prefixes(len(mel) // TICK_FRAMES)) * TICK_FRAMES
        weights = prefix_weights(len(lengths))
        if self._sampled:
            lengths = rng.choice(lengths, self._sampled, p=weights)
            weights = np.full(self._sampled, 1 / self._sampled, np.float32)
        origin = start / SAMPLE_RATE, size / len(samples)
        return [
            Prefix(self._task.front_end.features(mel[:length]), answer, float(weight), *origin)
            for length, weight in zip(lengths, weights, strict=True)
        ]

    def is_speech(self, index: int) -> bool:
        return index < len(self._utterances)

    def whole(self, index: int) -> tuple[Floats, Prefix] | None:
        """An utterance's unchanged samples, and all of it as a prefix. None for a sound that is not speech."""
        if not self.is_speech(index):
            return None
        samples, answer = self._utterances[index]
        return samples, Prefix(self._task.front_end.features(utterance_mel(samples, self._task)), answer, 1.0)

    def _sound(self, index: int, rng: augment.Rng) -> tuple[Floats, int, int]:
        """Its samples, its answer, and how many samples were cut from its start."""
        if self._backgrounds is None:
            return *self._utterances[index], 0
        if self.is_speech(index):
            samples, answer = self._utterances[index]
            start = int(rng.integers(min(TICK_SAMPLES, len(samples))))  # onsets vary by a tick
            return samples[start:], answer, start
        samples = self._backgrounds.draw(int(rng.uniform(0.4, 2.5) * SAMPLE_RATE), rng)
        return np.pad(samples, (int(rng.integers(2 * TICK_SAMPLES)), 0)), len(self._task.labels), 0
