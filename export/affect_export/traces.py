"""Streams labelled clips through a real session, and records all that the policy would see."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tqdm import tqdm

import sdk
from affect_export.clips import Clip
from affect_runtime.endpointing import TAIL_TICKS
from affect_runtime.errors import DataError
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.policy import Costs, Moment, Verdict
from affect_runtime.ticks import TICK_SAMPLES


@dataclass(frozen=True)
class SecondModel:
    """A larger model whose answers give the gain labels of Eq. 7."""

    name: str
    labels: Sequence[str]
    speakers: Sequence[str]
    """Digests of its training speakers, where known."""
    answer: Callable[[Floats, Sequence[Moment]], str]
    """From an utterance's 16 kHz audio and its trajectory."""


@dataclass(frozen=True)
class Trace:
    """One utterance, tracked to its end."""

    moments: tuple[Moment, ...]
    answer: int
    second_answer: int | None
    group: str
    """The speaker if known, or else the clip."""


class _Recorder:
    """A policy that waits for the end, and keeps the moments of each utterance that it commits."""

    def __init__(self) -> None:
        self.utterances: list[tuple[Moment, ...]] = []
        self._moments: dict[int, list[Moment]] = defaultdict(list)

    def judge(self, moment: Moment, costs: Costs, remote: bool) -> Verdict:
        self._moments[moment.utterance].append(moment)
        if not (moment.ended and moment.is_speech):
            return Verdict("wait")
        self.utterances.append(tuple(self._moments[moment.utterance]))
        return Verdict("commit")


def record_traces(model: sdk.Model, clips: Sequence[Clip], second: SecondModel | None) -> list[Trace]:
    """The first utterance of each clip that has one, with beliefs at temperature 1."""
    labels = model.labels
    if second and set(second.labels) != set(labels):
        raise DataError(f"{second.name} answers {', '.join(second.labels)}. Train it on: {', '.join(labels)}.")
    manifest, traces = replace(model.manifest, calibration=None), []
    for number, clip in enumerate(tqdm(clips, "streaming clips")):
        samples, recorder = clip.audio(), _Recorder()
        events = sdk.StreamSession(replace(model, manifest=manifest, policy=recorder)).run(samples)
        ended = [event for event in events if isinstance(event, sdk.SpeechEnded) and event.reason != "not_speech"]
        if not ended:
            continue
        moments, second_answer = recorder.utterances[0], None
        if second:
            start, end = (round(time_s * SAMPLE_RATE) for time_s in (ended[0].start, ended[0].end))
            second_answer = labels.index(second.answer(samples[start : end + TAIL_TICKS * TICK_SAMPLES], moments))
        traces.append(Trace(moments, labels.index(clip.label), second_answer, clip.speaker or str(number)))
    return traces
