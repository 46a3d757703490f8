"""The trajectory state z of TRACE's Appendix F, from the past alone.

The paper's observation ratio t/T needs the utterance's length. Elapsed time, trailing silence and
an "ended" flag stand in for it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from affect_runtime.frontend import Floats

FEATURES = (
    "confidence",
    "entropy",
    "margin",
    *(
        f"{summary}_{name}_change"
        for summary in ("last", "mean", "largest")
        for name in ("confidence", "entropy", "margin")
    ),
    "last_divergence",
    "mean_divergence",
    "largest_divergence",
    "switches",
    "recent_switches",
    "persistence",
    "entropy_auc",
    "log_top",
    "log_second",
    "log_elapsed_s",
    "silence_s",
    "ended",
)
"""The state is these, followed by each label's probability."""

_TINY = 1e-6
_RECENT_STEPS = 2


def softmax(logits: NDArray[Any]) -> Floats:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True), np.float32)


def entropy(beliefs: Floats) -> Floats:
    """Eq. 16, for each row."""
    return np.asarray(-(beliefs * np.log(np.maximum(beliefs, _TINY))).sum(-1))


def adjacent_divergence(beliefs: Floats) -> Floats:
    """Eq. 19 and 20: Jensen-Shannon divergence, the entropy of the mixture less the mean entropy."""
    each = entropy(beliefs)
    return np.asarray(entropy((beliefs[1:] + beliefs[:-1]) / 2) - (each[1:] + each[:-1]) / 2)


def switches(top: NDArray[np.intp]) -> int:
    """Eq. 22."""
    return int(np.count_nonzero(top[1:] != top[:-1]))


def persistence(top: NDArray[np.intp]) -> float:
    """Eq. 23."""
    return int(np.count_nonzero(top == top[-1])) / len(top)


def trajectory_state(beliefs: Floats, elapsed_s: float, silence_s: float, ended: bool) -> Floats:
    """Beliefs so far (steps, labels) to (len(FEATURES) + labels,)."""
    ranked, top = np.sort(beliefs, 1), beliefs.argmax(1)
    sharpness = np.stack([ranked[:, -1], entropy(beliefs), ranked[:, -1] - ranked[:, -2]], 1)  # Eq. 14, 16, 17
    moved = len(beliefs) > 1
    change = sharpness[1:] - sharpness[:-1] if moved else np.zeros((1, 3))  # Eq. 18
    divergence = adjacent_divergence(beliefs) if moved else np.zeros(1)
    parts = [
        sharpness[-1],
        change[-1],
        change.mean(0),
        np.abs(change).max(0),
        [divergence[-1], divergence.mean(), divergence.max()],
        [switches(top), switches(top[-_RECENT_STEPS - 1 :]), persistence(top)],
        [sharpness[:, 1].mean()],  # Eq. 24
        np.log(np.maximum(ranked[-1, :-3:-1], _TINY)),  # Eq. 26
        [np.log(elapsed_s), silence_s, ended],
        beliefs[-1],
    ]
    return np.concatenate(parts, dtype=np.float32)
