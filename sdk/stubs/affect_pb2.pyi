from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_UNSPECIFIED: _ClassVar[Encoding]
    ENCODING_PCM_S16LE: _ClassVar[Encoding]
    ENCODING_PCM_F32LE: _ClassVar[Encoding]
    ENCODING_MULAW: _ClassVar[Encoding]
    ENCODING_OPUS: _ClassVar[Encoding]
ENCODING_UNSPECIFIED: Encoding
ENCODING_PCM_S16LE: Encoding
ENCODING_PCM_F32LE: Encoding
ENCODING_MULAW: Encoding
ENCODING_OPUS: Encoding

class GetInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Info(_message.Message):
    __slots__ = ("version", "labels", "model", "reasoner", "reasoner_labels", "limits")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    REASONER_FIELD_NUMBER: _ClassVar[int]
    REASONER_LABELS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    version: str
    labels: _containers.RepeatedScalarFieldContainer[str]
    model: str
    reasoner: str
    reasoner_labels: _containers.RepeatedScalarFieldContainer[str]
    limits: Limits
    def __init__(self, version: _Optional[str] = ..., labels: _Optional[_Iterable[str]] = ..., model: _Optional[str] = ..., reasoner: _Optional[str] = ..., reasoner_labels: _Optional[_Iterable[str]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("max_streams", "max_queue", "max_message_bytes", "max_audio_s", "max_frames", "max_text_chars", "max_stream_s", "idle_s", "max_reasoning_s", "max_upload_gb", "quota_gb", "max_jobs", "retention_days", "max_uploads", "max_watches")
    MAX_STREAMS_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUE_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_AUDIO_S_FIELD_NUMBER: _ClassVar[int]
    MAX_FRAMES_FIELD_NUMBER: _ClassVar[int]
    MAX_TEXT_CHARS_FIELD_NUMBER: _ClassVar[int]
    MAX_STREAM_S_FIELD_NUMBER: _ClassVar[int]
    IDLE_S_FIELD_NUMBER: _ClassVar[int]
    MAX_REASONING_S_FIELD_NUMBER: _ClassVar[int]
    MAX_UPLOAD_GB_FIELD_NUMBER: _ClassVar[int]
    QUOTA_GB_FIELD_NUMBER: _ClassVar[int]
    MAX_JOBS_FIELD_NUMBER: _ClassVar[int]
    RETENTION_DAYS_FIELD_NUMBER: _ClassVar[int]
    MAX_UPLOADS_FIELD_NUMBER: _ClassVar[int]
    MAX_WATCHES_FIELD_NUMBER: _ClassVar[int]
    max_streams: int
    max_queue: int
    max_message_bytes: int
    max_audio_s: float
    max_frames: int
    max_text_chars: int
    max_stream_s: float
    idle_s: float
    max_reasoning_s: float
    max_upload_gb: float
    quota_gb: float
    max_jobs: int
    retention_days: float
    max_uploads: int
    max_watches: int
    def __init__(self, max_streams: _Optional[int] = ..., max_queue: _Optional[int] = ..., max_message_bytes: _Optional[int] = ..., max_audio_s: _Optional[float] = ..., max_frames: _Optional[int] = ..., max_text_chars: _Optional[int] = ..., max_stream_s: _Optional[float] = ..., idle_s: _Optional[float] = ..., max_reasoning_s: _Optional[float] = ..., max_upload_gb: _Optional[float] = ..., quota_gb: _Optional[float] = ..., max_jobs: _Optional[int] = ..., retention_days: _Optional[float] = ..., max_uploads: _Optional[int] = ..., max_watches: _Optional[int] = ...) -> None: ...

class Clip(_message.Message):
    __slots__ = ("flac", "ogg_opus")
    FLAC_FIELD_NUMBER: _ClassVar[int]
    OGG_OPUS_FIELD_NUMBER: _ClassVar[int]
    flac: bytes
    ogg_opus: bytes
    def __init__(self, flac: _Optional[bytes] = ..., ogg_opus: _Optional[bytes] = ...) -> None: ...

class BeliefStep(_message.Message):
    __slots__ = ("heard_s", "probabilities")
    HEARD_S_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    heard_s: float
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, heard_s: _Optional[float] = ..., probabilities: _Optional[_Iterable[float]] = ...) -> None: ...

class ReinterpretRequest(_message.Message):
    __slots__ = ("labels", "audio", "frames", "transcript", "speaker", "previous_audio", "memory", "trajectory", "omit_rationale", "omit_memory")
    LABELS_FIELD_NUMBER: _ClassVar[int]
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    TRANSCRIPT_FIELD_NUMBER: _ClassVar[int]
    SPEAKER_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_AUDIO_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    TRAJECTORY_FIELD_NUMBER: _ClassVar[int]
    OMIT_RATIONALE_FIELD_NUMBER: _ClassVar[int]
    OMIT_MEMORY_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    audio: Clip
    frames: _containers.RepeatedScalarFieldContainer[bytes]
    transcript: str
    speaker: str
    previous_audio: Clip
    memory: str
    trajectory: _containers.RepeatedCompositeFieldContainer[BeliefStep]
    omit_rationale: bool
    omit_memory: bool
    def __init__(self, labels: _Optional[_Iterable[str]] = ..., audio: _Optional[_Union[Clip, _Mapping]] = ..., frames: _Optional[_Iterable[bytes]] = ..., transcript: _Optional[str] = ..., speaker: _Optional[str] = ..., previous_audio: _Optional[_Union[Clip, _Mapping]] = ..., memory: _Optional[str] = ..., trajectory: _Optional[_Iterable[_Union[BeliefStep, _Mapping]]] = ..., omit_rationale: bool = ..., omit_memory: bool = ...) -> None: ...

class ReinterpretResponse(_message.Message):
    __slots__ = ("judgement", "explanation")
    JUDGEMENT_FIELD_NUMBER: _ClassVar[int]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    judgement: Judgement
    explanation: Explanation
    def __init__(self, judgement: _Optional[_Union[Judgement, _Mapping]] = ..., explanation: _Optional[_Union[Explanation, _Mapping]] = ...) -> None: ...

class Judgement(_message.Message):
    __slots__ = ("label", "probabilities", "reasoner")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    REASONER_FIELD_NUMBER: _ClassVar[int]
    label: str
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    reasoner: str
    def __init__(self, label: _Optional[str] = ..., probabilities: _Optional[_Iterable[float]] = ..., reasoner: _Optional[str] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("rationale", "memory")
    RATIONALE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    rationale: str
    memory: str
    def __init__(self, rationale: _Optional[str] = ..., memory: _Optional[str] = ...) -> None: ...

class ListenConfig(_message.Message):
    __slots__ = ("encoding", "sample_rate", "channels", "wait_cost_per_s", "remote_cost", "keep_tracking", "pause_s", "manual", "escalation", "goals", "omit_adaptation")
    ENCODING_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_RATE_FIELD_NUMBER: _ClassVar[int]
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    WAIT_COST_PER_S_FIELD_NUMBER: _ClassVar[int]
    REMOTE_COST_FIELD_NUMBER: _ClassVar[int]
    KEEP_TRACKING_FIELD_NUMBER: _ClassVar[int]
    PAUSE_S_FIELD_NUMBER: _ClassVar[int]
    MANUAL_FIELD_NUMBER: _ClassVar[int]
    ESCALATION_FIELD_NUMBER: _ClassVar[int]
    GOALS_FIELD_NUMBER: _ClassVar[int]
    OMIT_ADAPTATION_FIELD_NUMBER: _ClassVar[int]
    encoding: Encoding
    sample_rate: int
    channels: int
    wait_cost_per_s: float
    remote_cost: float
    keep_tracking: bool
    pause_s: float
    manual: bool
    escalation: EscalationConfig
    goals: Goals
    omit_adaptation: bool
    def __init__(self, encoding: _Optional[_Union[Encoding, str]] = ..., sample_rate: _Optional[int] = ..., channels: _Optional[int] = ..., wait_cost_per_s: _Optional[float] = ..., remote_cost: _Optional[float] = ..., keep_tracking: bool = ..., pause_s: _Optional[float] = ..., manual: bool = ..., escalation: _Optional[_Union[EscalationConfig, _Mapping]] = ..., goals: _Optional[_Union[Goals, _Mapping]] = ..., omit_adaptation: bool = ...) -> None: ...

class Goals(_message.Message):
    __slots__ = ("within_s", "reliable_error", "escalate")
    WITHIN_S_FIELD_NUMBER: _ClassVar[int]
    RELIABLE_ERROR_FIELD_NUMBER: _ClassVar[int]
    ESCALATE_FIELD_NUMBER: _ClassVar[int]
    within_s: float
    reliable_error: float
    escalate: float
    def __init__(self, within_s: _Optional[float] = ..., reliable_error: _Optional[float] = ..., escalate: _Optional[float] = ...) -> None: ...

class EscalationConfig(_message.Message):
    __slots__ = ("deadline_s", "wait", "omit_previous", "omit_memory", "omit_rationale")
    DEADLINE_S_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    OMIT_PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    OMIT_MEMORY_FIELD_NUMBER: _ClassVar[int]
    OMIT_RATIONALE_FIELD_NUMBER: _ClassVar[int]
    deadline_s: float
    wait: bool
    omit_previous: bool
    omit_memory: bool
    omit_rationale: bool
    def __init__(self, deadline_s: _Optional[float] = ..., wait: bool = ..., omit_previous: bool = ..., omit_memory: bool = ..., omit_rationale: bool = ...) -> None: ...

class ListenRequest(_message.Message):
    __slots__ = ("config", "audio", "frame", "text", "speaker", "skip", "begin", "flush", "reset")
    class Begin(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Flush(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Reset(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Skip(_message.Message):
        __slots__ = ("duration_s", "lost")
        DURATION_S_FIELD_NUMBER: _ClassVar[int]
        LOST_FIELD_NUMBER: _ClassVar[int]
        duration_s: float
        lost: bool
        def __init__(self, duration_s: _Optional[float] = ..., lost: bool = ...) -> None: ...
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    AUDIO_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SPEAKER_FIELD_NUMBER: _ClassVar[int]
    SKIP_FIELD_NUMBER: _ClassVar[int]
    BEGIN_FIELD_NUMBER: _ClassVar[int]
    FLUSH_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    config: ListenConfig
    audio: bytes
    frame: bytes
    text: str
    speaker: str
    skip: ListenRequest.Skip
    begin: ListenRequest.Begin
    flush: ListenRequest.Flush
    reset: ListenRequest.Reset
    def __init__(self, config: _Optional[_Union[ListenConfig, _Mapping]] = ..., audio: _Optional[bytes] = ..., frame: _Optional[bytes] = ..., text: _Optional[str] = ..., speaker: _Optional[str] = ..., skip: _Optional[_Union[ListenRequest.Skip, _Mapping]] = ..., begin: _Optional[_Union[ListenRequest.Begin, _Mapping]] = ..., flush: _Optional[_Union[ListenRequest.Flush, _Mapping]] = ..., reset: _Optional[_Union[ListenRequest.Reset, _Mapping]] = ...) -> None: ...

class ListenResponse(_message.Message):
    __slots__ = ("ready", "speech_started", "belief", "escalated", "decision", "rationale", "speech_ended", "overrun")
    READY_FIELD_NUMBER: _ClassVar[int]
    SPEECH_STARTED_FIELD_NUMBER: _ClassVar[int]
    BELIEF_FIELD_NUMBER: _ClassVar[int]
    ESCALATED_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    RATIONALE_FIELD_NUMBER: _ClassVar[int]
    SPEECH_ENDED_FIELD_NUMBER: _ClassVar[int]
    OVERRUN_FIELD_NUMBER: _ClassVar[int]
    ready: Ready
    speech_started: SpeechStarted
    belief: Belief
    escalated: Escalated
    decision: Decision
    rationale: Rationale
    speech_ended: SpeechEnded
    overrun: Overrun
    def __init__(self, ready: _Optional[_Union[Ready, _Mapping]] = ..., speech_started: _Optional[_Union[SpeechStarted, _Mapping]] = ..., belief: _Optional[_Union[Belief, _Mapping]] = ..., escalated: _Optional[_Union[Escalated, _Mapping]] = ..., decision: _Optional[_Union[Decision, _Mapping]] = ..., rationale: _Optional[_Union[Rationale, _Mapping]] = ..., speech_ended: _Optional[_Union[SpeechEnded, _Mapping]] = ..., overrun: _Optional[_Union[Overrun, _Mapping]] = ...) -> None: ...

class Ready(_message.Message):
    __slots__ = ("labels",)
    LABELS_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, labels: _Optional[_Iterable[str]] = ...) -> None: ...

class SpeechStarted(_message.Message):
    __slots__ = ("utterance", "at", "start")
    UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    utterance: int
    at: float
    start: float
    def __init__(self, utterance: _Optional[int] = ..., at: _Optional[float] = ..., start: _Optional[float] = ...) -> None: ...

class Belief(_message.Message):
    __slots__ = ("utterance", "at", "start", "end", "label", "confidence", "probabilities", "risk", "action")
    class ProbabilitiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    RISK_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    utterance: int
    at: float
    start: float
    end: float
    label: str
    confidence: float
    probabilities: _containers.ScalarMap[str, float]
    risk: float
    action: str
    def __init__(self, utterance: _Optional[int] = ..., at: _Optional[float] = ..., start: _Optional[float] = ..., end: _Optional[float] = ..., label: _Optional[str] = ..., confidence: _Optional[float] = ..., probabilities: _Optional[_Mapping[str, float]] = ..., risk: _Optional[float] = ..., action: _Optional[str] = ...) -> None: ...

class Escalated(_message.Message):
    __slots__ = ("utterance", "at", "start", "label", "confidence")
    UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    utterance: int
    at: float
    start: float
    label: str
    confidence: float
    def __init__(self, utterance: _Optional[int] = ..., at: _Optional[float] = ..., start: _Optional[float] = ..., label: _Optional[str] = ..., confidence: _Optional[float] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("utterance", "at", "start", "label", "confidence", "probabilities", "reliable", "source", "reason")
    class ProbabilitiesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    RELIABLE_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    utterance: int
    at: float
    start: float
    label: str
    confidence: float
    probabilities: _containers.ScalarMap[str, float]
    reliable: bool
    source: str
    reason: str
    def __init__(self, utterance: _Optional[int] = ..., at: _Optional[float] = ..., start: _Optional[float] = ..., label: _Optional[str] = ..., confidence: _Optional[float] = ..., probabilities: _Optional[_Mapping[str, float]] = ..., reliable: bool = ..., source: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class Rationale(_message.Message):
    __slots__ = ("utterance", "at", "text")
    UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    utterance: int
    at: float
    text: str
    def __init__(self, utterance: _Optional[int] = ..., at: _Optional[float] = ..., text: _Optional[str] = ...) -> None: ...

class SpeechEnded(_message.Message):
    __slots__ = ("utterance", "at", "start", "end", "reason")
    UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    utterance: int
    at: float
    start: float
    end: float
    reason: str
    def __init__(self, utterance: _Optional[int] = ..., at: _Optional[float] = ..., start: _Optional[float] = ..., end: _Optional[float] = ..., reason: _Optional[str] = ...) -> None: ...

class Overrun(_message.Message):
    __slots__ = ("utterance", "at", "lost_s")
    UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    LOST_S_FIELD_NUMBER: _ClassVar[int]
    utterance: int
    at: float
    lost_s: float
    def __init__(self, utterance: _Optional[int] = ..., at: _Optional[float] = ..., lost_s: _Optional[float] = ...) -> None: ...
