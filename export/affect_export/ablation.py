"""Which utterances to escalate (the paper's Table 3 and Figure 5): by trajectory, by confidence, or at random.

Every way ranks the same decisions, those of the device alone, and escalates the same number of them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from affect_export.metrics import Rows, f1, rounded, with_intervals
from affect_export.outcomes import Scores
from affect_export.reliability import GAIN, HARM, Standardise, Steps, fit_reliability
from affect_export.strategies import Replays
from affect_runtime.policy import Prices
from affect_runtime.trajectory import FEATURES

_CONFIDENCE_FEATURES = [FEATURES.index(name) for name in ("confidence", "entropy", "margin")]
_RANDOM_DRAWS = 500
_REMOTE_COSTS = (0.0, 0.01, 0.02, 0.035, 0.05, 0.07, 0.1, 0.14, 0.2, 1.0)

Curve = tuple[NDArray[Any], NDArray[Any]]
"""Percentages: escalated, and right."""


class Ablation:
    def __init__(self, replays: Replays, alone: Prices, played: dict[str, Scores]) -> None:
        self._replays, self._session = replays, played["trace"]
        self._device, self._second = played["adaptive_commit"], played["always_reinterpret"]
        stop = replays.policy(alone)
        steps = Steps.of([replace(trace, moments=(stop(trace)[0],)) for trace in replays.traces])
        self._heard = np.flatnonzero(self._device.decided)
        self._orders = {name: self._heard[np.argsort(-worth, kind="stable")] for name, worth in _worths(steps).items()}

    def table(self) -> dict[str, dict[str, Any]]:
        """At the session's own rate of escalation."""
        count, rng = int(self._session.escalated.sum()), np.random.default_rng(0)
        draws = {"random": [self._labels(rng.permutation(self._heard)[:count]) for _ in range(_RANDOM_DRAWS)]}
        draws |= {name: [self._labels(order[:count])] for name, order in self._orders.items()}
        draws["trace"] = [self._session.label]
        truth = self._device.truth
        right = {name: 100 * np.mean(np.array(labels) == truth, 0) for name, labels in draws.items()}

        def row(name: str) -> dict[str, Any]:
            def figures(rows: Rows) -> dict[str, float | None]:
                own, random, plain = (float(right[key][rows].mean()) for key in (name, "random", "lowest_confidence"))
                return {"accuracy": own, "over_random": own - random, "over_lowest_confidence": own - plain}

            macro_f1 = float(np.mean([f1(truth, labels, weighted=False) for labels in draws[name]]))
            rest = {"macro_f1": macro_f1, "reinterpretation_rate": 100 * count / len(truth)}
            return rounded(rest) | with_intervals(figures, self._device.speakers)

        return {name: row(name) for name in draws}

    def curves(self, wait_per_s: float) -> dict[str, Curve]:
        clips, change = len(self._device.right), self._second.right.astype(int) - self._device.right
        rates = 100 * np.arange(len(self._heard) + 1) / clips
        curves = {
            name: (rates, 100 * np.cumsum([self._device.right.sum(), *change[order]]) / clips)
            for name, order in self._orders.items()
        }
        ends = curves["lowest_confidence"][1][[0, -1]]
        priced = [self._replays.play(self._replays.policy(Prices(wait_per_s, cost))) for cost in _REMOTE_COSTS]
        rate, accuracy = 100 * np.array([(scores.escalated.mean(), scores.right.mean()) for scores in priced]).T
        return curves | {"random": (rates[[0, -1]], ends), "trace": (rate, accuracy)}

    def _labels(self, escalated: Rows) -> NDArray[Any]:
        return np.where(np.isin(np.arange(len(self._device.label)), escalated), self._second.label, self._device.label)


def _worths(steps: Steps) -> dict[str, NDArray[Any]]:
    """Each way's estimate of the gain less the harm. The fitted ones never see the speaker that they rank."""
    only_confidence = torch.zeros_like(steps.states)
    only_confidence[:, _CONFIDENCE_FEATURES] = steps.states[:, _CONFIDENCE_FEATURES]
    worths = {"lowest_confidence": -steps.states[:, FEATURES.index("confidence")].numpy()}
    torch.manual_seed(0)
    for name, states in (("confidence", only_confidence), ("trajectory", steps.states)):
        own = replace(steps, states=states)
        odds = fit_reliability(own)[1].numpy()
        worths[f"{name}_linear"] = _linear(own, GAIN) - _linear(own, HARM)
        worths[f"{name}_reliability"] = odds[:, GAIN] - odds[:, HARM]
    return worths


def _linear(steps: Steps, head: int) -> NDArray[Any]:
    features, outcomes = Standardise(steps.states)(steps.states).numpy(), steps.outcomes[:, head].numpy()
    features = features / np.sqrt(10)  # ten times the default penalty, whose option scikit-learn has renamed
    odds = np.zeros(len(outcomes))
    for fold in steps.fold.unique():
        held = (steps.fold == fold).numpy()
        if outcomes[~held].std():
            fitted = LogisticRegression().fit(features[~held], outcomes[~held])
            odds[held] = fitted.predict_proba(features[held])[:, 1]
    return odds
