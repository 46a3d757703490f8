"""One utterance: its beliefs, and the policy's choice."""

from dataclasses import dataclass

import numpy as np

from affect_runtime.endpointing import EndReason, Span
from affect_runtime.frontend import Floats
from affect_runtime.model import Model
from affect_runtime.policy import Costs, Moment, Verdict
from affect_runtime.ticks import TICK_FRAMES, TICKS_PER_S, Tick
from affect_runtime.tracker import Tracker
from sdk.events import Belief, Decision, Event, SpeechEnded


@dataclass(frozen=True)
class Settings:
    costs: Costs
    keep_tracking: bool
    manual: bool
    pause_ticks: int


class Utterance:
    def __init__(
        self, number: int, start_s: float, span: Span, model: Model, tracker: Tracker, settings: Settings
    ) -> None:
        self.number, self.start_s, self.span = number, start_s, span
        self._model, self._tracker, self._settings = model, tracker, settings
        self._beliefs: list[Floats] = []
        self._read_ticks = 0
        self._vetoed = self._settled = False
        tracker.reset()

    def hear(self, tick: Tick) -> None:
        if self._working:
            self._tracker.append(tick.power)

    def step(self, now_s: float, ended: bool = False) -> list[Event]:
        """Update the belief if there is new speech, and let the policy act on it."""
        fresh = self._working and self.span.heard_ticks > self._read_ticks
        if fresh:
            belief, self._vetoed = self._tracker.read(self.span.heard_ticks * TICK_FRAMES)
            self._read_ticks = self.span.heard_ticks
            self._beliefs.append(belief)
        elif self._settled:
            return []
        verdict = self._judge(ended)
        probabilities = dict(zip(self._model.labels, self._beliefs[-1].tolist(), strict=True))
        label = max(probabilities, key=probabilities.__getitem__)
        answer = (label, probabilities[label])
        action = None if self._settled else verdict.action
        events: list[Event] = []
        if fresh:
            end_s = self._time(self._read_ticks, now_s)
            events.append(Belief(self.number, now_s, self.start_s, end_s, *answer, probabilities, verdict.risk, action))
        if action == "commit":
            self._settled = True
            events.append(
                Decision(self.number, now_s, self.start_s, *answer, dict(probabilities), verdict.reliable, "device")
            )
        return events

    def end(self, now_s: float, reason: EndReason) -> list[Event]:
        events = self.step(now_s, ended=True) if self._settings.manual or self.span.is_speech(ended=True) else []
        end_s = self._time(self.span.voiced_ticks, now_s)
        return [
            *events,
            SpeechEnded(self.number, now_s, self.start_s, end_s, reason if self._settled else "not_speech"),
        ]

    @property
    def _working(self) -> bool:
        return self._settings.keep_tracking or not self._settled

    def _judge(self, ended: bool) -> Verdict:
        span = self.span
        is_speech = self._settings.manual or (span.is_speech(ended) and not self._vetoed)
        moment = Moment(
            self.number,
            np.stack(self._beliefs),
            span.ticks / TICKS_PER_S,
            span.silent_ticks / TICKS_PER_S,
            ended,
            is_speech,
        )
        return self._model.policy.judge(moment, self._settings.costs, remote=False)

    def _time(self, ticks: int, now_s: float) -> float:
        # A flush pads its last tick, which would otherwise end in the future.
        return min(round(self.start_s + ticks / TICKS_PER_S, 6), now_s)
