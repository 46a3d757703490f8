"""Commit, wait or reinterpret (TRACE's Eq. 9 and 10)."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, NamedTuple, Protocol

import numpy as np

from affect_runtime.backends.base import Heads
from affect_runtime.bundle import Calibration
from affect_runtime.errors import UsageError
from affect_runtime.frontend import Floats
from affect_runtime.trajectory import trajectory_state

Action = Literal["commit", "wait", "reinterpret"]
ACTIONS: tuple[Action, ...] = ("commit", "wait", "reinterpret")

MAX_COST = 1.0


@dataclass(frozen=True)
class Costs:
    """The trade-off that the policy makes, in units of one wrong decision. Each is from 0 to 1.

    None leaves the bundle's default.
    """

    wait_per_s: float | None = None
    """Raise it for earlier decisions. At 0, every decision waits for the end of its utterance."""
    remote: float | None = None
    """Raise it to escalate less."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= MAX_COST):
                raise UsageError(f"The cost {name} must be a number from 0 to {MAX_COST:g}, not {value!r}.")


class Prices(NamedTuple):
    """The costs in force."""

    wait_per_s: float
    remote: float | None
    """None if nothing may be escalated."""


class Moment(NamedTuple):
    """What is known at one step of an utterance."""

    utterance: int
    beliefs: Floats  # (steps, labels)
    elapsed_s: float
    silence_s: float
    ended: bool
    is_speech: bool
    """Until this is sure, the only action is to wait."""
    patience: float = 1.0
    """The heads learnt on familiar sound. On this sound, waiting is worth so many times what they say."""

    def state(self) -> Floats:
        return trajectory_state(self.beliefs, self.elapsed_s, self.silence_s, self.ended)


class Verdict(NamedTuple):
    action: Action
    risk: float | None = None
    gain: float | None = None


class Policy(Protocol):
    def judge(self, moment: Moment, prices: Prices) -> Verdict: ...


class UncalibratedPolicy:
    """With no measured risk, hear everything, and ask for help unless one label has a majority."""

    def judge(self, moment: Moment, prices: Prices) -> Verdict:
        if not (moment.ended and moment.is_speech):
            return Verdict("wait")
        return Verdict("reinterpret" if prices.remote is not None and moment.beliefs[-1].max() < 0.5 else "commit")


class LearnedPolicy:
    def __init__(self, heads: Heads, calibration: Calibration) -> None:
        self._heads = heads
        self._calibration = calibration

    def judge(self, moment: Moment, prices: Prices) -> Verdict:
        remote = prices.remote is not None
        feed = {
            "state": moment.state()[None],
            "costs": np.array([[prices.wait_per_s / moment.patience, prices.remote or 0, remote]], np.float32),
        }
        risk, gain, preferences = self._heads(feed)
        may_stop = moment.is_speech and (moment.ended or prices.wait_per_s > 0)
        allowed = (may_stop, not (moment.ended and may_stop), may_stop and remote)
        return Verdict(
            ACTIONS[np.where(allowed, preferences[0], -1).argmax()],
            risk.item(),
            gain.item() if self._calibration.second_model else None,
        )
