"""Fits the whole-utterance model that the CPU reasoner runs, and that teaches and calibrates the small one."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from affect_export.augment import PLACES, Backgrounds
from affect_export.channels import through_telephone
from affect_export.clips import Clip, select, select_some, speaker_digests, training_labels
from affect_export.pooling import Example, fit_head, new_head
from affect_export.recipe import Optimisation
from affect_export.utterances import load_utterances
from affect_service.acoustic import FORMAT, WHISPER_FORMAT, AcousticHead
from affect_service.voice_encoders import WhisperEncoder, load_voice_encoder

_WIDTH, _BATCH, _EPOCHS, _FEWEST_STEPS = 128, 32, 20, 100
_STYLE, _MIXING = 0.35, 0.7
_TELEPHONED = 3


def train_acoustic(
    clips: Sequence[Clip], base: str, layers: int, labels: Sequence[str] | None = None, noise: Sequence[Clip] = ()
) -> AcousticHead:
    """Each clip is heard as it is, and in one other place. One in three also goes through a telephone."""
    labels, noise = training_labels(clips, labels), select_some(noise, "train") if noise else []
    rows, encoder, targets = select(clips, "train", labels), load_voice_encoder(base, layers), torch.eye(len(labels))
    rng, examples = np.random.default_rng(0), list[Example]()
    backgrounds = Backgrounds([clip.audio() for clip in noise], rng)
    for clip, samples in zip(rows, tqdm(load_utterances(rows), "encoding"), strict=True):
        sounds = [samples, PLACES[rng.integers(len(PLACES))](samples, backgrounds, rng)]
        # A filter is not enough: standardising each band brings back whatever it has only turned down.
        if len(examples) % _TELEPHONED == 0:
            sounds.append(through_telephone(samples))
        views = [encoder.tokens(sound).half() for sound in sounds]
        examples.append(Example(views, [1 / len(views)] * len(views), targets[labels.index(clip.label)]))
    torch.manual_seed(0)
    head, epochs = new_head(examples, _WIDTH), max(_EPOCHS, min(_FEWEST_STEPS * _BATCH // len(rows), _FEWEST_STEPS))
    with tempfile.TemporaryDirectory() as scratch:
        settings = Optimisation(epochs, _BATCH, 2e-3, weight_decay=0.1)
        fit_head(head, examples, settings, Path(scratch), "", _STYLE, _MIXING)
    tensors = {name: value.numpy() for name, value in head.state_dict().items()}
    version = WHISPER_FORMAT if isinstance(encoder, WhisperEncoder) else FORMAT
    return AcousticHead(base, layers, labels, tensors, {"clips": len(rows), "speakers": speaker_digests(rows)}, version)
