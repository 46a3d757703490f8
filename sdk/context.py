"""What a session remembers for its reasoner. All of it is bounded, and stays in memory."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from affect_runtime.errors import MediaError
from affect_runtime.frames import FRAMES_PER_S, Rgb, read_frames, shrink
from affect_runtime.frontend import SAMPLE_RATE, Floats
from sdk.case import MAX_TEXT_CHARS, Case, Step
from sdk.settings import Escalation


class Context:
    def __init__(self, labels: tuple[str, ...], cap_s: float, options: Escalation) -> None:
        self._labels, self._options = labels, options
        self._frames: deque[tuple[float, Rgb]] = deque(maxlen=math.ceil((cap_s + 1) * FRAMES_PER_S))
        self.video: tuple[Path, float] | None = None
        """The file being heard, and the session's time at its start."""
        self.forget()

    def forget(self) -> None:
        self.speaker = self._text = self._memory = ""
        self._memory_from = -1
        self._previous_audio: Floats | None = None
        self._frames.clear()

    def add_frame(self, time_s: float, rgb: Rgb) -> None:
        """Keeps the first of each half second."""
        seen = self._frames and int(self._frames[-1][0] * FRAMES_PER_S) == int(time_s * FRAMES_PER_S)
        if self._options.frames and not seen:
            self._frames.append((time_s, shrink(rgb)))

    def add_text(self, text: str) -> None:
        self._text = f"{self._text} {text.strip()}".strip()[-MAX_TEXT_CHARS:]

    def remember(self, utterance: int, memory: str) -> None:
        """A slow reply never replaces the memory of a later utterance."""
        if memory and self._options.memory and utterance > self._memory_from:
            self._memory, self._memory_from = memory[:MAX_TEXT_CHARS], utterance

    def case(self, start_s: float, audio: Floats, trajectory: Sequence[Step]) -> Callable[[], Case]:
        """The context as it is now. Calling the result may decode video, so leave that to another thread."""
        options, video, end_s = self._options, self.video, start_s + len(audio) / SAMPLE_RATE
        case = Case(
            self._labels,
            audio,
            trajectory,
            frames=[rgb for time_s, rgb in self._frames if start_s - 1 / FRAMES_PER_S < time_s <= end_s],
            transcript=self._text,
            speaker=self.speaker,
            previous_audio=self._previous_audio,
            memory=self._memory,
            wants_rationale=options.rationale,
            wants_memory=options.memory,
        )

        def complete() -> Case:
            if video and options.frames and not case.frames:
                path, origin_s = video
                with suppress(MediaError):  # the voice alone is still worth judging
                    shown = read_frames(path, max(start_s - origin_s, 0), end_s - origin_s)
                    return replace(case, frames=[rgb for _, rgb in shown])
            return case

        return complete

    def move_on(self, audio: Floats) -> None:
        """An utterance is over."""
        self._text, self._previous_audio = "", audio if self._options.previous else None
