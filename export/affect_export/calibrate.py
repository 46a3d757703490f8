"""Fits a bundle's temperature, its risk, gain and policy heads, and its `reliable` threshold."""

import hashlib
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy import optimize, special, stats

import sdk
from affect_export.bundling import write_bundle
from affect_export.checkpoint import Checkpoint
from affect_export.clips import Clip, select, select_some, speaker_digests
from affect_export.recipe import Recipe
from affect_export.reliability import RISK, Steps, fit_reliability
from affect_export.second_model import SecondModel, consult
from affect_export.stopping import COMMIT, REINTERPRET, WAIT, Heads, fit_policy
from affect_export.torch_onnx import export_module
from affect_export.traces import Trace, record_traces
from affect_export.train import train
from affect_runtime.bundle import DETECTOR_FILE, Calibration
from affect_runtime.errors import DataError
from affect_runtime.files import staged
from affect_runtime.frontend import Floats
from affect_runtime.trajectory import softmax

_FEWEST_UTTERANCES = 20
_BOUND_CONFIDENCE = 0.9


def unseen_traces(model: sdk.Model, clips: Sequence[Clip], second: SecondModel | None) -> list[Trace]:
    """Traces of the `valid` rows."""
    rows = select_some(clips, "valid", model.labels)
    _refuse_seen(rows, model.manifest.provenance.get("speakers", []), str(model.path))
    if second:
        _refuse_seen(rows, second.speakers, second.name)
    return record_traces(model, rows)


def out_of_fold_traces(
    model: sdk.Model, clips: Sequence[Clip], second: SecondModel | None, folds: int, noise: Sequence[Clip]
) -> list[Trace]:
    """The paper's scheme: repeat the bundle's training without each fold of the `train` rows, and trace that fold."""
    rows, manifest = select_some(clips, "train", model.labels), model.manifest
    groups = [clip.speaker or clip.origin for clip in rows]
    fold_of = {group: index % max(folds, 1) for index, group in enumerate(sorted(set(groups)))}
    if not 2 <= folds <= len(fold_of):
        raise DataError(f"--folds must be from 2 to the number of speakers, which is {len(fold_of)}.")
    if "recipe" not in manifest.provenance:
        raise DataError(f"{model.path} was not trained by `affect-export train`. Calibrate it without --folds.")
    if manifest.veto and not select(noise, "train"):
        raise DataError(f"{model.path} was trained with --noise. Pass the same --noise to repeat its training.")
    if second:
        _refuse_seen(rows, second.speakers, second.name)
    traces = []
    for fold in range(folds):
        held = [clip for clip, group in zip(rows, groups, strict=True) if fold_of[group] == fold]
        rest = [clip for clip, group in zip(rows, groups, strict=True) if fold_of[group] != fold]
        with tempfile.TemporaryDirectory() as scratch:
            checkpoint, bundle = Path(scratch, "checkpoint"), Path(scratch, "bundle")
            train(rest, checkpoint, Recipe.from_provenance(manifest.provenance), noise)
            write_bundle(Checkpoint(checkpoint), bundle, manifest.precision, model.path / DETECTOR_FILE, rest)
            traces += record_traces(sdk.load_model(bundle, model.device), held)
    return traces


