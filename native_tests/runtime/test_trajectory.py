import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

from affect_runtime.trajectory import FEATURES, trajectory_state


def test_features_follow_appendix_f():
    beliefs = np.array([[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.5, 0.4, 0.1], [0.8, 0.15, 0.05]], np.float32)
    state = trajectory_state(beliefs, elapsed_s=2.0, silence_s=0.3, ended=True)
    divergences = [jensenshannon(beliefs[i], beliefs[i + 1]) ** 2 for i in range(3)]
    expected = {
        "confidence": 0.8,
        "entropy": entropy(beliefs[-1]),
        "margin": 0.65,
        "last_confidence_change": 0.3,
        "mean_confidence_change": 0.2 / 3,
        "largest_margin_change": 0.55,
        "last_divergence": divergences[-1],
        "mean_divergence": np.mean(divergences),
        "largest_divergence": max(divergences),
        "switches": 2,
        "recent_switches": 1,
        "persistence": 0.75,
        "entropy_auc": entropy(beliefs, axis=1).mean(),
        "log_top": np.log(0.8),
        "log_second": np.log(0.15),
        "log_elapsed_s": np.log(2),
        "silence_s": 0.3,
        "ended": 1,
    }
    assert {name: state[FEATURES.index(name)] for name in expected} == pytest.approx(expected, abs=1e-5)
    np.testing.assert_array_equal(state[len(FEATURES) :], beliefs[-1])


def test_a_single_certain_belief_gives_a_finite_state():
    state = trajectory_state(np.array([[1, 0]], np.float32), 0.1, 0, False)
    assert state.shape == (len(FEATURES) + 2,)
    assert np.isfinite(state).all()
