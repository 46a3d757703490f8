"""What a reasoner is asked (TRACE's Eq. 11) and what it answers (Eq. 12)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from affect_runtime.errors import LimitError, UsageError
from affect_runtime.frontend import Floats

MAX_TEXT_CHARS = 2000
MAX_NAME_CHARS = 100


class Step(NamedTuple):
    """One belief of the device's trajectory."""

    heard_s: float
    probabilities: Sequence[float]


@dataclass(frozen=True, eq=False)
class Case:
    """One utterance and its context. Audio is 16 kHz mono, and probabilities are in the order of `labels`."""

    labels: tuple[str, ...]
    audio: Floats = field(repr=False)
    trajectory: Sequence[Step] = ()
    frames: Sequence[NDArray[np.uint8]] = field(default=(), repr=False)
    transcript: str = field(default="", repr=False)
    speaker: str = field(default="", repr=False)
    previous_audio: Floats | None = field(default=None, repr=False)
    memory: str = field(default="", repr=False)
    wants_rationale: bool = True
    wants_memory: bool = True


@dataclass(frozen=True)
class Judgement:
    label: str
    probabilities: dict[str, float]
    reasoner: str


@dataclass(frozen=True)
class Explanation:
    """A part that was not wanted is empty."""

    rationale: str = ""
    memory: str = ""


Reply = Judgement | Explanation


@runtime_checkable
class Remote(Protocol):
    def reinterpret(self, case: Case, deadline_s: float) -> Iterator[Reply]:
        """A `Judgement`, then an `Explanation` if one is wanted. Raises `RemoteError`."""


def checked_text(name: str, text: str, most_chars: int = MAX_TEXT_CHARS) -> str:
    if not isinstance(text, str):
        raise UsageError(f"The {name} must be a str, not {type(text).__name__}.")
    if len(text) > most_chars:
        raise LimitError(f"The {name} has {len(text)} characters, and the limit is {most_chars}. Shorten it.")
    return text.encode(errors="replace").decode()  # protobuf refuses lone surrogates


def is_distribution(probabilities: Sequence[float], size: int) -> bool:
    """Allowing for a sender that rounded them."""
    return len(probabilities) == size and all(0 <= p <= 1 for p in probabilities) and abs(sum(probabilities) - 1) < 0.05
