"""Fits the whole-utterance model that the CPU reasoner runs, and that teaches and calibrates the small one."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from tqdm import tqdm

from affect_export.clips import Clip, select, speaker_digests, training_labels
from affect_export.pooling import Example, fit_head, new_head
from affect_export.recipe import Optimisation
from affect_export.utterances import load_utterances
from affect_service.acoustic import AcousticEncoder, AcousticHead

_WIDTH, _BATCH, _EPOCHS, _FEWEST_STEPS = 128, 32, 8, 100
_STYLE, _MIXING = 0.35, 0.7


def train_acoustic(clips: Sequence[Clip], base: str, layers: int, labels: Sequence[str] | None = None) -> AcousticHead:
    labels = training_labels(clips, labels)
    rows, encoder, targets = select(clips, "train", labels), AcousticEncoder(base, layers), torch.eye(len(labels))
    examples = [
        Example([encoder.tokens(samples).half()], [1.0], targets[labels.index(clip.label)])
        for clip, samples in zip(rows, tqdm(load_utterances(rows), "encoding"), strict=True)
    ]
    torch.manual_seed(0)
    head, epochs = new_head(examples, _WIDTH), max(_EPOCHS, min(_FEWEST_STEPS * _BATCH // len(rows), _FEWEST_STEPS))
    with tempfile.TemporaryDirectory() as scratch:
        settings = Optimisation(epochs, _BATCH, 2e-3, weight_decay=0.1)
        fit_head(head, examples, settings, Path(scratch), "", _STYLE, _MIXING)
    tensors = {name: value.numpy() for name, value in head.state_dict().items()}
    return AcousticHead(base, layers, labels, tensors, {"clips": len(rows), "speakers": speaker_digests(rows)})
