"""Fits a bundle's temperature and its risk, gain and policy heads, and measures them for sessions to plan from."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import sdk
from affect_export.aims import Aims
from affect_export.bundling import write_bundle
from affect_export.channels import changed
from affect_export.checkpoint import Checkpoint
from affect_export.clips import Clip, select, select_some, speaker_digests
from affect_export.operating_point import default_wait_cost, measure, trade_off
from affect_export.recipe import OMNI, Recipe
from affect_export.reliability import Steps, fit_reliability
from affect_export.second_model import SecondModel, consult
from affect_export.small_model import SMALL_SCHEDULE
from affect_export.stopping import Heads, fit_policy, rehearse
from affect_export.tempering import fit_tempering, unfamiliar
from affect_export.torch_onnx import export_module
from affect_export.traces import FEWEST_UTTERANCES, Trace, record_traces, uncalibrated
from affect_export.train import default_recipe, train
from affect_runtime.adaptation import scores
from affect_runtime.backends.base import HEAD_OUTPUTS
from affect_runtime.bundle import DETECTOR_FILE, Calibration, Defaults
from affect_runtime.errors import DataError
from affect_runtime.files import staged
from affect_runtime.frontend import Floats
from affect_runtime.planning import make_plan
from affect_runtime.tables import Tables

_MOST_COPIES = 500
_FEWEST_OF_A_LABEL = 10


def unseen_traces(model: sdk.Model, clips: Sequence[Clip], second: SecondModel | None) -> list[Trace]:
    """Traces of the `valid` rows, at temperature 1."""
    rows = select_some(clips, "valid", model.labels)
    _refuse_seen(rows, model.manifest.provenance.get("speakers", []), str(model.path))
    if second:
        _refuse_seen(rows, second.speakers, second.name)
    return record_traces(uncalibrated(model), rows)


def degraded_traces(model: sdk.Model, traces: Sequence[Trace]) -> list[Trace]:
    """Of copies of the same clips that sound unfamiliar. They fit one number, so some hundreds are enough."""
    clips = [trace.heard.clip for trace in traces]
    chosen = [clips[index] for index in np.random.default_rng(0).permutation(len(clips))[:_MOST_COPIES]]
    return record_traces(uncalibrated(model), changed(chosen, unfamiliar), "streaming degraded copies")


def out_of_fold_traces(
    model: sdk.Model, clips: Sequence[Clip], second: SecondModel | None, folds: int, noise: Sequence[Clip]
) -> tuple[list[Trace], list[Trace]]:
    """The paper's scheme: repeat the bundle's training without each fold of the `train` rows, and trace that fold.

    The second list is of degraded copies.
    """
    rows, manifest = select_some(clips, "train", model.labels), model.manifest
    groups = [clip.speaker or clip.origin for clip in rows]
    fold_of = {group: index % max(folds, 1) for index, group in enumerate(sorted(set(groups)))}
    if not 2 <= folds <= len(fold_of):
        raise DataError(f"--folds must be from 2 to the number of speakers, which is {len(fold_of)}.")
    if "recipe" not in manifest.provenance:
        raise DataError(f"{model.path} was not trained by `affect-export train`. Calibrate it without --folds.")
    recipe = Recipe.from_provenance(manifest.provenance)
    # Each earlier way of training the small model had a schedule of its own.
    if manifest.schedule != SMALL_SCHEDULE and default_recipe(recipe.base) is not OMNI:
        raise DataError(
            f"{model.path} was trained by an earlier release, in a way that this one cannot repeat. "
            "Calibrate it on valid rows, without --folds, or train it again."
        )
    if manifest.veto and not select(noise, "train"):
        raise DataError(f"{model.path} was trained with --noise. Pass the same --noise to repeat its training.")
    if second:
        _refuse_seen(rows, second.speakers, second.name)
    traces, degraded = [], []
    for fold in range(folds):
        held = [clip for clip, group in zip(rows, groups, strict=True) if fold_of[group] == fold]
        rest = [clip for clip, group in zip(rows, groups, strict=True) if fold_of[group] != fold]
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint, bundle = Path(scratch, "checkpoint"), Path(scratch, "bundle")
            train(rest, checkpoint, recipe, noise)
            write_bundle(Checkpoint(checkpoint), bundle, manifest.precision, model.path / DETECTOR_FILE, rest)
            stand_in = sdk.load_model(bundle, model.device)
            traces += (own := record_traces(stand_in, held))
            degraded += degraded_traces(stand_in, own)
    return traces, degraded


def calibrate(
    model: sdk.Model,
    traces: Sequence[Trace],
    second: SecondModel | None,
    aims: Aims | None = None,
    degraded: Sequence[Trace] | None = None,
) -> Calibration:
    """Fit on `traces` and update the bundle. It stays whole if this is interrupted.

    Pass `degraded` if `traces` came from other models than this one.
    """
    if len(traces) < FEWEST_UTTERANCES:
        raise DataError(f"Speech was found in {len(traces)} clips. Calibrate on {FEWEST_UTTERANCES} or more.")
    aims = aims or Aims()
    tempering, traces = fit_tempering(traces, degraded_traces(model, traces) if degraded is None else degraded)
    if second:  # after tempering, as a reasoner reads the trajectory
        traces = consult(second, traces, model.labels)
    torch.manual_seed(0)
    steps = Steps.of(traces)
    reliability, odds = fit_reliability(steps)
    heads = Heads(reliability, fit_policy(traces, steps, odds, aims))
    rehearsal = rehearse(traces, steps, odds, heads.policy)
    graph = export_module(heads, {"state": steps.states[:1].clone(), "costs": torch.ones(1, 3)}, list(HEAD_OUTPUTS))
    tables = Tables(tempering.familiarity, rehearsal, _typical_scores(traces)).to_bytes()
    heads_file, tables_file = f"reliability-{_digest(graph)}.onnx", f"tables-{_digest(tables)}.npz"
    calibration = Calibration(
        heads_file,
        tempering.temperature,
        0.0,
        second.name if second else None,
        length_exponent=tempering.length_exponent,
        tables_file=tables_file,
        defaults=Defaults(default_wait_cost(traces, rehearsal, aims), aims.escalate, aims.reliable_error),
        assurance=aims.assurance,
    )
    alone, helped = (make_plan(calibration, rehearsal, sdk.Costs(), sdk.Goals(), remote) for remote in (False, True))
    calibration = replace(
        calibration,
        reliable_risk=alone.reliable_risk,
        remote_reliable_risk=helped.remote_reliable_risk,
        measured=measure(traces, rehearsal, alone, helped if second else None)
        | {
            "reliable_error_target": aims.reliable_error,
            "unfamiliar_softening": round(float(tempering.familiarity.softenings[-1]), 2),
            "trade_off": trade_off(traces, rehearsal, calibration),
        },
    )
    _install(model, {heads_file: graph, tables_file: tables}, calibration)
    return calibration


def _typical_scores(traces: Sequence[Trace]) -> Floats | None:
    """None if a label has too few utterances to tell."""
    heard = scores(np.stack([trace.moments[-1].beliefs[-1] for trace in traces]))
    by_label = [heard[[trace.answer == label for trace in traces]] for label in range(heard.shape[1])]
    return np.stack([own.mean(0) for own in by_label]) if min(map(len, by_label)) >= _FEWEST_OF_A_LABEL else None


def _refuse_seen(rows: Sequence[Clip], trained_on: Sequence[str], name: str) -> None:
    for clip in rows:
        if set(speaker_digests([clip])) & set(trained_on):
            raise DataError(
                f"{name} was trained on speaker {clip.speaker} ({clip.origin}), so it would look too good. "
                "Calibrate on other speakers."
            )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def _install(model: sdk.Model, files: dict[str, bytes], calibration: Calibration) -> None:
    folder, manifest, before = model.path, model.manifest, model.manifest.calibration
    old = [name for name in (before.heads_file, before.tables_file) if name and name not in files] if before else []
    for name, content in files.items():
        with staged(folder / name) as draft:
            draft.write_bytes(content)
    checksums = {name: digest for name, digest in manifest.checksums.items() if name not in old}
    # Quality was measured under the old policy.
    manifest = replace(manifest, calibration=calibration, quality={}, checksums=checksums)
    manifest.with_files(folder, *files).save(folder)
    for name in old:
        (folder / name).unlink()
