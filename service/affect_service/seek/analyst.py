"""What the agents ask of a reasoner. `measured` and `prompted` answer it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from affect_service.seek.index import Stretch
from sdk.moments import Evidence, SeekStep


@dataclass(frozen=True)
class Intent:
    topics: tuple[str, ...]
    """What is said, in order. None means that any words will do."""
    picture: str
    """What is seen."""
    emotions: tuple[float, ...] | None
    """A probability for each of EMOTIONS, or None if the query names no feeling."""
    spokenness: float = 0.0
    """From about -1 if it recalls only a sight, to 1 if only speech."""


@dataclass(frozen=True)
class Verdict:
    """Eq. 3."""

    clip: Stretch
    score: float
    evidence: tuple[Evidence, ...]
    uncertainty: float
    reason: str


def uncertainty(score: float) -> float:
    """1 at even odds, and 0 at either certainty."""
    return 4 * score * (1 - score)


@dataclass(frozen=True)
class Claim:
    text: str
    cites: tuple[int, ...]
    """Places in the summary's evidence."""


@dataclass(frozen=True)
class Summary:
    """Eq. 5."""

    emotion: str
    claims: tuple[Claim, ...]
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True)
class Objection:
    """Eq. 6's reason, and the evidence that could answer it."""

    reason: str
    wants: Literal["candidates", "detail"]


class Analyst(Protocol):
    """Serves one query of one video."""

    def interpret(self) -> Intent: ...

    def verify(self, intent: Intent, clip: Stretch, closely: bool) -> Verdict:
        """`closely` spends more on a clip that has been verified before."""

    def summarise(self, intent: Intent, moment: Verdict) -> Summary: ...

    def review(self, intent: Intent, steps: Sequence[SeekStep], moment: Verdict, summary: Summary) -> Objection | None:
        """Whether the summary says more than its evidence shows."""
