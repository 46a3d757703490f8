"""Speech detectors. A detector is shared, and each stream that it opens has its own state."""

from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from affect_runtime.errors import UsageError
from affect_runtime.frontend import SAMPLE_RATE, WINDOW, log_mel
from affect_runtime.onnx_session import open_session
from affect_runtime.ticks import TICK_FRAMES, TICK_SAMPLES, Tick

DETECTOR_MELS = 64
HINDSIGHT_TICKS = 3

_STILL_TICKS, _STILL_RANGE, _SURELY_NOT_SPEECH = 10, 1.6, 0.1
_COMB_SAMPLES = 8  # a difference over this lag passes speech, and weakens rumble and hum
_VOICE_BINS = slice(5, 50)  # 200 Hz to 2 kHz
_WHITE_ENERGY = 2 * TICK_SAMPLES / (3 / 8 * WINDOW)  # of white noise's differences, over its power in one bin
_MOST_OVER_FLOOR = 3.0


class Speech(NamedTuple):
    now: float
    """The probability that this tick holds speech."""
    hindsight: float
    """The same for the tick HINDSIGHT_TICKS ago. Knowing what followed tells a word from a sneeze."""


SpeechStream = Callable[[Tick], Speech]


class Detector:
    """The project's own detector, or a Silero VAD ONNX file (version 5 or 6)."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        inputs = {node.name for node in self._session.get_inputs()}
        self._kind: type[_OwnStream | _SileroStream]
        if inputs == {"mel", "state"}:
            self._kind = _OwnStream
        elif inputs == {"input", "state", "sr"}:
            self._kind = _SileroStream
        else:
            raise UsageError(f"{path} is not a speech detector. Use silero_vad.onnx, version 5 or 6.")

    def stream(self) -> SpeechStream:
        return self._kind(self._session)


class _Stillness:
    """A second with no speech, over which the level has varied by 2 dB at most. The network can sleep through that."""

    def __init__(self) -> None:
        self._energies: deque[float] = deque(maxlen=_STILL_TICKS)
        self._is_still = False

    def lasts(self, tick: Tick) -> bool:
        band, energies = tick.samples[_COMB_SAMPLES:] - tick.samples[:-_COMB_SAMPLES], self._energies
        energies.append(float(band.dot(band)))
        was_still = self._is_still
        self._is_still = len(energies) == _STILL_TICKS and max(energies) <= _STILL_RANGE * min(energies)
        if self._is_still and not was_still and _hides_speech(tick, energies[-1]):
            self.end()
        return self._is_still

    def end(self) -> None:
        self._energies.clear()
        self._is_still = False


def _hides_speech(tick: Tick, energy: float) -> bool:
    """Whether the level is that of a whine or a hiss, under which a voice would be heard and yet not move it."""
    powers = np.sort(tick.power[:, _VOICE_BINS].mean(0))
    return energy > _MOST_OVER_FLOOR * _WHITE_ENERGY * float(powers[len(powers) // 4])


class _OwnStream:
    """Its arrays are bound once. The network is so small that handing them over at each tick would add a quarter."""

    def __init__(self, session: Any) -> None:
        self._session, self._binding = session, session.io_binding()
        self._stillness = _Stillness()
        self._mel = np.zeros((TICK_FRAMES, DETECTOR_MELS), np.float32)
        self._state, self._next_state = np.zeros((2, *session.get_inputs()[1].shape), np.float32)
        self._speech = np.zeros(len(Speech._fields), np.float32)
        for bind, arrays in (
            (self._binding.bind_input, {"mel": self._mel, "state": self._state}),
            (self._binding.bind_output, {"speech": self._speech, "next_state": self._next_state}),
        ):
            for name, array in arrays.items():
                bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)

    def __call__(self, tick: Tick) -> Speech:
        if self._stillness.lasts(tick):
            return Speech(0.0, 0.0)
        self._mel[:] = log_mel(tick.power, DETECTOR_MELS)
        self._session.run_with_iobinding(self._binding)
        self._state[:] = self._next_state
        speech = Speech(*self._speech.tolist())
        if speech.now > _SURELY_NOT_SPEECH:
            self._stillness.end()
        return speech


class _SileroStream:
    _CONTEXT, _WINDOW = 64, 512

    def __init__(self, session: Any) -> None:
        self._session = session
        self._state = np.zeros((2, 1, 128), np.float32)
        self._audio = np.zeros(self._CONTEXT, np.float32)
        self._recent = deque([0.0] * HINDSIGHT_TICKS, HINDSIGHT_TICKS + 1)

    def __call__(self, tick: Tick) -> Speech:
        self._audio = np.concatenate([self._audio, tick.samples])
        found = []
        while len(self._audio) >= (span := self._CONTEXT + self._WINDOW):
            feed = {"input": self._audio[None, :span], "state": self._state, "sr": np.array(SAMPLE_RATE)}
            probability, self._state = self._session.run(None, feed)
            found.append(probability.item())
            self._audio = self._audio[self._WINDOW :]
        self._recent.append(sum(found) / len(found))
        return Speech(self._recent[-1], self._recent[0])
