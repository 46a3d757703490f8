"""Streams labelled clips through a real session, and records all that the policy would see."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tqdm import tqdm

import sdk
from affect_export.cases import clip_case, predecessors
from affect_export.clips import Clip
from affect_runtime.policy import Costs, Moment, Verdict
from sdk.case import Case, Step


@dataclass(frozen=True)
class Heard:
    """Where a trace's utterance is."""

    clip: Clip
    previous: Clip | None
    start_s: float
    belief_ends_s: tuple[float, ...]


@dataclass(frozen=True)
class Trace:
    """One utterance, tracked to its end."""

    moments: tuple[Moment, ...]
    answer: int
    second_answer: int | None
    group: str
    """The speaker if known, or else the clip."""
    heard: Heard | None = None
    second_confidence: float = 0.0

    def case(self, labels: tuple[str, ...], options: sdk.Escalation) -> Case:
        """What a session would send if it escalated this utterance."""
        assert self.heard
        clip, previous, start_s, ends_s = vars(self.heard).values()
        steps = zip(ends_s, self.moments[-1].beliefs.tolist(), strict=True)
        trajectory = [Step(round(end_s - start_s, 1), belief) for end_s, belief in steps]
        return clip_case(clip, previous, labels, trajectory, options, (start_s, ends_s[-1]))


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


def record_traces(model: sdk.Model, clips: Sequence[Clip]) -> list[Trace]:
    """The first utterance of each clip that has one, with beliefs at temperature 1."""
    manifest, traces = replace(model.manifest, calibration=None), []
    for number, (clip, previous) in enumerate(zip(tqdm(clips, "streaming clips"), predecessors(clips), strict=True)):
        recorder = _Recorder()
        events = list(sdk.StreamSession(replace(model, manifest=manifest, policy=recorder)).run(clip.audio()))
        if not recorder.utterances:
            continue
        moments = recorder.utterances[0]
        beliefs = [e for e in events if isinstance(e, sdk.Belief) and e.utterance == moments[0].utterance]
        heard = Heard(clip, previous, beliefs[0].start, tuple(belief.end for belief in beliefs))
        traces.append(Trace(moments, model.labels.index(clip.label), None, clip.speaker or str(number), heard))
    return traces
