"""Checks what clients send, and turns it into the SDK's types. No message here quotes a client's text."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from affect_runtime.audio_codecs import OPUS_RATE, OpusDecoder, decode_clip, decode_mu_law
from affect_runtime.errors import AudioError, LimitError, UsageError
from affect_runtime.frames import decode_jpeg
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.goals import Goals
from affect_runtime.pcm import PcmReader
from affect_runtime.policy import Costs
from affect_service.limits import Limits
from sdk.case import MAX_NAME_CHARS, Case, Step, checked_text, is_distribution
from sdk.settings import Escalation, Settings, seconds
from sdk.stubs import affect_pb2 as pb
from sdk.wire import fields_of

_MAX_LABELS, _MAX_STEPS = 100, 1200
_SHORTEST_S, _LONGEST_PAUSE_S = 0.05, 10


def read_case(request: pb.ReinterpretRequest, limits: Limits) -> Case:
    counts = {
        "labels": (len(request.labels), _MAX_LABELS),
        "frames": (len(request.frames), limits.max_frames),
        "trajectory steps": (len(request.trajectory), _MAX_STEPS),
    }
    for name, (count, most) in counts.items():
        if count > most:
            raise LimitError(f"The request has {count} {name}, and the limit is {most}. Send fewer.")
    labels = tuple(checked_text("label", label, MAX_NAME_CHARS) for label in request.labels)
    if len({label for label in labels if label.strip()}) < max(len(labels), 2):
        raise UsageError("A request needs two or more labels, none empty or repeated. Send those of your model.")
    trajectory = [Step(step.heard_s, list(step.probabilities)) for step in request.trajectory]
    if not all(math.isfinite(step.heard_s) and is_distribution(step.probabilities, len(labels)) for step in trajectory):
        raise UsageError("Each trajectory step needs a time, and one probability a label that together make 1.")
    return Case(
        labels,
        trajectory=trajectory,
        transcript=checked_text("transcript", request.transcript),
        speaker=checked_text("speaker", request.speaker, MAX_NAME_CHARS),
        memory=checked_text("memory", request.memory),
        audio=_read_clip(request.audio, limits),
        previous_audio=_read_clip(request.previous_audio, limits) if request.HasField("previous_audio") else None,
        frames=[decode_jpeg(frame) for frame in request.frames],
        wants_rationale=not request.omit_rationale,
        wants_memory=not request.omit_memory,
    )


def _read_clip(clip: pb.Clip, limits: Limits) -> Floats:
    if not (clip.flac or clip.ogg_opus):
        raise AudioError("A clip is missing or empty. Set its flac or its ogg_opus.")
    samples = decode_clip(clip.flac or clip.ogg_opus, "flac" if clip.flac else "ogg", limits.max_audio_s)
    if len(samples) < _SHORTEST_S * SAMPLE_RATE:
        raise AudioError(f"A clip is shorter than {_SHORTEST_S} s. Send the whole utterance.")
    return samples


class AudioFormat(NamedTuple):
    sample_rate: int
    decode: Callable[[bytes], Floats]
    """One message to mono."""


def read_format(config: pb.ListenConfig) -> AudioFormat:
    if config.encoding == pb.ENCODING_OPUS:
        return AudioFormat(OPUS_RATE, OpusDecoder())
    decoders: dict[int, Callable[[bytes], Any]] = {
        pb.ENCODING_PCM_S16LE: bytes,
        pb.ENCODING_PCM_F32LE: _floats,
        pb.ENCODING_MULAW: decode_mu_law,
    }
    if config.encoding not in decoders:
        raise UsageError(f"The config needs an encoding. Set one of {', '.join(pb.Encoding.keys()[1:])}.")
    reader, decode = PcmReader(config.sample_rate, _given(config, "channels", 1)), decoders[config.encoding]
    return AudioFormat(reader.sample_rate, lambda data: reader.read(decode(data)))


def read_options(config: pb.ListenConfig) -> dict[str, Any]:
    """Keyword arguments for a session."""
    costs = Costs(_given(config, "wait_cost_per_s", Costs.wait_per_s), _given(config, "remote_cost", Costs.remote))
    pause_s = seconds("pause_s", _given(config, "pause_s", Settings.pause_s), 0.1, _LONGEST_PAUSE_S)
    wanted = config.escalation
    escalation = Escalation(
        _given(wanted, "deadline_s", Escalation.deadline_s),
        wait=wanted.wait,
        previous=not wanted.omit_previous,
        memory=not wanted.omit_memory,
        rationale=not wanted.omit_rationale,
    )
    goals = Goals(**fields_of(config.goals))
    settings = Settings(costs, config.keep_tracking, config.manual, pause_s, goals, not config.omit_adaptation)
    return vars(settings) | {"escalation": escalation}


def _given(message: Any, name: str, default: Any) -> Any:
    return getattr(message, name) if message.HasField(name) else default


def _floats(data: bytes) -> Floats:
    if len(data) % 4:
        raise AudioError("A float sample is four bytes, and this message ends inside one. Send whole samples.")
    return np.frombuffer(data, "<f4")
