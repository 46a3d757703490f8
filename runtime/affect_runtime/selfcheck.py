"""Checks a back end against the beliefs that the exporter stored, with no checkpoint and no torch."""

from collections.abc import Sequence

import numpy as np

from affect_runtime.frontend import Floats
from affect_runtime.model import Model
from affect_runtime.trajectory import softmax
from affect_runtime.weights import Weights


def allowed_error(model: Model) -> float:
    """In any probability. The stored beliefs use the bundle's own weights, so only arithmetic differs."""
    rounds_activations = model.device == "cpu" and model.manifest.precision.startswith("int")
    return 0.2 if rounds_activations else 0.02


def split_blocks(features: Floats, block_frames: int) -> Sequence[Floats]:
    return np.split(features, range(block_frames, len(features), block_frames))


def stored_belief_error(model: Model) -> float:
    """The largest difference over the stored prefixes, run through one cache. NaN counts as 1."""
    weights, cache, block_frames = Weights(model.path), model.backend.new_cache(), model.manifest.front_end.block_frames
    logits, kept = [], 0
    for frames in weights["check.frames"]:
        *finished, unfinished = split_blocks(weights["check.features"][: int(frames)], block_frames)
        logits.append(cache.step(finished[kept:], unfinished))
        kept = len(finished)
    difference = np.abs(softmax(np.stack(logits)) - softmax(weights["check.logits"]))
    return float(np.nan_to_num(difference, nan=1).max())
