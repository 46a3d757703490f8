"""A bundle's tensors, stored once in one flat file that its ONNX graphs point into."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DATA_FILE = "weights.bin"
INDEX_FILE = "weights.json"

_ALIGNMENT = 64


class Entry(NamedTuple):
    dtype: str
    shape: list[int]
    offset: int

    @property
    def size(self) -> int:
        """In bytes."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


def aligned(offset: int) -> int:
    return offset + -offset % _ALIGNMENT


class Weights(Mapping[str, NDArray[Any]]):
    """Each lookup reads one tensor from disk."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DATA_FILE
        index = json.loads((folder / INDEX_FILE).read_bytes())
        self.entries = {name: Entry(*entry) for name, entry in index.items()}

    def __getitem__(self, name: str) -> NDArray[Any]:
        dtype, shape, offset = self.entries[name]
        return np.fromfile(self.path, dtype, math.prod(shape), offset=offset).reshape(shape)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class WeightWriter:
    """Appends tensors as they come, so that a model larger than memory can be written."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = (folder / DATA_FILE).open("wb")
        self.entries: dict[str, Entry] = {}

    def add(self, tensors: Mapping[str, NDArray[Any]]) -> None:
        for name, tensor in tensors.items():
            self.entries[name] = Entry(
                tensor.dtype.name, list(tensor.shape), self._file.seek(aligned(self._file.tell()))
            )
            self._file.write(np.ascontiguousarray(tensor).data)

    def __enter__(self) -> "WeightWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        (self._folder / INDEX_FILE).write_text(json.dumps(self.entries), "utf-8")
