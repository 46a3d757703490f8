"""What a session reports. Times are seconds of input audio, and utterances count from 0."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from affect_runtime.endpointing import EndReason
from affect_runtime.policy import Action


@dataclass(frozen=True)
class Event:
    type: ClassVar[str]

    utterance: int
    at: float
    """How much audio the session had heard when this happened."""

    def to_dict(self) -> dict[str, Any]:
        """The event as `affect listen --json` prints it."""
        return {"type": self.type, **vars(self)}


@dataclass(frozen=True)
class SpeechStarted(Event):
    """A sound that may be speech. It ends with one `SpeechEnded`."""

    type = "speech_started"

    start: float
    """Where the utterance's audio begins, up to 0.2 s before the onset."""


@dataclass(frozen=True)
class Belief(Event):
    """The model's view of the audio from `start` to `end`. It may still change."""

    type = "belief"

    start: float
    end: float
    label: str
    confidence: float
    probabilities: dict[str, float]
    risk: float | None
    """The estimated probability that `label` is wrong. None if the model is uncalibrated."""
    action: Action | None
    """What the policy chose. None for beliefs after it committed or escalated."""


@dataclass(frozen=True)
class Escalated(Event):
    """The device is unsure, and a remote decision will follow. `label` is provisional."""

    type = "escalated"

    start: float
    label: str
    confidence: float


@dataclass(frozen=True)
class Decision(Event):
    """The one answer for an utterance."""

    type = "decision"

    start: float
    label: str
    confidence: float
    probabilities: dict[str, float]
    reliable: bool
    source: Literal["device", "remote", "fallback"]
    reason: str | None = None
    """For a fallback, why the remote gave no answer: a code, a colon and a sentence."""


@dataclass(frozen=True)
class Rationale(Event):
    """Why a remote reasoner decided as it did."""

    type = "rationale"

    text: str


@dataclass(frozen=True)
class SpeechEnded(Event):
    """With the reason `not_speech`, the utterance has no decision."""

    type = "speech_ended"

    start: float
    end: float
    reason: EndReason


@dataclass(frozen=True)
class Overrun(Event):
    """A live source outran the model, and `lost_s` of audio from `at` on was dropped.

    `utterance` is the one in progress, or else the next.
    """

    type = "overrun"

    lost_s: float
