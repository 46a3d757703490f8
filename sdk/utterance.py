"""One utterance: its beliefs, and the policy's choice."""

from typing import TYPE_CHECKING

import numpy as np

from affect_runtime.adaptation import Adaptation
from affect_runtime.budget import Budget
from affect_runtime.endpointing import EndReason, Span
from affect_runtime.frontend import Floats
from affect_runtime.model import Model
from affect_runtime.policy import Moment, Verdict
from affect_runtime.ticks import TICK_FRAMES, TICKS_PER_S, Tick
from affect_runtime.tracker import Tracker
from sdk.case import Step
from sdk.events import Belief, Decision, Escalated, Event, SpeechEnded
from sdk.settings import Settings

if TYPE_CHECKING:
    from sdk.escalator import Escalator


class Utterance:
    def __init__(
        self,
        number: int,
        start_s: float,
        span: Span,
        model: Model,
        tracker: Tracker,
        adaptation: Adaptation | None,
        settings: Settings,
        budget: Budget,
        escalator: "Escalator | None",
    ) -> None:
        self.number, self.start_s, self.span = number, start_s, span
        self._model, self._tracker, self._settings, self._escalator = model, tracker, settings, escalator
        self._adaptation, self._budget = adaptation, budget
        self._beliefs: list[Floats] = []
        self._read_ticks: list[int] = []
        self._audio: list[Floats] = []
        self._deciding_steps, self._patience = 0, 1.0
        self._vetoed = self._settled = self._escalated = self._reliable = False
        tracker.reset()

    def hear(self, tick: Tick) -> None:
        if self._working:
            self._tracker.append(tick.power)
        if self._escalator:
            self._audio.append(tick.samples)

    def step(self, now_s: float, ended: bool = False) -> list[Event]:
        """Update the belief if there is new speech, and let the policy act on it."""
        heard_ticks = self.span.heard_ticks
        fresh = self._working and heard_ticks > max(self._read_ticks, default=0)
        if fresh:
            belief, self._vetoed, self._patience = self._tracker.read(heard_ticks * TICK_FRAMES)
            self._read_ticks.append(heard_ticks)
            self._beliefs.append(self._adaptation.correct(belief) if self._adaptation else belief)
        elif self._settled:
            return []
        verdict, answer = self._judge(ended), self._answer()
        action = None if self._settled else verdict.action
        self._reliable = verdict.risk is not None and verdict.risk < self._budget.plan.reliable_risk
        events: list[Event] = []
        if action:
            self._deciding_steps = len(self._beliefs)
        if fresh:
            end_s = self._time(heard_ticks, now_s)
            events.append(Belief(self.number, now_s, self.start_s, end_s, *answer, verdict.risk, action))
        if action == "commit":
            self._settled = True
            events.append(Decision(self.number, now_s, self.start_s, *answer, self._reliable, "device"))
        elif action == "reinterpret":
            self._settled = self._escalated = True
            events.append(Escalated(self.number, now_s, self.start_s, *answer[:2]))
        return events

    def end(self, now_s: float, reason: EndReason) -> list[Event]:
        is_speech = self._settings.manual or self.span.is_speech(ended=True)
        events = self.step(now_s, ended=True) if is_speech else []
        if self._settled:
            self._budget.count(self._escalated)
            if self._adaptation:  # from the deciding belief, so that `keep_tracking` changes no later decision
                self._adaptation.learn(self._beliefs[self._deciding_steps - 1])
        end_s = self._time(self.span.voiced_ticks, now_s)
        return [
            *events,
            SpeechEnded(self.number, now_s, self.start_s, end_s, reason if self._settled else "not_speech"),
        ]

    def hand_over(self, now_s: float) -> None:
        """After the end: go to the remote if escalated, and become the context of the next utterance."""
        if not (self._escalator and self._settled):
            return
        audio = np.concatenate(self._audio[: self.span.heard_ticks])
        if self._escalated:
            steps = zip(self._read_ticks, self._beliefs, strict=True)
            trajectory = [Step(ticks / TICKS_PER_S, belief.tolist()) for ticks, belief in steps]
            fallback = Decision(self.number, now_s, self.start_s, *self._answer(), self._reliable, "fallback")
            self._escalator.escalate(fallback, audio, trajectory, self._budget.plan.remote_reliable_risk)
        self._escalator.context.move_on(audio)

    @property
    def _working(self) -> bool:
        # An escalated utterance is followed to its end, for the reasoner's sake and the fallback's.
        return self._settings.keep_tracking or self._escalated or not self._settled

    def _answer(self) -> tuple[str, float, dict[str, float]]:
        probabilities = dict(zip(self._model.labels, self._beliefs[-1].tolist(), strict=True))
        label = max(probabilities, key=probabilities.__getitem__)
        return label, probabilities[label], probabilities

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
            self._patience,
        )
        return self._model.policy.judge(moment, self._budget.prices)

    def _time(self, ticks: int, now_s: float) -> float:
        # A flush pads its last tick, which would otherwise end in the future.
        return min(round(self.start_s + ticks / TICKS_PER_S, 6), now_s)
