"""A session's settings, checked once, whether it runs here or on a server."""

import math
from dataclasses import dataclass, field
from numbers import Real

from affect_runtime.errors import UsageError
from affect_runtime.goals import Goals
from affect_runtime.pcm import whole_number
from affect_runtime.policy import Costs
from affect_runtime.ticks import to_ticks


def seconds(name: str, value: float, least: float, most: float = math.inf) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and least <= value <= most):
        span = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise UsageError(f"{name} must be a number of seconds, {span}, not {value!r}.")
    return float(value)


@dataclass(frozen=True)
class Escalation:
    """How a session uses its remote."""

    deadline_s: float = 10.0
    """By the clock, from the end of the utterance. A label that is later gives way to the device's."""
    queue: int = 4
    """Escalations in flight. One more falls back at once."""
    wait: bool = False
    """Hear nothing more until each is answered, even in `push`. `run` does so anyway for a file or an array."""
    previous: bool = True
    """Send the utterance before."""
    frames: bool = True
    """Send pictures, where there are any."""
    memory: bool = True
    """Have the reasoner keep a summary of the conversation."""
    rationale: bool = True
    """Have the reasoner explain itself."""

    def __post_init__(self) -> None:
        seconds("deadline_s", self.deadline_s, 0.01, 3600)
        whole_number("queue", self.queue, 1, 64)


@dataclass(frozen=True)
class Settings:
    costs: Costs = field(default_factory=Costs)
    keep_tracking: bool = False
    manual: bool = False
    pause_s: float = 0.6
    goals: Goals = field(default_factory=Goals)
    adapt: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.costs, Costs):
            raise UsageError(f"costs must be an sdk.Costs, not {self.costs!r}.")
        if not isinstance(self.goals, Goals):
            raise UsageError(f"goals must be an sdk.Goals, not {self.goals!r}.")
        seconds("pause_s", self.pause_s, 0.1)

    @property
    def pause_ticks(self) -> int:
        return to_ticks(self.pause_s)
