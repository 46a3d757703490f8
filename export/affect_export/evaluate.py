"""Scores a bundle by streaming clips through a real session."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tqdm import tqdm

import sdk
from affect_export.cases import clip_frames, speaker_name, transcript
from affect_export.clips import Clip
from affect_export.outcomes import Outcome
from affect_export.timing import speaking
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.policy import Moment, Prices, Verdict


class AlwaysReinterpret:
    """The policy that selective escalation is measured against."""

    def judge(self, moment: Moment, prices: Prices) -> Verdict:
        return Verdict("reinterpret" if moment.ended and moment.is_speech else "wait")


def as_conversations(clips: Sequence[Clip], by: str) -> list[Clip]:
    """Shuffled into a `dialogue` for each "speaker", for each speaker's clips of one "label", or for "all"."""

    def name(clip: Clip) -> str:
        return repr({"speaker": [clip.speaker], "label": [clip.speaker, clip.label], "all": []}[by])

    shuffled = sorted(random.Random(0).sample(clips, len(clips)), key=name)
    return [replace(clip, columns={**clip.columns, "dialogue": name(clip)}) for clip in shuffled]


def stream_clips(
    new_session: Callable[[], sdk.StreamSession], clips: Sequence[Clip], in_context: bool = False
) -> tuple[list[Outcome], float]:
    """Each clip's outcome, and the real-time factor. A `dialogue`'s neighbouring rows share a session.

    `in_context` is for a remote, which gets each row's words and frames.
    """
    outcomes, dialogue, compute_s, audio_s = [], "", 0.0, 0.0
    for clip in tqdm(clips, "streaming clips"):
        samples = clip.audio()
        before, dialogue = dialogue, clip.columns.get("dialogue", "")
        if not dialogue or dialogue != before:
            session = new_session()
        started = time.perf_counter()
        events = list(session.run(_with_context(session, clip, samples) if in_context else samples))
        compute_s += time.perf_counter() - started
        audio_s += len(samples) / SAMPLE_RATE
        outcomes.append(_outcome(clip, events))
    return outcomes, compute_s / audio_s


def _outcome(clip: Clip, events: Sequence[sdk.Event]) -> Outcome:
    decisions = [event for event in events if isinstance(event, sdk.Decision)]
    if not decisions:
        return Outcome(clip)
    first = min(decisions, key=lambda event: event.utterance)
    answer = (first.label, first.confidence, first.reliable, first.source)
    return Outcome(clip, *answer, first.at - first.start, speaking(events, first.utterance))


def _with_context(session: sdk.StreamSession, clip: Clip, samples: Floats) -> Iterator[Floats]:
    session.set_speaker(speaker_name(clip))
    session.push_text(transcript(clip))
    heard = 0
    for time_s, rgb in clip_frames(clip):
        yield samples[heard : (heard := round(time_s * SAMPLE_RATE))]
        session.push_frame(rgb)
    yield samples[heard:]
