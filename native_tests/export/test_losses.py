import numpy as np
import pytest
import torch

from affect_export.calibrate import fit_temperature, reliable_threshold
from affect_export.evaluate import Outcome, summarise
from affect_export.prefixes import Prefix, PrefixSet, prefix_loss, prefix_weights
from affect_export.reliability import RISK, Steps, _platt, fit_reliability, reliability_loss
from affect_export.stopping import COMMIT, REINTERPRET, WAIT, fit_policy
from affect_export.task import Task
from affect_export.traces import Trace
from affect_runtime.policy import Moment
from affect_runtime.trajectory import softmax
from sdk import Decision
from support.audio import RATE, speech


def test_prefix_loss_is_equation_5():
    logits = torch.tensor([[0.0, 0.0], [1.0, 0.0], [3.0, 0.0]])
    errors, ratios = -logits.log_softmax(1)[:, 0].numpy(), np.array([1, 2, 3]) / 3
    loss = prefix_loss(logits, [Prefix(None, 0, float(weight)) for weight in prefix_weights(3)])
    assert loss.item() == pytest.approx(ratios @ errors / ratios.sum())


def test_sampled_prefixes_come_in_proportion_to_their_weights(random_checkpoint):
    task, rng, utterance = Task.load(random_checkpoint), np.random.default_rng(0), [(speech()[: 3 * RATE], 1)]
    every = PrefixSet(task, utterance, 0, None).prefixes(0, rng)
    assert [len(prefix.features) for prefix in every] == [150, 250, 300]
    drawn = [len(prefix.features) for prefix in PrefixSet(task, utterance, 900, None).prefixes(0, rng)]
    assert [drawn.count(len(p.features)) / 900 for p in every] == pytest.approx([p.weight for p in every], abs=0.05)


def test_equation_8_favours_gains_over_harms():
    gain, plain, harm = (
        reliability_loss(torch.zeros(1, 3), torch.tensor([row])) for row in ([1.0, 1, 0], [0.0, 0, 0], [0.0, 0, 1])
    )
    assert (gain / plain, harm / plain) == (2, 0.5)


def simulated_traces(count, sharpening=1.0):
    """Exact posteriors from accumulating evidence, beside a second model that is right 85% of the time."""
    rng, traces = np.random.default_rng(0), []
    for number in range(count):
        answer = int(rng.integers(3))
        evidence = np.cumsum(0.8 * (rng.standard_normal((4, 3)) + 0.8 * (np.arange(3) == answer)), 0)
        beliefs = softmax(sharpening * evidence)
        moments = tuple(Moment(0, beliefs[: step + 1], (step + 1) / 2, 0, step == 3, True) for step in range(4))
        traces.append(Trace(moments, answer, answer if rng.random() < 0.85 else (answer + 1) % 3, str(number % 8)))
    return traces


def test_temperature_undoes_overconfidence():
    assert fit_temperature(simulated_traces(1500, sharpening=2.5)) == pytest.approx(2.5, rel=0.1)


def test_the_policy_follows_its_costs():
    torch.manual_seed(0)
    traces = simulated_traces(400)
    steps = Steps.of(traces)
    _, odds = fit_reliability(steps)
    assert odds[:, RISK].mean().item() == pytest.approx(steps.outcomes[:, RISK].mean().item(), abs=0.01)
    policy = fit_policy(traces, steps, odds)

    def share(action, step, *costs):
        action_costs = policy(steps.states, odds, torch.tensor([costs]).expand(len(odds), 3))[0][step::4]
        if step == 3:
            action_costs[:, WAIT] = torch.inf
        return (action_costs.argmin(1) == action).float().mean().item()

    assert share(COMMIT, 0, 0.01, 0, 0) < 0.2 < 0.9 < share(COMMIT, 0, 0.8, 0, 0)
    assert share(REINTERPRET, 3, 0.01, 0.01, 1) > 0.3 > 0.05 > share(REINTERPRET, 3, 0.01, 0.6, 1)
    assert share(REINTERPRET, 3, 0.01, 0.01, 0) == 0


def test_nothing_is_reliable_without_the_evidence():
    risks = np.linspace(0.01, 0.5, 200)
    assert reliable_threshold(risks[:5], np.zeros(5), 0.1) == 0
    assert 0.25 < reliable_threshold(risks, (risks > 0.25).astype(float), 0.1) < 0.28


def test_a_missed_clip_counts_as_wrong():
    right = Decision(0, 1.0, 0.0, "a", 0.9, {}, True, "device")
    figures = summarise(
        [Outcome(label, decision, 1, 1, 0) for label, decision in (("a", right), ("a", None), ("b", right))]
    )
    assert (figures["uar"], figures["accuracy"], figures["reliable_accuracy"]) == (25, 33.33, 50)


def test_a_correction_that_points_the_wrong_way_is_dropped():
    doubt, correction = torch.randn(2, 4000, generator=torch.Generator().manual_seed(0))
    outcomes = torch.bernoulli((doubt + correction).sigmoid(), generator=torch.Generator().manual_seed(1))
    assert _platt(torch.stack([doubt, correction], 1), outcomes) == pytest.approx([1, 1, 0], abs=0.15)
    assert _platt(torch.stack([doubt, -correction], 1), outcomes)[1] == 0
