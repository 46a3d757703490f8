"""Trains a belief model on labelled clips."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from affect_export import augment, omni, small_model
from affect_export.clips import Clip, label_set, select, select_some, speaker_digests
from affect_export.metrics import uar
from affect_export.prefixes import PrefixSet, prefix_loss, utterance_mel
from affect_export.recipe import OMNI, SMALL, Recipe
from affect_export.scorer import Scorer
from affect_export.task import check_labels
from affect_export.train_loop import STATE_FILE, Job, new_accelerator, optimise
from affect_export.utterances import load_utterances
from affect_runtime.errors import DataError
from affect_runtime.frontend import Floats
from affect_service.pretrained import is_omni, resolve

_PRETRAINED_RATE_SCALE = 0.06  # at four times this, Whisper's features are lost faster than they adapt
_REPORT_CLIPS = 400


def default_recipe(base: str | None) -> Recipe:
    return OMNI if base and is_omni(resolve(base, weights=False)) else SMALL


def training_labels(clips: Sequence[Clip], wanted: Sequence[str] | None) -> tuple[str, ...]:
    """The label set, checked against the training rows."""
    present = label_set(select_some(clips, "train", wanted))
    labels = tuple(wanted or present)
    if absent := [label for label in labels if label not in present]:
        raise DataError(f"No training row has the label {', '.join(absent)}. Check --labels.")
    return check_labels(labels)


def refuse_overwrite(out: Path) -> None:
    if out.exists() and not (out / STATE_FILE).exists() and (out.is_file() or any(out.glob("[!.]*"))):
        raise DataError(f"{out} is in use, and holds no unfinished run. Choose another --out, or delete it.")


def train(
    clips: Sequence[Clip],
    out: Path,
    recipe: Recipe,
    noise: Sequence[Clip] = (),
) -> list[float]:
    """Write a checkpoint to `out`, continuing an interrupted run there. Returns each step's loss.

    Only `train` rows change the weights. `noise` is mixed into speech, and teaches the veto.
    """
    refuse_overwrite(out)
    labels = training_labels(clips, recipe.labels)
    recipe, rows, noise = (
        replace(recipe, labels=labels),
        select(clips, "train", labels),
        select_some(noise, "train") if noise else [],
    )
    rng = np.random.default_rng(recipe.optimisation.seed)
    torch.manual_seed(recipe.optimisation.seed)
    accelerator, small = new_accelerator(), default_recipe(recipe.base) is SMALL
    if noise and not recipe.augment:
        raise DataError("--noise is mixed in by augmentation, which is off. Add --augment.")
    if small:
        scorer = small_model.small_scorer(recipe.base, recipe.encoder_layers or 2, labels, veto=bool(noise))
    else:
        folder, bf16 = resolve(recipe.base), accelerator.mixed_precision == "bf16"
        task = omni.omni_task(folder, labels)
        scorer = Scorer(omni.lora_thinker(folder, bf16, ("model", "audio_tower")), task)

    def examples(chosen: Sequence[Clip]) -> list[tuple[Floats, int]]:
        answers = [labels.index(clip.label) for clip in chosen]
        return list(zip(load_utterances(chosen), answers, strict=True))

    valid_rows = select(clips, "valid", labels)
    valid = examples([valid_rows[i] for i in rng.permutation(len(valid_rows))[:_REPORT_CLIPS]])
    backgrounds = augment.Backgrounds([clip.audio() for clip in noise], rng) if recipe.augment else None
    data = PrefixSet(scorer.task, examples(rows), recipe.sampled_prefixes, backgrounds)
    if small:
        small_model.standardise(scorer, [data.prefixes(i, rng)[-1].features for i in rng.permutation(len(rows))[:64]])

    def batch_loss(model: torch.nn.Module, batch: Sequence[int], rng: augment.Rng) -> torch.Tensor:
        prefixes = [prefix for index in batch for prefix in data.prefixes(index, rng)]
        return prefix_loss(model([prefix.features for prefix in prefixes]), prefixes)

    listing = [(clip.path.name, clip.label, clip.start_s, clip.end_s) for clip in (*rows, *noise)]
    job = Job(
        scorer,
        len(data),
        batch_loss,
        identity=hashlib.sha256(repr((recipe, listing)).encode()).hexdigest(),
        rate_scale=lambda name: _PRETRAINED_RATE_SCALE if small and small_model.is_pretrained(name) else 1.0,
        report=lambda: f"valid UAR {_whole_utterance_uar(scorer, valid):.1f}" if valid else "",
    )
    losses = optimise(job, recipe.optimisation, out, accelerator)
    if accelerator.is_main_process:
        provenance = {"recipe": asdict(recipe), "clips": len(rows), "speakers": speaker_digests(rows)}
        if not small:
            base = Path(recipe.base)
            scorer.thinker.peft_config["default"].base_model_name_or_path = str(
                base.resolve() if base.is_dir() else base
            )
        scorer.thinker.save_pretrained(out, **({} if small else {"save_embedding_layers": False}))
        replace(scorer.task, licence=recipe.licence or scorer.task.licence, provenance=provenance).save(out)
        (out / STATE_FILE).unlink()
    return losses


@torch.no_grad()
def _whole_utterance_uar(scorer: Scorer, examples: Sequence[tuple[Floats, int]]) -> float:
    task = scorer.task
    logits = [scorer([task.front_end.features(utterance_mel(samples, task))]) for samples, _ in examples]
    return uar([answer for _, answer in examples], torch.cat(logits)[:, : len(task.labels)].argmax(1).tolist())
