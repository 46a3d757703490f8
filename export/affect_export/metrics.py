"""Classification figures, in percent. A prediction of None is a miss, and counts as wrong."""

from collections.abc import Hashable, Sequence

import numpy as np


def recalls(truth: Sequence[Hashable], predicted: Sequence[Hashable]) -> dict[Hashable, float]:
    pairs = list(zip(truth, predicted, strict=True))
    return {
        label: 100 * float(np.mean([guess == label for real, guess in pairs if real == label]))
        for label in sorted(set(truth), key=str)
    }


def uar(truth: Sequence[Hashable], predicted: Sequence[Hashable]) -> float:
    """Unweighted average recall."""
    return float(np.mean(list(recalls(truth, predicted).values())))


def percent(flags: Sequence[bool]) -> float | None:
    return 100 * float(np.mean(flags)) if flags else None
