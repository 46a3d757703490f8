"""Labelled clips as a reasoner meets them, with the context that their manifest gives."""

import math
from collections.abc import Sequence

from affect_export.clips import Clip
from affect_runtime.frames import Rgb, read_frames
from affect_runtime.frontend import SAMPLE_RATE, Floats
from sdk.case import MAX_NAME_CHARS, MAX_TEXT_CHARS, Case, Step
from sdk.settings import Escalation

_PREVIOUS_S = 16


def predecessors(clips: Sequence[Clip]) -> list[Clip | None]:
    """For each clip, the nearest row above it with the same `dialogue`."""
    latest: dict[str, Clip] = {}
    found = []
    for clip in clips:
        found.append(latest.get(dialogue := clip.columns.get("dialogue", "")))
        if dialogue:
            latest[dialogue] = clip
    return found


def transcript(clip: Clip) -> str:
    return clip.columns.get("text", "")[:MAX_TEXT_CHARS]


def speaker_name(clip: Clip) -> str:
    """Not `speaker`, which is an identifier for keeping splits apart."""
    return clip.columns.get("speaker_name", "")[:MAX_NAME_CHARS]


def clip_frames(clip: Clip, start_s: float = 0.0, end_s: float = math.inf) -> list[tuple[float, Rgb]]:
    """Times count from the clip's start."""
    shown = read_frames(clip.path, clip.start_s + start_s, min(clip.start_s + end_s, clip.end_s or math.inf))
    return [(time_s - clip.start_s, rgb) for time_s, rgb in shown]


def clip_case(
    clip: Clip,
    previous: Clip | None,
    labels: tuple[str, ...],
    trajectory: Sequence[Step],
    options: Escalation,
    span_s: tuple[float, float] | None = None,
) -> Case:
    audio: Floats = clip.audio()
    start_s, end_s = span_s or (0.0, len(audio) / SAMPLE_RATE)
    return Case(
        labels,
        audio[round(start_s * SAMPLE_RATE) : round(end_s * SAMPLE_RATE)],
        trajectory,
        frames=[rgb for _, rgb in clip_frames(clip, start_s, end_s)] if options.frames else (),
        transcript=transcript(clip),
        speaker=speaker_name(clip),
        previous_audio=previous.audio()[-_PREVIOUS_S * SAMPLE_RATE :] if previous and options.previous else None,
        memory=previous.columns.get("summary", "")[:MAX_TEXT_CHARS] if previous and options.memory else "",
        wants_rationale=options.rationale,
        wants_memory=options.memory,
    )
