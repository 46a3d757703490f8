"""Writes a checkpoint as a bundle."""

import shutil
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np

from affect_export.checkpoint import Checkpoint
from affect_export.clips import Clip
from affect_export.conversion import convert
from affect_export.prefixes import utterance_mel
from affect_export.task import Task
from affect_export.utterances import silero_path, trim
from affect_runtime.bundle import BUILTIN, DECODER_FILE, DETECTOR_FILE, ENCODER_FILE, Manifest
from affect_runtime.detector import Detector
from affect_runtime.errors import DataError
from affect_runtime.files import staged
from affect_runtime.frontend import FRAMES_PER_S, Floats
from affect_runtime.graph.onnx_graphs import decoder_graph, encoder_graph
from affect_runtime.graph.onnx_ops import OnnxOps
from affect_runtime.media import read_audio
from affect_runtime.weights import Weights
from sdk.options import DEMO


def write_bundle(
    checkpoint: Checkpoint,
    out: Path,
    precision: str,
    detector: Path = BUILTIN / DETECTOR_FILE,
    clips: Sequence[Clip] = (),
    sample_s: float = 120,
) -> Manifest:
    """`out` appears whole or not at all. Quantisation listens to `sample_s` of `clips`, and to the demo sample."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise DataError(f"{out} already exists. Choose another --out, or delete it.")
    Detector(detector)
    task, arch = checkpoint.task, checkpoint.architecture
    samples = _sample_features(task, clips, sample_s) if precision.startswith("int") else []
    with staged(out) as draft:
        draft.mkdir()
        convert(checkpoint, draft, precision, _features(task, read_audio(DEMO, 0.4)), samples)
        graphs = {
            ENCODER_FILE: encoder_graph(OnnxOps(Weights(draft)), arch, task.front_end.mels),
            DECODER_FILE: decoder_graph(OnnxOps(Weights(draft)), arch, len(task.answer_ids)),
        }
        for name, graph in graphs.items():
            (draft / name).write_bytes(graph.SerializeToString())
        shutil.copyfile(detector, draft / DETECTOR_FILE)
        provenance = {**task.provenance, "exporter": version("affect-sdk")}
        manifest = Manifest(
            task.labels, task.has_veto, precision, arch, task.front_end, task.schedule, task.licence, provenance
        )
        manifest = manifest.with_files(draft, *sorted(path.name for path in draft.iterdir()))
        manifest.save(draft)
    return manifest


def _features(task: Task, samples: Floats) -> Floats:
    return task.front_end.features(utterance_mel(samples, task))


def _sample_features(task: Task, clips: Sequence[Clip], sample_s: float) -> list[Floats]:
    chosen: list[Floats] = []
    detector = Detector(silero_path())
    for index in np.random.default_rng(0).permutation(len(clips)).tolist():
        if sum(map(len, chosen)) >= sample_s * FRAMES_PER_S:
            break
        chosen.append(_features(task, trim(clips[index].audio(), detector)))
    return chosen
