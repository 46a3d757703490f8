"""Compares a bundle's cached beliefs with transformers recomputing each prefix."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

import sdk
from affect_export.scorer import Scorer
from affect_runtime.bundle import Manifest
from affect_runtime.errors import DataError
from affect_runtime.frontend import Floats, log_mel
from affect_runtime.ticks import TICK_FRAMES, clip_ticks, to_ticks
from affect_runtime.tracker import Reading, Tracker, read_logits

_TOLERANCES = {"fp32": 1e-4, "fp16": 0.02, "int8": 0.1, "int4": 0.25}
_TF32_TOLERANCE = 5e-3  # TensorRT and ONNX Runtime multiply float32 on a GPU with 10 bits of mantissa


def tolerance(model: sdk.Model) -> float:
    """How far a probability may be from the checkpoint's. See `Comparison.within`."""
    return max(_TOLERANCES[model.manifest.precision], _TF32_TOLERANCE * (model.device in ("tensorrt", "cuda")))


class Run(NamedTuple):
    """Every scheduled step of some clips. Each clip, up to the bundle's cap, is one utterance."""

    beliefs: Floats  # (steps, labels)
    seconds: list[float]


@dataclass(frozen=True)
class Comparison:
    steps: int
    largest_error: float
    p95_error: float
    mean_error: float
    label_agreement: float
    median_step_ms: float
    reference_median_step_ms: float

    def within(self, allowed: float, precision: str) -> bool:
        """Integer rounding is noise, whose largest value grows with the steps tried: 1 in 20 may reach 3 times."""
        return self.p95_error <= allowed and self.largest_error <= allowed * (3 if precision.startswith("int") else 1)


def run_bundle(model: sdk.Model, clips: Sequence[Floats]) -> Run:
    tracker = Tracker(model.manifest, model.backend)

    def start(power: Floats) -> Callable[[int], Reading]:
        tracker.reset()
        tracker.append(power)
        return tracker.read

    return _run(model.manifest, clips, start, "bundle")


@torch.inference_mode()
def run_reference(manifest: Manifest, reference: Scorer, clips: Sequence[Floats]) -> Run:
    front_end = reference.task.front_end

    def recompute(power: Floats, frames: int) -> Reading:
        features = front_end.features(log_mel(power[:frames], front_end.mels))
        return read_logits(reference([features])[0].cpu().numpy(), manifest)

    return _run(manifest, clips, lambda power: partial(recompute, power), "transformers")


def compare(ours: Run, reference: Run) -> Comparison:
    errors = np.abs(ours.beliefs - reference.beliefs).max(1)
    agreement = 100 * np.mean(ours.beliefs.argmax(1) == reference.beliefs.argmax(1))
    step_ms = (1000 * np.median(run.seconds) for run in (ours, reference))
    return Comparison(
        len(errors), *map(float, (errors.max(), np.quantile(errors, 0.95), errors.mean(), agreement, *step_ms))
    )


def _run(
    manifest: Manifest, clips: Sequence[Floats], start: Callable[[Floats], Callable[[int], Reading]], name: str
) -> Run:
    beliefs, seconds = [], []
    for samples in tqdm([clip for clip in clips if len(clip)], name, leave=False):
        ticks = clip_ticks(samples)[: to_ticks(manifest.schedule.cap_s)]
        read = start(np.concatenate([tick.power for tick in ticks]))
        for length in manifest.schedule.prefixes(len(ticks)):
            started = time.perf_counter()
            beliefs.append(read(length * TICK_FRAMES).probabilities)
            seconds.append(time.perf_counter() - started)
    if not beliefs:
        raise DataError("The files hold no audio. Pass recordings of speech.")
    return Run(np.stack(beliefs), seconds)
