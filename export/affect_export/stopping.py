"""The policy head (TRACE's Eq. 9), as an index rule for optimal stopping.

It gives what waiting and escalating are each worth, in wrong decisions. An action is taken if it is worth more than
its price. No price enters the fit, so calibration can be replayed at any.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

from affect_export.aims import Aims
from affect_export.reliability import GAIN, HARM, HIDDEN, RISK, Reliability, Standardise, Steps
from affect_export.traces import Trace
from affect_runtime.frontend import Floats
from affect_runtime.rehearsal import Rehearsal
from affect_runtime.trajectory import FEATURES

_UPDATES, _BATCH = 500, 256
_BARRED = 100.0
_LEAST_WORTH = 1e-4


class PolicyHead(nn.Module):
    def __init__(self, states: Tensor, remote_error: float | None, trust: float) -> None:
        """With `remote_error` there is no second model, and a risk above it is reason to escalate.

        `trust` is how many errors the second model mended for each that it expected to.
        """
        super().__init__()
        self.remote_error, self.trust = remote_error, trust
        self.standardise = Standardise(states)
        self.layers = nn.Sequential(
            nn.Linear(states.shape[1] + 3, HIDDEN), nn.ReLU(), nn.Dropout(0.3), nn.Linear(HIDDEN, 5)
        )

    def prospects(self, states: Tensor, odds: Tensor) -> tuple[Tensor, Tensor]:
        """The errors saved by the next step, the end and the second model (n, 3); the seconds to the first two."""
        raw = self.layers(torch.cat([self.standardise(states), 4 * odds - 1], 1))
        doubt = 1 - states[:, FEATURES.index("confidence"), None]
        return doubt * (raw[:, :3] - 2).sigmoid(), 0.05 + nn.functional.softplus(raw[:, 3:])

    def forward(self, states: Tensor, odds: Tensor) -> tuple[Tensor, Tensor]:
        """The worth of a second's wait, and that of escalating. `odds` is the reliability heads' output."""
        saved, seconds = self.prospects(states, odds)
        remote = self.trust * saved[:, 2] if self.remote_error is None else odds[:, RISK] - self.remote_error
        return (saved[:, :2] / seconds).amax(1) + _LEAST_WORTH, remote


class Heads(nn.Module):
    """The exported graph: a state and costs in; risk, gain and the action distribution out."""

    def __init__(self, reliability: Reliability, policy: PolicyHead) -> None:
        super().__init__()
        self.reliability, self.policy = reliability, policy

    def forward(self, state: Tensor, costs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`costs` (n, 3) is wait_per_s, remote, and 1 if there is one. `Rehearsal.replay` makes the same choices."""
        odds = self.reliability(state)
        wait_worth, remote_worth = self.policy(state, odds)
        asking = remote_worth - costs[:, 1] - _BARRED * (1 - costs[:, 2])
        # The request cannot go before the end, so until then waiting is as quick, and may save the call.
        scores = [torch.zeros_like(asking), torch.maximum(wait_worth - costs[:, 0], 2 * asking), asking]
        return odds[:, RISK], odds[:, GAIN], torch.stack(scores, 1).softmax(1)


def expected_saving(now: Floats, later: Floats) -> float:
    """The errors saved by the later belief's label, going by that belief. It is far less noisy than their count."""
    return float(later.max() - later[now.argmax()])


def fit_policy(traces: Sequence[Trace], steps: Steps, odds: Tensor, aims: Aims) -> PolicyHead:
    """`odds` are out of fold."""
    true_saved, true_s = (torch.tensor(rows) for rows in zip(*_targets(traces, aims), strict=True))
    ended = steps.states[:, FEATURES.index("ended")] > 0
    mended = float((steps.outcomes[:, GAIN] - steps.outcomes[:, HARM]).sum())
    trust = float(np.clip(mended / max(float(true_saved[:, 2].sum()), 1e-6), 0, 1))
    has_second = traces[0].second_belief is not None
    policy = PolicyHead(steps.states, None if has_second else float(steps.outcomes[ended, RISK].mean()), trust)
    optimiser = torch.optim.AdamW(policy.parameters(), 3e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _UPDATES)
    for _ in trange(_UPDATES, desc="fitting the policy"):
        batch = torch.randint(len(ended), (_BATCH,))
        saved, seconds = policy.prospects(steps.states[batch], odds[batch])
        # Poisson losses: their optimum is the mean, and they attend to small values, which is where it commits.
        loss = 10 * _poisson(saved, true_saved[batch]) + _poisson(seconds, true_s[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return policy.eval()


def _targets(traces: Sequence[Trace], aims: Aims) -> Iterator[tuple[list[float], list[float]]]:
    """What `prospects` should have said at each moment."""
    # The least sure of the reliable decisions err more often than their average does.
    sure = 1 - 1.5 * aims.reliable_error

    def by_waiting(now: Floats, later: Floats) -> float:
        return expected_saving(now, later) + aims.reliable_worth * bool(now.max() < sure <= later.max())

    for trace in traces:
        last = trace.moments[-1]
        second = last.beliefs[-1] if trace.second_belief is None else trace.second_belief
        for now, following in zip(trace.moments, (*trace.moments[1:], last), strict=True):
            saved = [by_waiting(now.beliefs[-1], later.beliefs[-1]) for later in (following, last)]
            seconds = [later.elapsed_s - now.elapsed_s for later in (following, last)]
            yield [*saved, expected_saving(now.beliefs[-1], second)], seconds


def _poisson(predicted: Tensor, true: Tensor) -> Tensor:
    return nn.functional.poisson_nll_loss(predicted, true, log_input=False)


def rehearse(traces: Sequence[Trace], steps: Steps, odds: Tensor, policy: PolicyHead) -> Rehearsal:
    """`odds` are out of fold, so that the risks are those of new speakers."""
    moments = [moment for trace in traces for moment in trace.moments]
    ends = np.cumsum([len(trace.moments) for trace in traces])
    open_rows = [[row for row in own if moments[row].is_speech] for own in np.split(np.arange(ends[-1]), ends[:-1])]
    longest = max(map(len, open_rows))
    rows = np.array([own + own[-1:] * (longest - len(own)) for own in open_rows])
    with torch.no_grad():
        wait_worth, remote_worth = policy(steps.states, odds)
    return Rehearsal(
        np.array([moment.elapsed_s for moment in moments], np.float32)[rows],
        odds[:, RISK].numpy()[rows],
        steps.outcomes[:, RISK].bool().numpy()[rows],
        (wait_worth.numpy() * np.array([moment.patience for moment in moments], np.float32))[rows],
        remote_worth.numpy()[rows],
        np.array([1 - trace.second_confidence for trace in traces], np.float32),
        np.array([trace.second_answer != trace.answer for trace in traces]),
    )
