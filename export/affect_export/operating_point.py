"""Chooses a bundle's default price of waiting, and measures its defaults on the calibration utterances."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from affect_export.aims import Aims
from affect_export.metrics import percent, rounded
from affect_export.stopping import expected_saving
from affect_export.traces import Trace
from affect_runtime.bundle import Calibration
from affect_runtime.goals import Goals
from affect_runtime.planning import Plan, least_cost, make_plan
from affect_runtime.policy import Costs, Prices
from affect_runtime.rehearsal import Rehearsal, Replay

_WAIT_COSTS = (0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 1)


def default_wait_cost(traces: Sequence[Trace], rehearsal: Rehearsal, aims: Aims) -> float:
    """The most patient that is early enough, lowered until it is accurate enough.

    That goes by the errors that the final beliefs expect to mend. Their count would rest on a dozen utterances.
    """
    savings = [
        [expected_saving(now.beliefs[-1], trace.moments[-1].beliefs[-1]) for now in trace.moments if now.is_speech]
        for trace in traces
    ]

    def expected_loss(cost: float) -> float:
        steps = rehearsal.replay(Prices(cost, None)).step
        return 100 * float(np.mean([own[min(step, len(own) - 1)] for own, step in zip(savings, steps, strict=True)]))

    cost = least_cost(lambda cost: _ratio(traces, rehearsal.replay(Prices(cost, None))) <= aims.decision_ratio)
    return float(next((cost for cost in np.linspace(cost, 0, 41).tolist() if expected_loss(cost) <= aims.most_loss), 0))


def measure(traces: Sequence[Trace], rehearsal: Rehearsal, alone: Plan, helped: Plan | None) -> dict[str, Any]:
    """`helped` is the plan with a remote, where there was a second model to measure."""
    replay = rehearsal.replay(alone.prices)
    reliable = replay.risk < alone.reliable_risk
    figures = {
        "utterances": len(traces),
        "accuracy": percent(~replay.wrong),
        "lost_by_deciding_early": 100 * float(replay.wrong.mean() - rehearsal.wrong[:, -1].mean()),
        "decision_s": float(replay.elapsed_s.mean()),
        "decision_ratio": 100 * _ratio(traces, replay),
        "reliable_share": percent(reliable),
        "reliable_accuracy": percent(~replay.wrong[reliable]),
    }
    if helped:
        replay = rehearsal.replay(helped.prices)
        figures |= {
            "second_model_accuracy": percent(~rehearsal.second_wrong),
            "escalated_share": percent(replay.escalated),
            "accuracy_with_remote": percent(~np.where(replay.escalated, rehearsal.second_wrong, replay.wrong)),
        }
    return rounded(figures)


def trade_off(traces: Sequence[Trace], rehearsal: Rehearsal, calibration: Calibration) -> dict[str, str]:
    """What other prices of waiting would give on the device alone, a line each."""
    lines = {}
    for cost in _WAIT_COSTS:
        plan = make_plan(calibration, rehearsal, Costs(cost), Goals(), remote=False)
        lines[f"wait cost {cost:g}"] = (
            "{decision_s:.2f} s, ratio {decision_ratio:.0f}, accuracy {accuracy:.1f}, reliable {reliable_share:.0f}%"
        ).format(**measure(traces, rehearsal, plan, None))
    return lines


def _ratio(traces: Sequence[Trace], replay: Replay) -> float:
    pairs = zip(traces, replay.elapsed_s.tolist(), strict=True)
    return float(np.mean([trace.heard.speaking.ratio(elapsed_s) for trace, elapsed_s in pairs]))
