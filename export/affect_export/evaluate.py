"""Scores a bundle by streaming clips through a real session."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

import sdk
from affect_export.cases import clip_frames, speaker_name, transcript
from affect_export.clips import Clip
from affect_export.metrics import percent, recalls, uar
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.policy import Costs, Moment, Verdict


@dataclass(frozen=True)
class Outcome:
    label: str
    decision: sdk.Decision | None
    """A clip's first decision, as that is the one an application would act on."""
    utterance_s: float
    audio_s: float
    compute_s: float


class AlwaysReinterpret:
    """The policy that selective escalation is measured against."""

    def judge(self, moment: Moment, costs: Costs, remote: bool) -> Verdict:
        return Verdict("reinterpret" if moment.ended and moment.is_speech else "wait")


def with_gain(samples: Floats, gain_db: float) -> Floats:
    """As a 16-bit recording at another level would hold it."""
    return np.asarray(np.clip(np.round(samples * 32768 * 10 ** (gain_db / 20)), -32768, 32767) / 32768, np.float32)


def stream_clips(
    new_session: Callable[[], sdk.StreamSession], clips: Sequence[Clip], gain_db: float = 0, in_context: bool = False
) -> list[Outcome]:
    """Each clip gets a session of its own.

    `in_context` is for a remote: a `dialogue`'s neighbouring rows share a session, which gets their words and frames.
    """
    outcomes, dialogue = [], ""
    for clip in tqdm(clips, "streaming clips"):
        samples = with_gain(clip.audio(), gain_db) if gain_db else clip.audio()
        started = time.perf_counter()
        before, dialogue = dialogue, clip.columns.get("dialogue", "") if in_context else ""
        if not dialogue or dialogue != before:
            session = new_session()
        events = list(session.run(_with_context(session, clip, samples) if in_context else samples))
        compute_s = time.perf_counter() - started
        decisions = [event for event in events if isinstance(event, sdk.Decision)]
        decision = min(decisions, key=lambda event: event.utterance, default=None)
        lengths = {event.utterance: event.end - event.start for event in events if isinstance(event, sdk.SpeechEnded)}
        utterance_s = lengths[decision.utterance] if decision else 0.0
        outcomes.append(Outcome(clip.label, decision, utterance_s, len(samples) / SAMPLE_RATE, compute_s))
    return outcomes


def _with_context(session: sdk.StreamSession, clip: Clip, samples: Floats) -> Iterator[Floats]:
    session.set_speaker(speaker_name(clip))
    session.push_text(transcript(clip))
    heard = 0
    for time_s, rgb in clip_frames(clip):
        yield samples[heard : (heard := round(time_s * SAMPLE_RATE))]
        session.push_frame(rgb)
    yield samples[heard:]


def summarise(outcomes: Sequence[Outcome], remote: bool = False) -> dict[str, Any]:
    """Shares are percentages of all clips. A clip with no decision is wrong."""
    truth = [outcome.label for outcome in outcomes]
    predicted = [outcome.decision and outcome.decision.label for outcome in outcomes]
    decided = [(outcome, outcome.decision) for outcome in outcomes if outcome.decision]
    waits_s = [decision.at - decision.start for _, decision in decided]
    reliable = [decision.label == outcome.label for outcome, decision in decided if decision.reliable]
    figures = {
        "clips": len(outcomes),
        "speech_found": 100 * len(decided) / len(outcomes),
        "accuracy": percent([real == guess for real, guess in zip(truth, predicted, strict=True)]),
        "uar": uar(truth, predicted),
        "reliable_share": 100 * len(reliable) / len(outcomes),
        "reliable_accuracy": percent(reliable),
        "decision_s": float(np.mean(waits_s)) if decided else None,
        "utterance_s": float(np.mean([outcome.utterance_s for outcome, _ in decided])) if decided else None,
    }
    for source in ("remote", "fallback") if remote else ():
        figures[f"{source}_share"] = 100 * sum(decision.source == source for _, decision in decided) / len(outcomes)
    return {
        **{name: value and round(value, 2) for name, value in figures.items()},
        "recall": {label: round(value, 1) for label, value in recalls(truth, predicted).items()},
        "real_time_factor": round(sum(o.compute_s for o in outcomes) / sum(o.audio_s for o in outcomes), 4),
    }
