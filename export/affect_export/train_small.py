"""Trains the small model: a pooling head on frozen Whisper layers, written into a Thinker."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from affect_export import small_model
from affect_export.augment import PLACES, Rng
from affect_export.pooling import Example, fit_head, new_head
from affect_export.prefixes import PrefixSet
from affect_export.recipe import BUILTIN_BASE, Recipe
from affect_export.scorer import Scorer
from affect_export.training_run import Run
from affect_runtime.bundle import BUILTIN, open_bundle
from affect_runtime.errors import DataError
from affect_service.acoustic import AcousticHead, AcousticModel

_STYLE = 0.1
_WHOLE_SHARE = 0.2
_TEACHER_SHARE = 0.7


def train_small(run: Run) -> tuple[Scorer, list[float]]:
    recipe, builtin = run.recipe, open_bundle(BUILTIN) if run.recipe.base == BUILTIN_BASE else None
    if builtin and recipe.encoder_layers:
        raise DataError("The built-in model's layers are fixed. Leave out --encoder-layers.")
    teacher = _teacher(Path(recipe.teacher), run.labels) if recipe.teacher else None
    origin = Recipe.from_provenance(builtin.provenance) if builtin else recipe
    scorer = small_model.small_scorer(origin.base, origin.encoder_layers or 2, run.labels, veto=bool(run.noise))
    rng = np.random.default_rng(recipe.optimisation.seed)
    features, describe = run.progress(scorer.task, rng)
    valid = [small_model.encode(scorer, [one])[0].float() for one in features]
    data = run.prefix_set(scorer.task, min(recipe.sampled_prefixes, 1), rng)
    examples = [
        _example(scorer, data, index, max(recipe.sampled_prefixes, 1), teacher, rng)
        for index in tqdm(range(len(data)), "encoding")
    ]
    head = new_head(examples, small_model.WIDTH)
    if builtin:
        small_model.start_from_bundle(head, BUILTIN, builtin, run.labels)
        scorer.task = replace(scorer.task, licence=builtin.licence, provenance=builtin.provenance)

    def report() -> str:
        return describe([head(tokens.to(head.mean.device)) for tokens in valid])

    losses = fit_head(head, examples, recipe.optimisation, run.out, run.identity, _STYLE, mixing=0, report=report)
    small_model.install(scorer, head)
    return scorer, losses


def _teacher(path: Path, labels: Sequence[str]) -> AcousticModel:
    head = AcousticHead.load(path)
    if set(head.labels) != set(labels):
        raise DataError(f"The teacher answers {', '.join(head.labels)}. Train it on: {', '.join(labels)}.")
    return AcousticModel(head)


def _example(
    scorer: Scorer, data: PrefixSet, index: int, draws: int, teacher: AcousticModel | None, rng: Rng
) -> Example:
    """The utterance as it is, and prefixes of it weighted as in Eq. 5, each draw in another place."""
    task, places = scorer.task, [PLACES[(index * draws + draw) % len(PLACES)] for draw in range(draws)]
    prefixes = [prefix for place in places for prefix in data.prefixes(index, rng, place)]
    target: Tensor = torch.eye(len(task.answer_ids))[prefixes[0].answer]
    features, shares = [prefix.features for prefix in prefixes], [prefix.weight / draws for prefix in prefixes]
    if whole := data.whole(index):
        features, shares = [whole[1], *features], [_WHOLE_SHARE, *((1 - _WHOLE_SHARE) * share for share in shares)]
        if teacher:
            belief = teacher.probabilities(whole[0])
            target = target.lerp(torch.tensor([*map(belief.get, task.labels), *[0] * task.has_veto]), _TEACHER_SHARE)
    return Example(small_model.encode(scorer, features), shares, target)
