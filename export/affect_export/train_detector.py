"""Trains the speech detector. Silero VAD marks speech in clean clips, which are then mixed into scenes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from affect_export import augment
from affect_export.clips import Clip
from affect_export.torch_onnx import export_module
from affect_export.utterances import silero_path
from affect_runtime.detector import DETECTOR_MELS, HINDSIGHT_TICKS, Detector
from affect_runtime.frontend import HOP, SAMPLE_RATE, Floats, clip_power, log_mel
from affect_runtime.ticks import TICK_FRAMES, TICK_SAMPLES, clip_ticks

_STATE = 96
_SCENE_TICKS = 80
_POOL_SCENES = 3000
_SPEECH_WEIGHT = 2.0  # a missed utterance is lost, while a false one can still be vetoed


class DetectorNet(nn.Module):
    """Convolutions along frequency within each tick, then a GRU across ticks."""

    def __init__(self) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            nn.Conv2d(TICK_FRAMES, 32, (1, 5), (1, 2), (0, 2)),
            nn.ReLU(),
            nn.Conv2d(32, 32, (1, 5), (1, 2), (0, 2)),
            nn.ReLU(),
            nn.Conv2d(32, 32, (1, 3), (1, 2), (0, 1)),
            nn.ReLU(),
        )
        self.summary = nn.Sequential(nn.Dropout(0.1), nn.Linear(32 * DETECTOR_MELS // 8, _STATE - 1), nn.ReLU())
        self.memory = nn.GRU(_STATE, _STATE)
        self.head = nn.Linear(_STATE, 2)

    def logits(self, mel: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(ticks, batch, 10, mels) to (ticks, batch, 2), and the next state."""
        peak = mel.amax((2, 3), keepdim=True)
        relative = ((mel - peak + 3).clamp(min=-3) / 1.5).transpose(1, 2)
        shape = self.spectral(relative.contiguous(memory_format=torch.channels_last))
        level = (peak[:, :, 0].clamp(min=-10) + 3) / 3
        hidden = torch.cat([self.summary(shape.permute(0, 2, 3, 1).flatten(2)), level], 2)
        hidden, next_state = self.memory(hidden, state)
        return self.head(hidden), next_state

    def forward(self, mel: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        logits, state = self.logits(mel[None, None], state)
        return logits.sigmoid().flatten(), state


class _Scenes:
    """Eight-second mixtures of speech and other sound, with each tick marked."""

    def __init__(self, speech: Sequence[Clip], noise: Sequence[Clip], rng: augment.Rng) -> None:
        teacher = Detector(silero_path())
        self._rng = rng
        self._speech = []
        for clip in tqdm(speech, "marking speech"):
            samples, stream = clip.audio(), teacher.stream()
            samples = samples * np.float32(0.05 / augment.rms(samples))
            marks = np.array([stream(tick).now for tick in clip_ticks(samples)], np.float32)
            if (marks > 0.5).sum() >= 5:
                self._speech.append((samples, marks))
        self._backgrounds = augment.Backgrounds([clip.audio() for clip in noise], rng)

    def draw(self) -> tuple[Floats, Floats]:
        """Log-mel (ticks, 10, mels) and marks (ticks,)."""
        rng, size = self._rng, _SCENE_TICKS * TICK_SAMPLES
        mix, marks = np.zeros(size, np.float32), np.zeros(size, np.float32)
        position = int(rng.integers(SAMPLE_RATE)) * (rng.random() < 0.7)
        speech_share = rng.choice([0, 0.6, 1], p=[0.15, 0.6, 0.25])
        while position < size:
            if rng.random() < speech_share:
                sound, mark = self._phrase()
            else:
                sound = self._backgrounds.draw(int(rng.uniform(0.4, 4) * SAMPLE_RATE), rng) * np.float32(0.05)
                mark = np.zeros_like(sound)
            mix[position : position + len(sound)] = sound[: size - position] * augment.decibels(rng.uniform(-9, 6))
            marks[position : position + len(sound)] = mark[: size - position]
            position += len(sound) + int(rng.exponential(0.5) * SAMPLE_RATE) * (rng.random() < 0.7)
        if rng.random() < 0.3:
            mix = augment.reverberate(mix, rng)
        if rng.random() < 0.6:
            mix += self._backgrounds.draw(size, rng) * 0.05 * augment.decibels(-rng.uniform(2, 35))
        mix = np.clip(augment.equalise(mix, rng, 10) * augment.decibels(rng.uniform(-48, 16)), -1, 1)
        if rng.random() < 0.3 and augment.rms(mix) > 1e-4:
            mix = np.round(mix * 32768) / 32768
        # Drawing a scene out slows it at the same pitch. After a change of speed, that leaves a higher voice.
        frames = (np.arange(_SCENE_TICKS * TICK_FRAMES) / max(1, rng.uniform(0.4, 1.8))).astype(int)
        mel = log_mel(clip_power(mix), DETECTOR_MELS)[frames].reshape(_SCENE_TICKS, TICK_FRAMES, -1)
        return mel, marks[frames * HOP].reshape(_SCENE_TICKS, -1).mean(1)

    def _phrase(self) -> tuple[Floats, Floats]:
        rng = self._rng
        samples, marks = self._speech[rng.integers(len(self._speech))]
        sound = augment.change_speed(samples, rng, rng.choice([0.2, 0.45]))
        if rng.random() < 0.12:
            sound = augment.whisper(sound, rng) + sound * np.float32(rng.choice([0, 0.2]))
        # Silero answers about 30 ms late.
        mark = np.interp(
            np.linspace(0, len(samples), len(sound)), (np.arange(len(marks)) + 0.2) * TICK_SAMPLES, marks
        ).astype(np.float32)
        spoken = np.flatnonzero(mark > 0.5)
        kind = rng.random()
        if kind < 0.5 and len(spoken):
            # Single words and fragments, so that neither a sentence nor its room tone is the cue.
            start = spoken[0] if kind < 0.3 else rng.choice(spoken[: len(spoken) // 2 + 1])
            stop = min(start + int(rng.uniform(0.3, 2) * SAMPLE_RATE), spoken[-1] + 1)
            sound, mark = sound[start:stop], mark[start:stop]
        return sound, mark


def train_detector(speech: Sequence[Clip], noise: Sequence[Clip], out: Path, steps: int, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    scenes, net = _Scenes(speech, noise, rng), DetectorNet()
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.1)
    pool: list[tuple[Floats, Floats]] = []
    for _ in (bar := tqdm(range(steps), "training the detector")):
        # Mixing costs more than learning, so each scene is used a few times.
        pool = [*pool[-_POOL_SCENES:], *(scenes.draw() for _ in range(4))]
        batch = [pool[i] for i in rng.integers(len(pool), size=24)]
        mel, marks = (torch.from_numpy(np.stack(part, 1)) for part in zip(*batch, strict=True))
        earlier = nn.functional.pad(marks, (0, 0, HINDSIGHT_TICKS, 0))[: len(marks)]
        loss = nn.functional.binary_cross_entropy_with_logits(
            net.logits(mel)[0], torch.stack([marks, earlier], 2), pos_weight=torch.tensor(_SPEECH_WEIGHT)
        )
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        bar.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
    inputs = {"mel": torch.zeros(TICK_FRAMES, DETECTOR_MELS), "state": torch.zeros(1, 1, _STATE)}
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(export_module(net, inputs, ["speech", "next_state"]))
