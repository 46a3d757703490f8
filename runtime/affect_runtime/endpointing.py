"""Where an utterance starts and ends, and whether it is speech at all."""

from collections import deque
from typing import Literal

from affect_runtime.detector import HINDSIGHT_TICKS, Speech

EndReason = Literal["pause", "cap", "flush", "not_speech"]

PREROLL_TICKS = 2
"""Audio kept from before the onset, for soft first consonants."""
TAIL_TICKS = 1
"""Audio after the last speech that the final belief hears."""

_ONSET, _HOLD = 0.5, 0.35
_SURE, _SURE_TICKS = 0.75, 2
_BREATH_TICKS = 2


def is_onset(speech: Speech) -> bool:
    return speech.now >= _ONSET


class Span:
    """One possible utterance, counted in ticks from the start of its pre-roll."""

    def __init__(self, preroll_ticks: int, pause_ticks: int, cap_ticks: int) -> None:
        self.ticks = preroll_ticks
        self.voiced_ticks = preroll_ticks
        """The count at the end of the last tick of speech."""
        self._pause_ticks, self._cap_ticks = pause_ticks, cap_ticks
        self._sure_ticks = 0
        self._unreviewed: deque[float] = deque()

    @property
    def silent_ticks(self) -> int:
        return self.ticks - self.voiced_ticks

    @property
    def heard_ticks(self) -> int:
        """The length without most of the trailing silence."""
        return min(self.ticks, self.voiced_ticks + TAIL_TICKS)

    def is_speech(self, ended: bool) -> bool:
        """At the end, no hindsight will come for the last ticks, so their first estimates count."""
        late = sum(now >= _SURE for now in self._unreviewed) if ended else 0
        return self._sure_ticks + late >= _SURE_TICKS

    def advance(self, speech: Speech) -> EndReason | None:
        """Count one more tick, and say if the span ends with it."""
        self.ticks += 1
        if speech.now >= _HOLD:
            self.voiced_ticks = self.ticks
        self._unreviewed.append(speech.now)
        if len(self._unreviewed) > HINDSIGHT_TICKS:
            self._unreviewed.popleft()
            self._sure_ticks += speech.hindsight >= _SURE
        # Past half the cap a breath is pause enough, so that the cap seldom cuts a word.
        long = self.ticks > self._cap_ticks // 2
        if self.silent_ticks >= (min(_BREATH_TICKS, self._pause_ticks) if long else self._pause_ticks):
            return "pause"
        return "cap" if self.ticks >= self._cap_ticks else None
