"""What a calibrated bundle does by default."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Aims:
    decision_ratio: float = 0.68
    most_loss: float = 1.5
    """Points of accuracy, against waiting for the end. It comes before `decision_ratio`."""
    escalate: float = 0.4
    reliable_error: float = 0.1
    assurance: float = 0.9
    reliable_worth: float = 0.3
    """What it is worth, in wrong decisions, to wait until a label that would not change becomes sure."""
