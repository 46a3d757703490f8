"""The SDK's types as protobuf messages. The server's side of each request is in affect_service.requests."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from google.protobuf.message import Message

from affect_runtime.audio_codecs import encode_clip
from affect_runtime.errors import RemoteError
from affect_runtime.frames import encode_jpeg
from affect_runtime.frontend import Floats
from sdk.case import Case, Explanation, Judgement, Reply, is_distribution
from sdk.events import Event
from sdk.settings import Escalation, Settings
from sdk.stubs import affect_pb2 as pb

_EVENTS = {kind.type: kind for kind in Event.__subclasses__()}


def fields_of(message: Message) -> dict[str, Any]:
    """By name, with None for an optional field that is unset."""
    return {
        field.name: None if field.has_presence and not message.HasField(field.name) else getattr(message, field.name)
        for field in message.DESCRIPTOR.fields
    }


def case_message(case: Case) -> pb.ReinterpretRequest:
    return pb.ReinterpretRequest(
        labels=case.labels,
        audio=_clip(case.audio),
        frames=map(encode_jpeg, case.frames),
        transcript=case.transcript,
        speaker=case.speaker,
        previous_audio=None if case.previous_audio is None else _clip(case.previous_audio),
        memory=case.memory,
        trajectory=[pb.BeliefStep(**step._asdict()) for step in case.trajectory],
        omit_rationale=not case.wants_rationale,
        omit_memory=not case.wants_memory,
    )


def reply_message(reply: Reply, labels: Sequence[str]) -> pb.ReinterpretResponse:
    if isinstance(reply, Explanation):
        return pb.ReinterpretResponse(explanation=pb.Explanation(**vars(reply)))
    ordered = [reply.probabilities[label] for label in labels]
    return pb.ReinterpretResponse(
        judgement=pb.Judgement(label=reply.label, probabilities=ordered, reasoner=reply.reasoner)
    )


def read_reply(response: pb.ReinterpretResponse, labels: Sequence[str]) -> Reply | None:
    """None for a part that a later release added."""
    if response.HasField("explanation"):
        return Explanation(response.explanation.rationale, response.explanation.memory)
    if not response.HasField("judgement"):
        return None
    judgement = response.judgement
    if judgement.label not in labels or not is_distribution(judgement.probabilities, len(labels)):
        raise RemoteError("internal", "The service's answer does not fit the labels that it was given.")
    return Judgement(judgement.label, dict(zip(labels, judgement.probabilities, strict=True)), judgement.reasoner)


def config_message(sample_rate: int, settings: Settings, escalation: Escalation | None) -> pb.ListenConfig:
    return pb.ListenConfig(
        encoding=pb.ENCODING_PCM_F32LE,
        sample_rate=sample_rate,
        wait_cost_per_s=settings.costs.wait_per_s,
        remote_cost=settings.costs.remote,
        keep_tracking=settings.keep_tracking,
        pause_s=settings.pause_s,
        omit_adaptation=not settings.adapt,
        goals=pb.Goals(**vars(settings.goals)),
        escalation=_escalation_message(escalation) if escalation else None,
    )


def event_message(event: Event) -> pb.ListenResponse:
    parts: dict[str, Any] = {event.type: vars(event)}
    return pb.ListenResponse(**parts)


def read_event(response: pb.ListenResponse, labels: Sequence[str]) -> Event | None:
    """None for a kind of event that a later release added."""
    kind = _EVENTS.get(response.WhichOneof("event") or "")
    if kind is None:
        return None
    values = fields_of(getattr(response, kind.type))
    if "probabilities" in values:  # a protobuf map has no order
        values["probabilities"] = {label: values["probabilities"][label] for label in labels}
    return kind(**{field.name: values[field.name] for field in fields(kind)})


def _clip(samples: Floats) -> pb.Clip:
    return pb.Clip(flac=encode_clip(samples, "flac"))


def _escalation_message(escalation: Escalation) -> pb.EscalationConfig:
    return pb.EscalationConfig(
        deadline_s=escalation.deadline_s,
        wait=escalation.wait,
        omit_previous=not escalation.previous,
        omit_memory=not escalation.memory,
        omit_rationale=not escalation.rationale,
    )
