"""Cuts a mono stream of any rate into ticks: the 100 ms units on which everything else runs.

Every computation downstream sees the same arrays however the caller chunked the audio, which is
what makes events independent of chunking to the last bit.
"""

from collections.abc import Iterator

import numpy as np

from affect_runtime.frontend import HOP, SAMPLE_RATE, WINDOW, Floats, window_power

TICKS_PER_S = 10
TICK_SAMPLES = SAMPLE_RATE // TICKS_PER_S
TICK_FRAMES = TICK_SAMPLES // HOP

_BEHIND = WINDOW // 2
_SPAN = TICK_SAMPLES - HOP + WINDOW
_AHEAD_S = 0.006  # the last window's overhang (2.5 ms) plus the resampler's delay


class Tick:
    def __init__(self, span: Floats) -> None:
        self.samples = span[_BEHIND : _BEHIND + TICK_SAMPLES]  # at 16 kHz
        self._span = span
        self._power: Floats | None = None

    @property
    def power(self) -> Floats:
        """(10, 201). Worked out when it is first needed, which in a still room is never."""
        if self._power is None:
            self._power = window_power(self._span)
        return self._power


def to_ticks(seconds: float) -> int:
    return round(seconds * TICKS_PER_S)


class Ticker:
    """One unbroken stretch of audio."""

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.received = 0
        self._pending: list[Floats] = []
        self._converted = 0
        self._next_cut = round(sample_rate * (1 / TICKS_PER_S + _AHEAD_S))
        self._audio = np.zeros(_BEHIND, np.float32)
        self._resampler = None
        if sample_rate != SAMPLE_RATE:
            from affect_runtime.media import MonoResampler

            self._resampler = MonoResampler()

    @property
    def received_s(self) -> float:
        return self.received / self.sample_rate

    @property
    def awaited(self) -> int:
        """No tick comes before this many more samples have."""
        return self._next_cut - self.received

    def push(self, samples: Floats) -> Iterator[Tick]:
        """Take ownership of `samples` and yield the ticks that they complete."""
        self._pending.append(samples)
        self.received += len(samples)
        if self.received < self._next_cut:
            return
        rest = np.concatenate(self._pending)
        while self.received >= self._next_cut:
            size = self._next_cut - self._converted
            piece, rest = rest[:size], rest[size:]
            self._pending = [rest]
            self._converted = self._next_cut
            self._next_cut += self.sample_rate // TICKS_PER_S
            yield from self._cut(self._resample(piece))

    def finish(self) -> Iterator[Tick]:
        """Yield what is left, padded with silence to a whole tick."""
        parts = [self._resample(np.concatenate([np.zeros(0, np.float32), *self._pending]))]
        if self._resampler:
            parts.append(self._resampler.drain())
        left = len(self._audio) - _BEHIND + sum(map(len, parts))
        padding = np.zeros(-left % TICK_SAMPLES + _SPAN - _BEHIND - TICK_SAMPLES, np.float32)
        yield from self._cut(np.concatenate([*parts, padding]))

    def _resample(self, samples: Floats) -> Floats:
        if self._resampler and len(samples):
            return self._resampler.convert_samples(samples, self.sample_rate)
        return samples

    def _cut(self, samples: Floats) -> Iterator[Tick]:
        self._audio = np.concatenate([self._audio, samples])
        while len(self._audio) >= _SPAN:
            span, self._audio = self._audio[:_SPAN], self._audio[TICK_SAMPLES:]
            yield Tick(span)


def clip_ticks(samples: Floats) -> list[Tick]:
    """The ticks of a whole 16 kHz clip."""
    ticker = Ticker(SAMPLE_RATE)
    return [*ticker.push(samples), *ticker.finish()]
