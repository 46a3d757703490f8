"""Follows a mono stream: keeps its clock, finds its utterances and steps them on schedule."""

from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from affect_runtime.budget import Budget
from affect_runtime.detector import Speech
from affect_runtime.endpointing import PREROLL_TICKS, EndReason, Span, is_onset
from affect_runtime.frontend import Floats
from affect_runtime.model import Model
from affect_runtime.pcm import Gap
from affect_runtime.ticks import TICKS_PER_S, Tick, Ticker, to_ticks
from sdk.events import Event, Overrun, SpeechStarted
from sdk.settings import Settings
from sdk.utterance import Utterance

if TYPE_CHECKING:
    from sdk.escalator import Escalator


class Listener:
    """Appends its events to `outbox`, so that an error part-way loses none of them."""

    def __init__(
        self, model: Model, settings: Settings, outbox: deque[Event], escalator: "Escalator | None", sample_rate: int
    ) -> None:
        self._model, self._settings, self._outbox, self._escalator = model, settings, outbox, escalator
        self._budget = Budget(model.plan(settings.costs, settings.goals, remote=escalator is not None))
        self._tracker, self._adaptation = model.new_tracker(), model.new_adaptation() if settings.adapt else None
        self._utterance: Utterance | None = None
        self._utterances = 0
        self.held = False
        self._restart(0.0, sample_rate)  # now, so that no push waits for the resampler's import

    @property
    def time_s(self) -> float:
        return self._origin_s + self._ticker.received_s

    @property
    def awaited(self) -> int:
        """Fewer samples than this can cause no event."""
        return self._ticker.awaited

    def feed(self, samples: Floats, sample_rate: int, hurry: bool = False) -> None:
        """With `hurry`, intermediate steps are left out."""
        if sample_rate != self._ticker.sample_rate:
            self._break("flush")
            self._restart(self.time_s, sample_rate)
        for tick in self._ticker.push(samples):
            self._advance(tick, hurry)

    def skip(self, gap: Gap) -> None:
        """A gap shorter than a pause is heard as silence. A longer one ends the utterance."""
        if gap.lost:
            number = self._utterance.number if self._utterance else self._utterances
            self._outbox.append(Overrun(number, round(self.time_s, 6), gap.duration_s))
        rate = self._ticker.sample_rate
        if gap.duration_s < self._settings.pause_ticks / TICKS_PER_S:
            self.feed(np.zeros(round(gap.duration_s * rate), np.float32), rate)
        else:
            self._break("pause")
            self._origin_s += gap.duration_s

    def begin(self) -> None:
        self._break("flush")
        self.held = True

    def flush(self) -> None:
        self._break("flush")
        self.held = False

    def forget(self) -> None:
        if self._adaptation:
            self._adaptation.forget()
        if self._escalator:
            self._escalator.context.forget()

    def _break(self, reason: EndReason) -> None:
        """Hear what is buffered, end the utterance, and start a new grid of ticks from here."""
        try:
            for tick in self._ticker.finish():
                self._advance(tick, hurry=False)
            if self._utterance:
                self._end(self._utterance, reason)
        finally:
            self._utterance = None
            self._restart(self.time_s, self._ticker.sample_rate)

    def _restart(self, origin_s: float, sample_rate: int) -> None:
        self._origin_s, self._ticker, self._ticks = origin_s, Ticker(sample_rate), 0
        self._detect = self._by_hand if self._settings.manual else self._model.detector.stream()
        self._preroll: deque[Tick] = deque(maxlen=PREROLL_TICKS)

    def _by_hand(self, _tick: Tick) -> Speech:
        return Speech(self.held, self.held)

    def _advance(self, tick: Tick, hurry: bool) -> None:
        speech = self._detect(tick)
        self._ticks += 1
        utterance = self._utterance or (self._start() if is_onset(speech) else None)
        if utterance is None:
            self._preroll.append(tick)
            return
        utterance.hear(tick)
        reason = utterance.span.advance(speech)
        if utterance.span.ticks > utterance.span.heard_ticks:
            self._preroll.append(tick)
        else:
            self._preroll.clear()
        if reason:
            self._end(utterance, reason)
        elif self._model.manifest.schedule.is_step(utterance.span.ticks) and not hurry:
            self._outbox.extend(utterance.step(self._time(self._ticks)))

    def _start(self) -> Utterance:
        span = Span(len(self._preroll), self._settings.pause_ticks, to_ticks(self._model.manifest.schedule.cap_s))
        start_s = self._time(self._ticks - 1 - span.ticks)
        shared = (self._model, self._tracker, self._adaptation, self._settings, self._budget, self._escalator)
        utterance = Utterance(self._utterances, start_s, span, *shared)
        for tick in self._preroll:
            utterance.hear(tick)
        self._outbox.append(SpeechStarted(utterance.number, self._time(self._ticks), start_s))
        self._utterance = utterance
        self._utterances += 1
        return utterance

    def _end(self, utterance: Utterance, reason: EndReason) -> None:
        self._utterance = None
        self._outbox.extend(utterance.end(self._time(self._ticks), reason))
        utterance.hand_over(self._time(self._ticks))

    def _time(self, ticks: int) -> float:
        return round(min(self._origin_s + ticks / TICKS_PER_S, self.time_s), 6)
