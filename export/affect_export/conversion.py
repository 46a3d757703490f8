"""Writes a checkpoint's weights at a precision, in one pass over sample audio with one matrix in memory.

All the audio goes through each layer together. So each matrix is rounded knowing its real inputs,
errors from earlier layers included, and the pass ends with the beliefs that the bundle should give.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from affect_export.checkpoint import Checkpoint, NetworkWeights
from affect_export.quantise import stored_matrix
from affect_runtime.frontend import Floats
from affect_runtime.graph.network import (
    FRAMES_PER_TOKEN,
    MASKED,
    Architecture,
    Packing,
    causal_mask,
    decode,
    embed_step,
)
from affect_runtime.graph.packing import pack_blocks, slot_frames
from affect_runtime.graph.torch_ops import TorchOps
from affect_runtime.matrices import float_matrix
from affect_runtime.selfcheck import split_blocks
from affect_runtime.weights import WeightWriter

_ATTENTION_ROWS = 256


class _Converter(TorchOps):
    """Stores each matrix as the pass reaches it, and goes on with the stored form."""

    def __init__(
        self, floats: Mapping[str, Tensor], suffix: Tensor, writer: WeightWriter, precision: str, bar: "tqdm[None]"
    ) -> None:
        super().__init__(floats)
        self._suffix, self._writer, self._precision, self._bar = suffix, writer, precision, bar

    def weight(self, name: str) -> Tensor:
        return self._suffix if name == "suffix" else super().weight(name)

    def product(self, name: str, x: Tensor) -> Tensor:
        stored = stored_matrix(name, self.weights[f"{name}.weight"], x, self._precision)
        self._writer.add(stored)
        self._bar.update()
        return x @ torch.from_numpy(float_matrix(stored, name))

    def attention(
        self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, heads: int, kv_heads: int, size: int
    ) -> Tensor:
        """Clips never see each other, so leave out the keys that are masked for a whole run of rows."""
        assert bias is not None
        parts = []
        for rows, mask in zip(q.split(_ATTENTION_ROWS), bias.split(_ATTENTION_ROWS), strict=True):
            seen = (mask == 0).any(0)
            parts.append(super().attention(rows, k[seen], v[seen], mask[:, seen], heads, kv_heads, size))
        return torch.cat(parts)


@torch.inference_mode()
def convert(checkpoint: Checkpoint, folder: Path, precision: str, check: Floats, samples: Sequence[Floats]) -> None:
    """`check` and each of `samples` are an utterance's features, (frames, mels)."""
    task, arch, floats = checkpoint.task, checkpoint.architecture, NetworkWeights(checkpoint)
    block = task.front_end.block_frames
    # Within a block, with one kept, and with one already in the cache.
    check_frames = [frames for frames in (block * 3 // 10, block * 7 // 4, block * 9 // 4) if frames <= len(check)]
    text = checkpoint.tensor("model.embed_tokens.weight")[[*task.prompt_ids, *task.suffix_ids]]
    prompt_text, suffix = text.split([len(task.prompt_ids), len(task.suffix_ids)])
    prompt = _prompt_cache(TorchOps(floats), arch, prompt_text)
    with WeightWriter(folder) as writer, tqdm(desc="converting", total=arch.matrices) as bar:
        utterances = [*(check[:frames] for frames in check_frames), *samples]
        logits = _answer(_Converter(floats, suffix, writer, precision, bar), arch, utterances, block, prompt)
        for name in floats:
            if name not in writer.entries:
                writer.add({name: floats[name].numpy()})
        writer.add(
            {
                "prompt": prompt.numpy(),
                "suffix": suffix.numpy(),
                "check.features": check[: check_frames[-1]],
                "check.frames": np.array(check_frames, np.float32),
                "check.logits": logits[: len(check_frames)].numpy(),
            }
        )


def _prompt_cache(ops: TorchOps, arch: Architecture, text: Tensor) -> Tensor:
    """In full precision: a prompt's first token has the largest activations of all."""
    positions, mask = torch.arange(len(text)), torch.from_numpy(causal_mask(0, len(text)))
    cache: Tensor = decode(ops, arch, text, positions, mask, positions[-1:], torch.zeros(0, *arch.kv_shape))[1]
    return cache


def _answer(
    ops: TorchOps, arch: Architecture, utterances: Sequence[Floats], block_frames: int, prompt: Tensor
) -> Tensor:
    """Logits (utterances, answers) from one pass over them all."""
    split = [split_blocks(features, block_frames) for features in utterances]
    blocks = [block for parts in split for block in parts]
    packed, owned = pack_blocks(blocks, sum(slot_frames(len(block)) for block in blocks))
    tokens, remaining = len(packed["mel"]) // FRAMES_PER_TOKEN, iter(owned)
    suffix = range(tokens, tokens + len(ops.weight("suffix")))
    orders = [torch.tensor([*(row for _ in parts for row in next(remaining)), *suffix]) for parts in split]
    packing = Packing(*(torch.from_numpy(packed[name]) for name in Packing._fields))
    x = embed_step(ops, arch, torch.from_numpy(packed["mel"]), packing, torch.cat(orders))

    lengths = torch.tensor([len(order) for order in orders])
    owner, mask = torch.repeat_interleave(lengths), torch.from_numpy(causal_mask(len(prompt), len(x)))
    mask[:, len(prompt) :][owner[:, None] != owner] = MASKED
    positions = len(prompt) + torch.cat([torch.arange(len(order)) for order in orders])
    # Reading out every row gives the last layer as many samples as the others.
    logits: Tensor = decode(ops, arch, x, positions, mask, torch.arange(len(x)), prompt)[0]
    return logits[lengths.cumsum(0) - 1]
