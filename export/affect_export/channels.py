"""What a recording goes through on its way to a model: a room, noise, a telephone line, a change of level.

These test a device's model, so they share no code with the augmentation that trains one.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import av
import numpy as np
from numpy.typing import NDArray
from scipy import signal

from affect_export.clips import Clip
from affect_runtime.errors import DataError
from affect_runtime.frontend import SAMPLE_RATE, Floats

Rng = np.random.Generator
Change = Callable[[Floats, Rng], Floats]

_LINE_RATE = 8000
_LINE_BAND = signal.butter(4, (300, 3400), "bandpass", fs=_LINE_RATE, output="sos")
_LINE_RMS = 10 ** (-26 / 20)
_SOUND_M_PER_S = 343.0
_BOX_RINGING = 1.28
_ROOM_BAND = signal.butter(2, 80, "highpass", fs=SAMPLE_RATE, output="sos")


@dataclass(frozen=True)
class _ChangedClip(Clip):
    change: Change = field(default=lambda samples, _: samples, compare=False)
    seed: int = 0

    def audio(self) -> Floats:
        return self.change(super().audio(), np.random.default_rng(self.seed))


def changed(clips: Sequence[Clip], change: Change) -> list[Clip]:
    """The same rows, whose audio has been through `change`, in the same way each time that it is read."""
    return [_ChangedClip(**vars(clip), change=change, seed=seed) for seed, clip in enumerate(clips)]


@dataclass(frozen=True, eq=False)
class Channel:
    """The parts apply in this order."""

    reverb_s: float = 0.0
    noises: Sequence[Floats] = ()
    snr_db: float = 10.0
    telephone: bool = False
    gain_db: float = 0.0

    def __call__(self, samples: Floats, rng: Rng) -> Floats:
        if self.reverb_s:
            heard = signal.fftconvolve(samples, room_response(self.reverb_s, rng))[: len(samples)]
            samples = _at_level(heard, _rms(samples))
        if self.noises:
            samples = with_noise(samples, self.noises[int(rng.integers(len(self.noises)))], self.snr_db, rng)
        if self.telephone:
            samples = through_telephone(samples)
        return with_gain(samples, self.gain_db) if self.gain_db else samples


def with_gain(samples: Floats, gain_db: float) -> Floats:
    """As a 16-bit recording at another level would hold it."""
    return np.asarray(_integers(samples * 10 ** (gain_db / 20)) / 32768, np.float32)


def read_noises(clips: Sequence[Clip]) -> list[Floats]:
    """Without the digital silence that pads short recordings, which would leave the speech clean."""
    noises = [samples[np.abs(samples) > 1e-6] for samples in map(Clip.audio, clips)]
    if not any(map(len, noises)):
        raise DataError("The noise recordings are all silent. Check the files of the --noise manifest.")
    return [noise for noise in noises if len(noise)]


def with_noise(samples: Floats, noise: Floats, snr_db: float, rng: Rng) -> Floats:
    """The ratio is of mean powers over the whole clip."""
    stretch = np.resize(np.roll(noise, -rng.integers(len(noise))), len(samples))
    return samples + _at_level(stretch, _rms(samples) * 10 ** (-snr_db / 20))


def room_response(reverb_s: float, rng: Rng) -> Floats:
    """Allen and Berkley's image method, for a talker 1 to 2 m from a microphone in a box-shaped room.

    It starts at the direct sound, so that no time is added.
    """
    size = rng.uniform((5, 5, 2.5), (8, 7, 3.2))
    microphone = size * (0.5, 0.5, 0) + rng.uniform((-0.4, -0.4, 0.8), (0.4, 0.4, 1.4))
    bearing, range_m = rng.uniform(0, 2 * np.pi), rng.uniform(1, 2)
    talker = microphone + np.array([range_m * np.cos(bearing), range_m * np.sin(bearing), 0.3])
    squares, bounces = np.zeros(1), np.zeros(1)
    for length, source, sink in zip(size, talker, microphone, strict=True):
        most = int(_SOUND_M_PER_S * reverb_s / length) + 1
        cells = np.arange(-most, most + 1)
        offsets = cells * length + np.where(cells % 2, length - source, source) - sink
        squares, bounces = np.add.outer(squares, offsets**2).ravel(), np.add.outer(bounces, np.abs(cells)).ravel()
    distances = np.sqrt(squares)
    delays = np.round((distances - distances.min()) / _SOUND_M_PER_S * SAMPLE_RATE).astype(int)
    near = delays < reverb_s * SAMPLE_RATE
    # Eyring's formula gives the walls' loss. A box rings for longer than it says, as some paths meet few walls.
    bounces_per_s = _SOUND_M_PER_S * (1 / size).sum() / 2
    kept = 1e-3 ** (_BOX_RINGING / (reverb_s * bounces_per_s))
    response = np.bincount(delays[near], kept ** bounces[near] / distances[near])
    # Echoes that all have one sign pile up at the lowest frequencies, which no real room does.
    return np.asarray(signal.sosfilt(_ROOM_BAND, response), np.float32)


def through_telephone(samples: Floats) -> Floats:
    """300 to 3,400 Hz at 8 kHz and a line's usual level, encoded and decoded as G.711 mu-law by FFmpeg."""
    line = _at_level(signal.sosfilt(_LINE_BAND, signal.resample_poly(samples, _LINE_RATE, SAMPLE_RATE)), _LINE_RMS)
    frame = av.AudioFrame.from_ndarray(_integers(line)[None], format="s16", layout="mono")
    frame.sample_rate, frame.pts = _LINE_RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", format="wav") as output:
        stream = output.add_stream("pcm_mulaw", rate=_LINE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue()), "r") as source:
        decoded = np.concatenate([part.to_ndarray()[0] for part in source.decode(audio=0)], dtype=np.float32)
    return _at_level(signal.resample_poly(decoded, SAMPLE_RATE, _LINE_RATE)[: len(samples)], _rms(samples))


def _integers(samples: Floats) -> NDArray[np.int16]:
    return np.asarray(np.clip(np.round(samples * 32768), -32768, 32767), np.int16)


def _rms(samples: Floats) -> float:
    return float(np.linalg.norm(samples) / np.sqrt(len(samples)))


def _at_level(samples: Floats, rms: float) -> Floats:
    return np.asarray(samples * (rms / max(_rms(samples), 1e-12)), np.float32)
