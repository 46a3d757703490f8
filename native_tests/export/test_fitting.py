"""Calibration's fits, on simulated evidence whose posteriors are exact."""

from pathlib import Path

import numpy as np
import pytest
import torch

from affect_export.aims import Aims
from affect_export.clips import Clip
from affect_export.operating_point import default_wait_cost, measure
from affect_export.reliability import RISK, Steps, fit_reliability
from affect_export.stopping import Heads, fit_policy, rehearse
from affect_export.tempering import fit_tempering
from affect_export.timing import Speaking
from affect_export.traces import Heard, Trace
from affect_runtime.bundle import Calibration
from affect_runtime.planning import Plan
from affect_runtime.policy import LearnedPolicy, Moment, Prices
from affect_runtime.trajectory import softmax

HEARD_S = (0.5, 1.0, 1.5, 2.0)


def simulated_traces(count, sharpening=1.0, shift=0.0):
    """The device gains evidence at each step, and the second model has as much again. `shift` changes the sound."""
    rng, traces = np.random.default_rng(count), []
    for number in range(count):
        answer = int(rng.integers(3))
        evidence = np.cumsum(0.6 * (rng.standard_normal((8, 3)) + 0.6 * (np.arange(3) == answer)), 0)
        beliefs, second = softmax(np.reshape(sharpening, (-1, 1)) * evidence[:4]), softmax(evidence[-1])
        patience = 1 + number % 2
        moments = tuple(Moment(0, beliefs[: i + 1], HEARD_S[i], 0, i == 3, True, patience) for i in range(4))
        sound = (rng.standard_normal((4, 6)) + shift).astype(np.float32)
        heard = Heard(Clip(Path(), ""), None, Speaking(0, 0.2, 2), HEARD_S, sound)
        traces.append(Trace(moments, answer, int(second.argmax()), str(number % 8), heard, second.max(), second))
    return traces


@pytest.fixture(scope="module")
def fitted():
    torch.manual_seed(0)
    traces = simulated_traces(500)
    steps = Steps.of(traces)
    reliability, odds = fit_reliability(steps)
    assert odds[:, RISK].mean().item() == pytest.approx(steps.outcomes[:, RISK].mean().item(), abs=0.01)
    heads = Heads(reliability, fit_policy(traces, steps, odds, Aims(reliable_worth=0)))
    return traces, heads, rehearse(traces, steps, reliability(steps.states).detach(), heads.policy)


def test_tempering_undoes_overconfidence_from_time_and_from_strange_sound():
    sharpening = 2.5 * np.power(HEARD_S, 0.3)
    tempering, _ = fit_tempering(simulated_traces(2500, sharpening), simulated_traces(1500, 2 * sharpening, shift=9))
    assert (tempering.temperature, tempering.length_exponent) == pytest.approx((2.5, 0.3), abs=0.15)
    softening, patience = tempering.familiarity.caution(np.array([[0] * 6, [9] * 6]))
    assert softening == pytest.approx([1, 2], rel=0.12)
    assert patience[0] == 1 < patience[1]


def test_strange_sound_never_raises_confidence():
    tempering, _ = fit_tempering(simulated_traces(500), simulated_traces(400, 0.5, shift=9))
    assert tempering.familiarity.softenings == pytest.approx([1, 1], abs=0.01)


@pytest.mark.parametrize("prices", [Prices(0, None), Prices(0.05, None), Prices(0.1, 0.05), Prices(1, 0.1)])
def test_a_replay_makes_the_choices_of_the_policy(fitted, prices):
    traces, heads, rehearsal = fitted

    def run(feed):
        return [output.detach().numpy() for output in heads(*map(torch.from_numpy, feed.values()))]

    policy, replay = LearnedPolicy(run, Calibration("", 1, 0, None)), rehearsal.replay(prices)
    for number, trace in enumerate(traces[:80]):
        actions = [(moment.elapsed_s, policy.judge(moment, prices).action) for moment in trace.moments]
        expected = (replay.elapsed_s[number], "reinterpret" if replay.escalated[number] else "commit")
        assert next(pair for pair in actions if pair[1] != "wait") == expected


def test_time_and_calls_go_where_they_help(fitted):
    traces, _, rehearsal = fitted
    first, last = rehearsal.wrong[:, 0].mean(), rehearsal.wrong[:, -1].mean()
    replay = rehearsal.replay(Prices(0.08, None))
    waited = (replay.elapsed_s.mean() - 0.5) / 1.5
    assert 0.2 < waited < 0.8
    assert (first - replay.wrong.mean()) / (first - last) > waited + 0.1
    figures = measure(traces, rehearsal, Plan(Prices(0, None)), Plan(Prices(0, 0.06)))
    kept = (figures["accuracy_with_remote"] - figures["accuracy"]) / (
        figures["second_model_accuracy"] - figures["accuracy"]
    )
    assert 0.2 < figures["escalated_share"] / 100 < kept - 0.1


def test_the_worth_of_being_reliable_moves_time_to_likely_labels(fitted):
    traces, heads, plain = fitted
    steps = Steps.of(traces)
    odds = heads.reliability(steps.states).detach()
    keen = rehearse(traces, steps, odds, fit_policy(traces, steps, odds, Aims(reliable_worth=0.3)))
    aims = Aims(0.45, most_loss=100)
    few, more = (np.mean(r.replay(Prices(default_wait_cost(traces, r, aims), None)).risk < 0.2) for r in (plain, keen))
    assert more > few + 0.02


def test_the_default_is_early_enough_unless_that_costs_too_much(fitted):
    traces, _, rehearsal = fitted
    early, careful = (
        measure(traces, rehearsal, Plan(Prices(default_wait_cost(traces, rehearsal, aims), None)), None)
        for aims in (Aims(0.4, most_loss=100), Aims(0.4, most_loss=1))
    )
    assert 39 < early["decision_ratio"] <= 40 < careful["decision_ratio"]
    assert careful["lost_by_deciding_early"] <= 1 < early["lost_by_deciding_early"]
