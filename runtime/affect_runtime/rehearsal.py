"""What the heads said at each step of the calibration utterances, from which any prices can be played again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from affect_runtime.frontend import Floats
from affect_runtime.policy import Prices


class Replay(NamedTuple):
    """Each utterance at the step where it stopped waiting."""

    step: NDArray[np.intp]
    elapsed_s: Floats
    escalated: NDArray[np.bool_]
    risk: Floats
    wrong: NDArray[np.bool_]
    """The device's label, even if it was escalated."""


class Rehearsal(NamedTuple):
    """Arrays are (utterances, steps), over the steps that allow a decision. A short row repeats its last."""

    elapsed_s: Floats
    risk: Floats
    wrong: NDArray[np.bool_]
    wait_worth: Floats
    """The wrong decisions that waiting should save, for each second of it."""
    remote_worth: Floats
    """The wrong decisions that escalating should save."""
    second_risk: Floats  # (utterances,); one less the second model's confidence
    second_wrong: NDArray[np.bool_]  # (utterances,)

    def replay(self, prices: Prices) -> Replay:
        """The choices that the heads' graph makes in a session."""
        worth_asking = self.remote_worth > (np.inf if prices.remote is None else prices.remote)
        waits = (self.wait_worth > prices.wait_per_s) | worth_asking
        waits[:, -1] = False
        stop = np.arange(len(waits)), waits.argmin(1)
        return Replay(stop[1], self.elapsed_s[stop], worth_asking[stop], self.risk[stop], self.wrong[stop])
