"""Beliefs drawn from the model that adaptation assumes, with noise like that of real speakers."""

import numpy as np
import pytest

from affect_runtime.adaptation import REMEMBERED, Adaptation, scores
from affect_runtime.trajectory import softmax

TYPICAL = scores(softmax(3 * np.eye(6)))
TILT = np.array([2.5, 0, 0, 0, 0, -2.5])


def accuracies(emotions, tilt):
    """Without adaptation and with it, over the second half."""
    noise, adaptation, right = np.random.default_rng(0).normal(0, 1.5, (len(emotions), 6)), Adaptation(TYPICAL), []
    for emotion, belief in zip(emotions, softmax(TYPICAL[emotions] + tilt + noise), strict=True):
        corrected = adaptation.correct(belief)
        adaptation.learn(corrected)
        right.append([belief.argmax() == emotion, corrected.argmax() == emotion])
    return np.mean(right[len(right) // 2 :], 0)


def test_a_tilt_is_taken_away():
    plain, adapted = accuracies(np.random.default_rng(1).integers(6, size=1000), TILT)
    assert adapted > plain + 0.07


@pytest.mark.parametrize("usual", [1.0, 0.8])
def test_a_speaker_who_is_always_or_mostly_angry_stays_angry(usual):
    rng = np.random.default_rng(1)
    plain, adapted = accuracies(rng.integers(6, size=1000) * (rng.random(1000) > usual), 0)
    assert adapted > plain - 0.03


def test_a_first_belief_is_unchanged_and_so_is_one_after_forgetting():
    adaptation, belief = Adaptation(TYPICAL), softmax(TILT)
    assert (adaptation.correct(belief) == belief).all()
    adaptation.learn(belief)
    assert not np.allclose(adaptation.correct(belief), belief)
    adaptation.forget()
    assert (adaptation.correct(belief) == belief).all()


def test_certainty_gives_no_nan_and_memory_is_bounded():
    adaptation = Adaptation(TYPICAL)
    for _ in range(3 * REMEMBERED):
        adaptation.learn(corrected := adaptation.correct(np.eye(6, dtype=np.float32)[0]))
    assert corrected[0] > 0.99 and len(adaptation._heard) == REMEMBERED
