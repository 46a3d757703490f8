"""Lays several blocks side by side in one encoder pass of a fixed size, with the results of separate passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect_runtime.frontend import Floats
from affect_runtime.graph.network import FRAMES_PER_TOKEN, MASKED, Architecture, causal_mask, token_count

Feed = dict[str, NDArray[Any]]

_SIZES = 8


def slot_frames(frames: int) -> int:
    """A block starts on a token's edge, and has a frame of zeros after it for the convolutions."""
    return (frames // FRAMES_PER_TOKEN + 1) * FRAMES_PER_TOKEN


def pack_blocks(blocks: Sequence[Floats], frames: int) -> tuple[Feed, list[range]]:
    """`encode`'s mel and its `Packing`, by field name, and the rows of its result that each block owns."""
    mel, real = np.zeros((frames, blocks[0].shape[1]), np.float32), np.zeros((frames, 1), np.float32)
    positions, owner = np.zeros(frames // 2, np.int32), np.full(frames // 2, -1)
    start, rows = 0, []
    for number, block in enumerate(blocks):
        mel[start : start + len(block)], real[start : start + len(block)] = block, 1
        halved = np.arange((len(block) + 1) // 2)
        positions[start // 2 + halved], owner[start // 2 + halved] = halved, number
        first = start // FRAMES_PER_TOKEN
        rows.append(range(first, first + token_count(len(block))))
        start += slot_frames(len(block))
    mask = np.where(owner[:, None] == owner, np.float32(0), np.float32(MASKED))
    return {"mel": mel, "real": real, "frame_positions": positions, "frame_mask": mask}, rows


@dataclass(frozen=True)
class FixedShapes:
    """The few sizes in which a GPU runs a step, so that each can be one CUDA graph."""

    arch: Architecture
    mels: int
    block_frames: int
    suffix_rows: int
    capacity: int
    answers: int

    @property
    def sizes(self) -> list[int]:
        """In packed frames. The largest holds a finished block and an unfinished one."""
        unit = slot_frames(2 * self.block_frames // _SIZES)
        return [unit * count for count in range(1, -(-2 * slot_frames(self.block_frames) // unit) + 1)]

    def tensors(self, frames: int) -> dict[str, tuple[type, tuple[int, ...]]]:
        """The type and shape of every input and output of the encoder and the decoder, at one size."""
        rows = frames // FRAMES_PER_TOKEN + self.suffix_rows
        return {
            "mel": (np.float32, (frames, self.mels)),
            "real": (np.float32, (frames, 1)),
            "frame_positions": (np.int32, (frames // 2,)),
            "frame_mask": (np.float32, (frames // 2, frames // 2)),
            "order": (np.int32, (rows,)),
            "embeddings": (np.float32, (rows, self.arch.width)),
            "positions": (np.int32, (rows,)),
            "mask": (np.float32, (rows, self.capacity + rows)),
            "readout": (np.int32, (1,)),
            "past": (np.float32, (self.capacity, *self.arch.kv_shape)),
            "logits": (np.float32, (1, self.answers)),
            "fresh": (np.float32, (rows, *self.arch.kv_shape)),
        }

    def feed(self, blocks: Sequence[Floats], cached: int) -> Feed:
        """The host's inputs for one step. The decoder's rows are the blocks' tokens, the suffix, then padding."""
        needed = sum(slot_frames(len(block)) for block in blocks)
        frames = next(size for size in self.sizes if size >= needed)
        feed, owned = pack_blocks(blocks or [np.zeros((0, self.mels), np.float32)], frames)
        tokens = frames // FRAMES_PER_TOKEN
        rows = tokens + self.suffix_rows
        used = [*(row for block in owned for row in block), *range(tokens, rows)]
        order, positions = np.zeros((2, rows), np.int32)
        order[: len(used)], positions[: len(used)] = used, np.arange(cached, cached + len(used))
        mask = causal_mask(self.capacity, rows)
        mask[:, cached : self.capacity] = MASKED
        return feed | {
            "order": order,
            "positions": positions,
            "mask": mask,
            "readout": np.array([len(used) - 1], np.int32),
        }
