"""Changes to a recording that must not change what a model hears in it, and sounds that are not speech."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal

from affect_runtime.frontend import SAMPLE_RATE, Floats

Rng = np.random.Generator


def decibels(gain_db: float) -> float:
    return float(10 ** (gain_db / 20))


def rms(samples: Floats) -> float:
    return float(np.sqrt(np.mean(samples**2))) + 1e-9


def change_speed(samples: Floats, rng: Rng, most: float) -> Floats:
    """Play up to `most` (a fraction) faster or slower, moving pitch and formants like another voice."""
    down = round(50 * (1 + rng.uniform(-most, most)))
    return np.asarray(signal.resample_poly(samples, 50, down), np.float32)


def equalise(samples: Floats, rng: Rng, most_db: float) -> Floats:
    """Another microphone: a smooth random response, and at times a telephone's band."""
    size = fft.next_fast_len(len(samples), real=True)
    hz = fft.rfftfreq(size, 1 / SAMPLE_RATE)
    gain_db = np.interp(hz, [0, 150, 400, 1000, 2200, 4500, 8000], rng.uniform(-most_db, most_db, 7))
    if rng.random() < 0.25:
        low_hz, high_hz = rng.uniform(60, 330), rng.uniform(3300, 4200)
        gain_db += np.interp(hz, [low_hz / 3, low_hz, high_hz, high_hz + 400], [-40, 0, 0, -80])
    response = np.exp(gain_db.astype(np.float32) * np.float32(np.log(10) / 20))
    return np.asarray(fft.irfft(fft.rfft(samples, size) * response, size)[: len(samples)], np.float32)


def reverberate(samples: Floats, rng: Rng) -> Floats:
    """Another room: a direct path and an exponentially decaying diffuse tail."""
    return _echoed(samples, rng.standard_normal(int(rng.uniform(0.15, 0.8) * SAMPLE_RATE)), rng, -14, 2)


def _echoed(samples: Floats, echoes: NDArray[np.float64], rng: Rng, least_db: float, most_db: float) -> Floats:
    """The echoes die away by 60 dB, and together have a level in that range against the direct sound."""
    response = (echoes * np.logspace(0, -3, len(echoes))).astype(np.float32)
    response *= decibels(rng.uniform(least_db, most_db)) / np.linalg.norm(response)
    response[0] = 1
    return np.asarray(signal.fftconvolve(samples, response)[: len(samples)], np.float32)


def denoise(samples: Floats, rng: Rng) -> Floats:
    """A quieter room: the steady background, estimated in each band, is turned down by 15 to 45 dB."""
    size = int(rng.choice([256, 400, 512]))
    spectrum = signal.stft(np.pad(samples, (0, size)), nperseg=size)[2]
    power = ndimage.uniform_filter(np.abs(spectrum) ** 2, 3)
    background = np.percentile(power, 12, axis=1, keepdims=True) * rng.uniform(2, 6)
    gain = np.clip(1 - background / (power + 1e-20), decibels(-rng.uniform(15, 45)), 1)
    return np.asarray(signal.istft(spectrum * gain)[1][: len(samples)], np.float32)


def whisper(samples: Floats, rng: Rng) -> Floats:
    """Keep the spectrum's outline and replace the voice's pitch with breath."""
    spectrum = signal.stft(samples, nperseg=96)[2]
    breath = signal.istft(np.abs(spectrum) * np.exp(2j * np.pi * rng.random(spectrum.shape)))[1]
    return np.asarray(breath[: len(samples)], np.float32)


def coloured_noise(size: int, rng: Rng) -> Floats:
    noise = signal.lfilter([1], [1, -rng.choice([0, 0.7, 0.95, 0.995])], rng.standard_normal(size))
    return np.asarray(noise / rms(noise), np.float32)


