"""Fits a `PoolingHead` on the tokens of a frozen encoder, which are computed once."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from affect_export.augment import Rng
from affect_export.recipe import Optimisation
from affect_export.train_loop import Job, new_accelerator, optimise
from affect_service.pooling import PoolingHead

_TOKENS = 16


class Example(NamedTuple):
    views: Sequence[Tensor]
    """Each (tokens, inputs): the clip as it is, or changed, or cut short."""
    shares: Sequence[float]
    """How often each view is drawn. They sum to 1."""
    target: Tensor  # (answers,)


def new_head(examples: Sequence[Example], width: int) -> PoolingHead:
    some = torch.cat([example.views[0] for example in examples[:: len(examples) // 500 + 1]]).float()
    head = PoolingHead(some.shape[1], width, 3 * width, len(examples[0].target))
    head.deviation, head.mean = some.std(0) + 1e-3, some.mean(0)
    return head


def fit_head(
    head: PoolingHead,
    examples: Sequence[Example],
    settings: Optimisation,
    folder: Path,
    identity: str,
    style: float,
    mixing: float,
    report: Callable[[], str] = lambda: "",
) -> list[float]:
    """Continues from the state in `folder`, if there is one. Returns each step's loss.

    `style` is the noise that each clip's channels get, in deviations. `mixing` is mixup's alpha, or 0 for none.
    """

    def batch_loss(model: nn.Module, batch: Sequence[int], rng: Rng) -> Tensor:
        chosen, device = [examples[index] for index in batch], head.mean.device
        tokens = torch.stack([_some_tokens(example, rng) for example in chosen]).to(device, torch.float32)
        targets = torch.stack([example.target for example in chosen]).to(device)
        if mixing:
            own = torch.from_numpy(rng.beta(mixing, mixing, (len(batch), 1))).to(targets)
            tokens, targets = tokens.roll(1, 0).lerp(tokens, own[..., None]), targets.roll(1, 0).lerp(targets, own)
        # Each channel is shifted and scaled, as by another voice or microphone.
        scale, shift = style * torch.randn(2, len(batch), 1, tokens.shape[2], device=device)
        tokens = tokens + scale * (tokens - head.mean) + shift * head.deviation
        return nn.functional.cross_entropy(model(tokens), targets)

    losses = optimise(Job(head, len(examples), batch_loss, identity, report), settings, folder, new_accelerator())
    head.cpu()
    return losses


def _some_tokens(example: Example, rng: Rng) -> Tensor:
    """One from each sixteenth of a view. Their mean stands for the whole, at a third of the work."""
    view = example.views[int(np.searchsorted(np.cumsum(example.shares[:-1]), rng.random()))]
    return view[((np.arange(_TOKENS) + rng.random(_TOKENS)) * len(view) / _TOKENS).astype(int).tolist()]
