"""Learns, over a session, how far its voices and its microphone tilt every belief, and takes that tilt away.

An utterance's scores (centred log probabilities) are taken as those typical of its emotion, plus the tilt, plus noise.
The tilt is fitted together with how often each emotion occurs, so a speaker who is always angry is explained by
anger, and not by a tilt towards it.
"""

import numpy as np

from affect_runtime.frontend import Floats
from affect_runtime.trajectory import softmax

REMEMBERED = 40

_ROUNDS = 3
_DOUBT = 4.0  # the utterances' worth of belief that there is no tilt
_MOST_OF_A_LABEL = 3.0  # the same; a speaker's way with one emotion says little of the others
_UNHEARD = 0.02  # the count from which each emotion starts


def scores(beliefs: Floats) -> Floats:
    logs = np.log(np.maximum(beliefs, 1e-12))
    return np.asarray(logs - logs.mean(-1, keepdims=True))


class Adaptation:
    def __init__(self, typical_scores: Floats) -> None:
        """`typical_scores` is (labels, labels): the mean scores of each emotion's calibration utterances."""
        self._typical = typical_scores
        self.forget()

    def forget(self) -> None:
        labels = len(self._typical)
        self._heard = np.zeros((0, labels), np.float32)
        self._tilt, self._counts = np.zeros(labels, np.float32), np.zeros(labels, np.float32)

    def correct(self, belief: Floats) -> Floats:
        return softmax(scores(belief) - self._tilt) if len(self._heard) else belief

    def learn(self, corrected: Floats) -> None:
        """From one utterance's belief, by expectation maximisation over the last REMEMBERED."""
        heard = self._heard = np.vstack([self._heard[1 - REMEMBERED :], scores(corrected) + self._tilt])
        for _ in range(_ROUNDS):
            shares = softmax(heard - self._tilt + np.log(self._counts + _UNHEARD))
            counts = self._counts = shares.sum(0)
            trust = 1 / (1 + counts / _MOST_OF_A_LABEL)
            unexplained = shares.T @ heard - counts[:, None] * self._typical
            self._tilt = trust @ unexplained / (trust @ counts + _DOUBT)
