"""Compares a bundle's cached beliefs with transformers recomputing each prefix."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

import sdk
from affect_export.scorer import Scorer
from affect_runtime.errors import DataError
from affect_runtime.frontend import Floats, log_mel
from affect_runtime.ticks import TICK_FRAMES, clip_ticks, to_ticks
from affect_runtime.tracker import Tracker, read_logits

_TOLERANCES = {"fp32": 1e-4, "fp16": 0.02, "int8": 0.1, "int4": 0.35}
_TF32_TOLERANCE = 5e-3  # TensorRT and ONNX Runtime multiply float32 on a GPU with 10 bits of mantissa


def tolerance(model: sdk.Model) -> float:
    """The largest difference from the checkpoint that is allowed in any probability."""
    return max(_TOLERANCES[model.manifest.precision], _TF32_TOLERANCE * (model.device in ("tensorrt", "cuda")))


@dataclass(frozen=True)
class Comparison:
    steps: int
    largest_error: float
    mean_error: float
    label_agreement: float
    median_step_ms: float
    reference_median_step_ms: float


@torch.inference_mode()
def compare(model: sdk.Model, reference: Scorer, clips: Iterable[Floats]) -> Comparison:
    """Each clip, up to the bundle's cap, is one utterance."""
    manifest, task = model.manifest, reference.task
    if (task.labels, task.front_end) != (manifest.labels, manifest.front_end):
        raise DataError(f"{model.path} has other labels or features than this checkpoint. Pass the one it came from.")
    tracker = Tracker(manifest, model.backend)
    cached, recomputed, times_s = [], [], []
    for samples in clips:
        ticks = clip_ticks(samples)[: to_ticks(manifest.schedule.cap_s)]
        if not ticks:
            continue
        power = np.concatenate([tick.power for tick in ticks])
        tracker.reset()
        tracker.append(power)
        for length in manifest.schedule.prefixes(len(ticks)):
            features = task.front_end.features(log_mel(power[: length * TICK_FRAMES], task.front_end.mels))
            started = time.perf_counter()
            cached.append(tracker.read(len(features)).probabilities)
            between = time.perf_counter()
            recomputed.append(read_logits(reference([features])[0].cpu().numpy(), manifest).probabilities)
            times_s.append((between - started, time.perf_counter() - between))
    if not cached:
        raise DataError("The files hold no audio. Pass recordings of speech.")
    errors = np.abs(np.subtract(cached, recomputed)).max(1)
    agreement = 100 * float(np.mean(np.argmax(cached, 1) == np.argmax(recomputed, 1)))
    step_ms, reference_ms = 1000 * np.median(times_s, 0)
    return Comparison(
        len(errors), float(errors.max()), float(errors.mean()), agreement, float(step_ms), float(reference_ms)
    )
