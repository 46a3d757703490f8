"""Trains a belief model on labelled clips."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from affect_export.clips import Clip, select, select_some, speaker_digests, training_labels
from affect_export.recipe import BUILTIN_BASE, OMNI, SMALL, SMALL_ADAPTED, Recipe
from affect_export.train_loop import STATE_FILE, new_accelerator, refuse_overwrite
from affect_export.train_omni import train_omni
from affect_export.train_small import train_small
from affect_export.training_run import Run
from affect_runtime.errors import DataError
from affect_service.pretrained import is_omni, resolve


def default_recipe(base: str | None) -> Recipe:
    if base == BUILTIN_BASE:
        return SMALL_ADAPTED
    return OMNI if base and is_omni(resolve(base, weights=False)) else SMALL


def train(clips: Sequence[Clip], out: Path, recipe: Recipe, noise: Sequence[Clip] = ()) -> list[float]:
    """Write a checkpoint to `out`, continuing an interrupted run there. Returns each step's loss.

    Only `train` rows change the weights. `noise` is mixed into speech, and teaches the veto.
    """
    refuse_overwrite(out)
    labels = training_labels(clips, recipe.labels)
    recipe, rows = replace(recipe, labels=labels), select(clips, "train", labels)
    noise = select_some(noise, "train") if noise else []
    if noise and not recipe.augment:
        raise DataError("--noise is mixed in by augmentation, which is off. Add --augment.")
    torch.manual_seed(recipe.optimisation.seed)
    listing = [(clip.path.name, clip.label, clip.start_s, clip.end_s) for clip in (*rows, *noise)]
    identity = hashlib.sha256(repr((recipe, listing, *filter(None, [recipe.teacher]))).encode()).hexdigest()
    run = Run(recipe, labels, rows, select(clips, "valid", labels), noise, out, identity)
    scorer, losses = (train_omni if default_recipe(recipe.base) is OMNI else train_small)(run)
    if new_accelerator().is_main_process:
        task = scorer.task
        speakers = sorted({*speaker_digests(rows), *task.provenance.get("speakers", [])})
        provenance = {"recipe": asdict(recipe), "clips": len(rows), "speakers": speakers}
        scorer.thinker.save_pretrained(out, save_embedding_layers=False)
        replace(task, licence=recipe.licence or task.licence, provenance=provenance).save(out)
        (out / STATE_FILE).unlink()
    return losses