def music(size: int, rng: Rng) -> Floats:
    """A few voices of random notes, glides and drum hits: pitched sound that is not speech."""
    mix = np.zeros(size, np.float32)
    phases = np.arange(1024) / 1024
    for _ in range(rng.integers(1, 5)):
        root_hz, beat = 55 * 2 ** rng.uniform(0, 4), int(rng.uniform(0.1, 0.9) * SAMPLE_RATE)
        partials = np.arange(1, max(2, min(30, int(3500 / root_hz))))
        strengths = rng.uniform(0.1, 1, len(partials)) / partials ** rng.uniform(0.3, 2.2)
        wave = strengths @ np.sin(2 * np.pi * (np.outer(partials, phases) + rng.random((len(partials), 1))))
        attack_s, decay, drum = 10 ** rng.uniform(-2.5, -0.6), rng.choice([0, 3, 12]), rng.random() < 0.2
        vibrato, glide = rng.choice([0, 0.005, 0.02]), rng.choice([0, 0, 0, 0.5])
        start = int(rng.integers(beat))
        while start < size:
            length = min(beat * int(rng.choice([1, 1, 2, 4])), size - start)
            t = np.arange(length, dtype=np.float32) / SAMPLE_RATE
            if drum:
                note = coloured_noise(length, rng) * np.exp(-t * rng.uniform(6, 40))
            else:
                bend = 1 + vibrato * np.sin(35 * t) + glide * rng.uniform(-1, 1) * np.tanh(t)
                cycles = np.cumsum(root_hz * 2 ** (rng.integers(12) / 12) * bend / SAMPLE_RATE)
                envelope = np.clip(np.minimum(t / attack_s, (t[-1] - t) / 0.03), 0, 1) * np.exp(-t * decay)
                note = wave[(cycles * 1024).astype(int) % 1024] * envelope
            mix[start : start + length] += note * rng.uniform(0.3, 1) * (rng.random() > 0.15)
            start += length
    return mix / np.float32(rms(mix))


class Backgrounds:
    """Draws sound that is not speech, from recordings and from synthesis."""

    def __init__(self, recordings: Sequence[Floats], rng: Rng) -> None:
        self._recordings = [np.trim_zeros(samples) for samples in recordings if samples.any()]
        self._music = [music(6 * SAMPLE_RATE, rng) for _ in range(len(recordings))]

    def __bool__(self) -> bool:
        return bool(self._recordings)

    def draw(self, size: int, rng: Rng) -> Floats:
        """`size` samples of unit RMS, or less where the recording is mostly quiet."""
        kind = rng.random()
        if kind < 0.1 or not self:
            return coloured_noise(size, rng)
        pool = self._music if kind < 0.35 else self._recordings
        sound = pool[rng.integers(len(pool))]
        level = rms(sound)
        start = rng.integers(len(sound)) if rng.random() < 0.5 else 0
        return np.resize(change_speed(np.roll(sound, -start)[: size * 3 // 2], rng, 0.35), size) / np.float32(level)


def rerecord(samples: Floats, backgrounds: Backgrounds, rng: Rng) -> Floats:
    """The same utterance, perhaps in another room or through another microphone."""
    if rng.random() < 0.35:
        samples = reverberate(samples, rng)
    if rng.random() < 0.4:
        samples = samples + backgrounds.draw(len(samples), rng) * rms(samples) * decibels(-rng.uniform(5, 25))
    return equalise(samples, rng, 6) if rng.random() < 0.55 else samples


def from_afar(samples: Floats, backgrounds: Backgrounds, rng: Rng) -> Floats:
    """The same utterance across a room, where its echoes may be louder than it is, and noise nearly as loud."""
    if rng.random() < 0.3:
        samples = change_speed(samples, rng, 0.06)
    if (kind := rng.random()) < 0.8:
        size = int(rng.uniform(0.15, 0.9) * SAMPLE_RATE)
        # Single reflections come first, and thicken into a tail.
        density = np.minimum((np.arange(size) / SAMPLE_RATE / rng.uniform(0.02, 0.1)) ** 2 + 0.02, 1)
        samples = _echoed(samples, rng.standard_normal(size) * (rng.random(size) < density) / density**0.5, rng, -6, 11)
    if kind > 0.2:
        samples = samples + backgrounds.draw(len(samples), rng) * rms(samples) * decibels(-rng.uniform(4, 20))
    return equalise(samples, rng, 6) if rng.random() < 0.5 else samples


def in_studio(samples: Floats, _backgrounds: Backgrounds, rng: Rng) -> Floats:
    """The same utterance with less background, and perhaps a slightly different voice.

    In one room, a shout stands further above the background than a murmur. A model that learns this takes any clean
    recording for anger.
    """
    samples = denoise(samples, rng)
    if rng.random() < 0.5:
        samples = change_speed(samples, rng, 0.1)
    return equalise(samples, rng, 8) if rng.random() < 0.7 else samples


Place = Callable[[Floats, Backgrounds, Rng], Floats]
PLACES: tuple[Place, ...] = (from_afar, in_studio, from_afar, rerecord)
"""The small models hear a clip in each of these in turn."""
