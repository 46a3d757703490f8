"""Streaming speech emotion recognition. Start with `StreamSession`."""

from affect_runtime.errors import (
    AffectError,
    AudioError,
    BackendError,
    BundleError,
    MediaError,
    MissingExtraError,
    SessionClosedError,
    UsageError,
)
from affect_runtime.model import Model, load_model
from affect_runtime.pcm import Gap
from affect_runtime.policy import Costs
from sdk.async_session import AsyncStreamSession
from sdk.events import Belief, Decision, Escalated, Event, Overrun, Rationale, SpeechEnded, SpeechStarted
from sdk.microphone import Microphone
from sdk.session import StreamSession

__all__ = [
    "AffectError",
    "AsyncStreamSession",
    "AudioError",
    "BackendError",
    "Belief",
    "BundleError",
    "Costs",
    "Decision",
    "Escalated",
    "Event",
    "Gap",
    "MediaError",
    "Microphone",
    "MissingExtraError",
    "Model",
    "Overrun",
    "Rationale",
    "SessionClosedError",
    "SpeechEnded",
    "SpeechStarted",
    "StreamSession",
    "UsageError",
    "load_model",
]