def calibrate(
    model: sdk.Model, traces: Sequence[Trace], second: SecondModel | None, reliable_error: float
) -> Calibration:
    """Fit on `traces` and update the bundle. It stays whole if this is interrupted."""
    if len(traces) < _FEWEST_UTTERANCES:
        raise DataError(f"Speech was found in {len(traces)} clips. Calibrate on {_FEWEST_UTTERANCES} or more.")
    temperature = fit_temperature(traces)
    traces = [_tempered(trace, temperature) for trace in traces]
    if second:  # after tempering, as a reasoner reads the trajectory
        traces = consult(second, traces, model.labels)
    torch.manual_seed(0)
    steps = Steps.of(traces)
    reliability, odds = fit_reliability(steps)
    heads = Heads(reliability, fit_policy(traces, steps, odds))
    costs = torch.tensor([[sdk.Costs.wait_per_s, sdk.Costs.remote, 0.0]])
    stops, _ = _stops(traces, heads.policy(steps.states, odds, costs.expand(len(odds), 3))[0])
    risks, wrong = odds[stops, RISK].numpy(), steps.outcomes[stops, RISK].numpy()
    threshold = reliable_threshold(risks, wrong, reliable_error)
    measured = {
        "utterances": len(traces),
        "accuracy": round(100 * (1 - float(wrong.mean())), 1),
        "reliable_error_target": reliable_error,
        "reliable_share": round(100 * float(np.mean(risks < threshold)), 1),
    }
    remote_threshold = 0.0
    if second:
        with_remote = (costs + torch.tensor([0, 0, 1])).expand(len(odds), 3)
        _, escalated = _stops(traces, heads.policy(steps.states, odds, with_remote)[0])
        second_risks = np.array([1 - trace.second_confidence for trace in traces], np.float32)
        second_wrong = np.array([trace.second_answer != trace.answer for trace in traces], np.float32)
        # Over the utterances that it will be asked about, which are the hard ones.
        remote_threshold = reliable_threshold(second_risks[escalated], second_wrong[escalated], reliable_error)
        measured["second_model_accuracy"] = round(100 * (1 - float(second_wrong.mean())), 1)
        measured["escalated_share"] = round(100 * float(np.mean(escalated)), 1)
    graph = export_module(heads, {"state": steps.states[:1].clone(), "costs": costs}, ["risk", "gain", "actions"])
    name = f"reliability-{hashlib.sha256(graph).hexdigest()[:8]}.onnx"
    calibration = Calibration(name, temperature, threshold, second.name if second else None, measured, remote_threshold)
    _install(model, graph, calibration)
    return calibration


def fit_temperature(traces: Sequence[Trace]) -> float:
    """Minimises the log loss of every belief at which a decision could be made."""
    pairs = [(moment.beliefs[-1], trace.answer) for trace in traces for moment in trace.moments if moment.is_speech]
    logs, answers = _log(np.stack([belief for belief, _ in pairs])), [answer for _, answer in pairs]

    def loss(temperature: float) -> float:
        return -float(special.log_softmax(logs / temperature, 1)[np.arange(len(logs)), answers].mean())

    return float(optimize.minimize_scalar(loss, bounds=(0.25, 10), method="bounded").x)


def reliable_threshold(risks: Floats, wrong: Floats, error: float) -> float:
    """The highest risk below which the Clopper-Pearson upper bound on the error rate meets `error`, or 0."""
    order = np.argsort(risks)
    errors, count = np.cumsum(wrong[order]), np.arange(1, len(risks) + 1)
    meets = stats.beta.ppf(_BOUND_CONFIDENCE, errors + 1, np.maximum(count - errors, 1e-9)) <= error
    return float(risks[order][meets][-1]) if meets.any() else 0.0


def _refuse_seen(rows: Sequence[Clip], trained_on: Sequence[str], name: str) -> None:
    for clip in rows:
        if set(speaker_digests([clip])) & set(trained_on):
            raise DataError(
                f"{name} was trained on speaker {clip.speaker} ({clip.origin}), so it would look too good. "
                "Calibrate on other speakers."
            )


def _log(beliefs: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(beliefs, 1e-30)))


def _tempered(trace: Trace, temperature: float) -> Trace:
    moments = (moment._replace(beliefs=softmax(_log(moment.beliefs) / temperature)) for moment in trace.moments)
    return replace(trace, moments=tuple(moments))


def _stops(traces: Sequence[Trace], action_costs: torch.Tensor) -> tuple[list[int], list[bool]]:
    """The row at which each trace stops waiting, and whether it then escalates."""
    acts = (action_costs.argmin(1) != WAIT).tolist()
    stops, first = [], 0
    for trace in traces:
        rows = enumerate(trace.moments, first)
        stops.append(next(row for row, moment in rows if moment.is_speech and (moment.ended or acts[row])))
        first += len(trace.moments)
    return stops, (action_costs[stops, REINTERPRET] < action_costs[stops, COMMIT]).tolist()


def _install(model: sdk.Model, graph: bytes, calibration: Calibration) -> None:
    folder, manifest = model.path, model.manifest
    old = manifest.calibration.heads_file if manifest.calibration else None
    with staged(folder / calibration.heads_file) as draft:
        draft.write_bytes(graph)
    checksums = {name: digest for name, digest in manifest.checksums.items() if name != old}
    # Quality was measured under the old policy.
    manifest = replace(manifest, calibration=calibration, quality={}, checksums=checksums)
    manifest.with_files(folder, calibration.heads_file).save(folder)
    if old and old != calibration.heads_file:
        (folder / old).unlink()
