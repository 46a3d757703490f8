"""A bundle's tensors, stored once in one flat file that its ONNX graphs point into."""

import json
from collections.abc import Iterable, Iterator, Mapping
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


class Weights(Mapping[str, NDArray[Any]]):
    """Each lookup reads one tensor from disk."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / DATA_FILE
        index = json.loads((folder / INDEX_FILE).read_bytes())
        self.entries = {name: Entry(*entry) for name, entry in index.items()}

    def __getitem__(self, name: str) -> NDArray[Any]:
        dtype, shape, offset = self.entries[name]
        return np.fromfile(self.path, dtype, int(np.prod(shape)), offset=offset).reshape(shape)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def write_weights(folder: Path, tensors: Iterable[tuple[str, NDArray[Any]]]) -> Weights:
    """Holds one tensor at a time, so that a model larger than memory can be written."""
    index = {}
    with (folder / DATA_FILE).open("wb") as file:
        for name, tensor in tensors:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            index[name] = Entry(tensor.dtype.name, list(tensor.shape), file.tell())
            file.write(np.ascontiguousarray(tensor).data)
    (folder / INDEX_FILE).write_text(json.dumps(index), "utf-8")
    return Weights(folder)
