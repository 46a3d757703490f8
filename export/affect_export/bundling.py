"""Writes a checkpoint as a bundle."""

import shutil
from collections.abc import Iterator
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import torch

from affect_export.checkpoint import Checkpoint, NetworkWeights
from affect_export.quantise import stored_tensors
from affect_runtime.bundle import BUILTIN, DECODER_FILE, DETECTOR_FILE, ENCODER_FILE, Manifest
from affect_runtime.detector import Detector
from affect_runtime.errors import DataError
from affect_runtime.files import staged
from affect_runtime.frontend import Floats
from affect_runtime.graph.network import causal_mask, decode
from affect_runtime.graph.onnx_graphs import decoder_graph, encoder_graph
from affect_runtime.graph.onnx_ops import OnnxOps
from affect_runtime.graph.torch_ops import TorchOps
from affect_runtime.weights import write_weights


def write_bundle(
    checkpoint: Checkpoint, out: Path, precision: str, detector: Path = BUILTIN / DETECTOR_FILE
) -> Manifest:
    """`out` appears whole or not at all."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise DataError(f"{out} already exists. Choose another --out, or delete it.")
    Detector(detector)
    task, arch, floats = checkpoint.task, checkpoint.architecture, NetworkWeights(checkpoint)
    with staged(out) as draft:
        draft.mkdir()
        weights = write_weights(draft, chain(stored_tensors(floats, precision), _prompt_tensors(checkpoint, floats)))
        graphs = {
            ENCODER_FILE: encoder_graph(OnnxOps(weights), arch, task.front_end.mels),
            DECODER_FILE: decoder_graph(OnnxOps(weights), arch, len(task.answer_ids)),
        }
        for name, graph in graphs.items():
            (draft / name).write_bytes(graph.SerializeToString())
        shutil.copyfile(detector, draft / DETECTOR_FILE)
        provenance = {**task.provenance, "exporter": version("affect-sdk")}
        manifest = Manifest(
            task.labels,
            task.has_veto,
            precision,
            arch,
            task.front_end,
            task.schedule,
            task.licence,
            provenance,
        )
        manifest = manifest.with_files(draft, *sorted(path.name for path in draft.iterdir()))
        manifest.save(draft)
    return manifest


def _prompt_tensors(checkpoint: Checkpoint, floats: NetworkWeights) -> Iterator[tuple[str, Floats]]:
    """The prompt's keys and values, computed once in full precision, and the suffix's embeddings."""
    task, arch = checkpoint.task, checkpoint.architecture
    rows = len(task.prompt_ids)
    text = checkpoint.tensor("model.embed_tokens.weight")[[*task.prompt_ids, *task.suffix_ids]]
    positions, mask = torch.arange(rows), torch.from_numpy(causal_mask(0, rows))
    _, prompt = decode(
        TorchOps(floats), arch, text[:rows], positions, mask, positions[-1:], torch.zeros(0, *arch.kv_shape)
    )
    yield "prompt", prompt.numpy()
    yield "suffix", text[rows:].numpy()
