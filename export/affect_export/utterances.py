"""Cuts each training clip to what a session would hear of it."""

from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path

from tqdm import tqdm

from affect_export.clips import Clip
from affect_runtime.detector import Detector
from affect_runtime.endpointing import PREROLL_TICKS, Span, is_onset
from affect_runtime.frontend import Floats
from affect_runtime.ticks import TICK_SAMPLES, clip_ticks


def silero_path() -> Path:
    # Found without importing the package, whose import changes torch's thread count.
    return Path(str(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")))


def trim(samples: Floats, detector: Detector) -> Floats:
    """From before the first speech to just after the last. A clip with none is kept whole, as it has a label."""
    ticks, stream = clip_ticks(samples), detector.stream()
    found, span, start = [], None, 0
    for index, tick in enumerate(ticks):
        speech = stream(tick)
        if span is None and is_onset(speech):
            start = max(index - PREROLL_TICKS, 0)
            span = Span(index - start, pause_ticks=5, cap_ticks=2 * len(ticks) + 2)
        if span and (span.advance(speech) or index == len(ticks) - 1):
            if span.is_speech(ended=True):
                found += [start, start + span.heard_ticks]
            span = None
    return samples[found[0] * TICK_SAMPLES : found[-1] * TICK_SAMPLES].copy() if found else samples


def load_utterances(clips: Sequence[Clip]) -> list[Floats]:
    """Trimmed by Silero VAD, so that a belief model does not depend on any bundle's detector."""
    detector = Detector(silero_path())
    return [trim(clip.audio(), detector) for clip in tqdm(clips, "reading clips")]
