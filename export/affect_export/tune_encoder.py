"""Trains the small model's encoder with its head, so that a room, noise or a microphone changes its tokens less.

On labels alone, the encoder overfits a few thousand clips. So each token is also drawn to the one that the untuned
encoder gave for the same instant of the unchanged clip.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from affect_export import small_model
from affect_export.augment import PLACES, Rng
from affect_export.pooling import Example, restyled
from affect_export.prefixes import Prefix, PrefixSet
from affect_export.scorer import Scorer
from affect_export.train_loop import Job
from affect_runtime.frontend import FRAMES_PER_S
from affect_runtime.graph.network import FRAMES_PER_TOKEN
from affect_service.pooling import PoolingHead

_UNCHANGED_SHARE = 0.15
_ANCHOR_WEIGHT = 6.0


class _Losses(nn.Module):
    def __init__(self, scorer: Scorer, head: PoolingHead, style: float) -> None:
        super().__init__()
        self.tower, self.head, self._style = small_model.audio_tower(scorer.thinker), head, style
        for name, value in self.tower.named_parameters():
            value.requires_grad_(name.startswith(("conv", "layers.")))  # the rest is unused, or the head replaces it

    def forward(self, prefixes: Sequence[Prefix], targets: Tensor, anchors: Sequence[Tensor | None]) -> Tensor:
        head, heard = self.head, small_model.tokens(self.tower, [prefix.features for prefix in prefixes])
        logits = torch.cat([head(restyled(tokens[None], head, self._style)) for tokens in heard])
        drifts = [
            ((tokens - _same_instants(anchor, prefix, len(tokens)).to(tokens)) / head.deviation).square().mean()
            for tokens, prefix, anchor in zip(heard, prefixes, anchors, strict=True)
            if anchor is not None
        ]
        return cross_entropy(logits, targets.to(logits)) + _ANCHOR_WEIGHT * sum(drifts) / len(prefixes)


def tuning(
    scorer: Scorer, head: PoolingHead, data: PrefixSet, examples: Sequence[Example], style: float, identity: str
) -> Job:
    """`examples` are `data`'s, and an utterance's first view is of it unchanged."""

    def draw(index: int, rng: Rng) -> Prefix:
        if rng.random() < _UNCHANGED_SHARE and (whole := data.whole(index)):
            return whole[1]
        return data.prefixes(index, rng, PLACES[rng.integers(len(PLACES))])[-1]

    def batch_loss(model: nn.Module, batch: Sequence[int], rng: Rng) -> Tensor:
        anchors = [examples[index].views[0] if data.is_speech(index) else None for index in batch]
        targets = torch.stack([examples[index].target for index in batch])
        loss: Tensor = model([draw(index, rng) for index in batch], targets, anchors)
        return loss

    return Job(_Losses(scorer, head, style), len(data), batch_loss, identity)


def _same_instants(anchor: Tensor, prefix: Prefix, count: int) -> Tensor:
    """The rows of the unchanged clip's tokens that stand for each of the prefix's."""
    rows = prefix.start_s * FRAMES_PER_S / FRAMES_PER_TOKEN + (np.arange(count) + 0.5) * prefix.speed
    return anchor[np.minimum(rows.astype(int), len(anchor) - 1)]
