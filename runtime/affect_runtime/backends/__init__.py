"""What runs the belief network. A back end owns weights and is shared; each session owns a cache."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from affect_runtime.bundle import Manifest
from affect_runtime.errors import BackendError
from affect_runtime.frontend import Floats


class Cache(Protocol):
    """The keys and values of the prompt and of one utterance's finished blocks."""

    def step(self, finished: Sequence[Floats], unfinished: Floats | None) -> Floats:
        """Answer logits after these blocks, each (frames, mels). Only `finished` ones are kept.

        `unfinished` has at least one token. If this raises, the cache is unchanged.
        """

    def reset(self) -> None:
        """Forget all but the prompt."""


class Backend(Protocol):
    name: str

    def new_cache(self) -> Cache: ...


def open_backend(folder: Path, manifest: Manifest, device: str, threads: int) -> Backend:
    if device not in ("auto", "cpu"):
        raise BackendError(f"There is no back end for the device '{device}'. Use 'cpu' or 'auto'.")
    from affect_runtime.backends.cpu import CpuBackend

    return CpuBackend(folder, manifest, threads)
