"""The policy head (TRACE's Eq. 9), fitted as optimal stopping.

An action's expected cost is in wrong decisions. Committing costs the risk. Reinterpreting costs the
remote's error, the call, and the wait for the utterance's end. Waiting costs time, then the best
action at the next step. The costs are inputs, so users change them without training again.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from tqdm import trange

from affect_export.reliability import GAIN, HARM, HIDDEN, RISK, Reliability, Standardise, Steps
from affect_export.traces import Trace
from affect_runtime.policy import MAX_COST

COMMIT, WAIT, REINTERPRET = range(3)

_UPDATES, _BATCH = 2000, 256
_BARRED = 100.0


class PolicyHead(nn.Module):
    def __init__(self, states: Tensor, remote_error: float | None) -> None:
        """With `remote_error` there is no gain head, and a risk above it is reason to escalate."""
        super().__init__()
        self.remote_error = remote_error
        self.standardise = Standardise(states)
        self.layers = nn.Sequential(
            nn.Linear(states.shape[1] + 6, HIDDEN), nn.ReLU(), nn.Dropout(0.3), nn.Linear(HIDDEN, 3)
        )

    def forward(self, states: Tensor, odds: Tensor, costs: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's cost (n, 3), and the seconds to the next step and to the end (n, 2).

        `odds` is the reliability heads' output, and `costs` (n, 3) is wait_per_s, remote, and 1 if there is one.
        """
        wait_cost, remote_cost, has_remote = costs.unbind(1)
        risk = odds[:, RISK]
        raw = self.layers(torch.cat([self.standardise(states), 4 * odds - 1, 2 * costs.sqrt() - 1], 1))
        seconds = nn.functional.softplus(raw[:, 1:])
        remote_error = risk - odds[:, GAIN] + odds[:, HARM] if self.remote_error is None else self.remote_error
        reinterpret = remote_error + remote_cost + wait_cost * seconds[:, 1].detach() + _BARRED * (1 - has_remote)
        wait = torch.minimum(risk, reinterpret) + raw[:, 0] / 10 + wait_cost * seconds[:, 0].detach()
        return torch.stack([risk, wait, reinterpret], 1), seconds


class Heads(nn.Module):
    """The exported graph: a state and costs in; risk, gain and the action distribution out."""

    def __init__(self, reliability: Reliability, policy: PolicyHead) -> None:
        super().__init__()
        self.reliability, self.policy = reliability, policy

    def forward(self, state: Tensor, costs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        odds = self.reliability(state)
        return odds[:, RISK], odds[:, GAIN], torch.softmax(-self.policy(state, odds, costs)[0], 1)


def fit_policy(traces: Sequence[Trace], steps: Steps, odds: Tensor) -> PolicyHead:
    """Fitted value iteration over random costs. `odds` are out of fold."""
    moments = [(moment, trace.moments[-1]) for trace in traces for moment in trace.moments]
    elapsed_s = torch.tensor([moment.elapsed_s for moment, _ in moments])
    left_s = torch.tensor([last.elapsed_s for _, last in moments]) - elapsed_s
    ended = torch.tensor([moment.ended for moment, _ in moments])
    barred = _BARRED * torch.tensor([(not m.is_speech, m.ended, not m.is_speech) for m, _ in moments])
    has_gain = traces[0].second_answer is not None
    policy = PolicyHead(steps.states, None if has_gain else float(steps.outcomes[ended, RISK].mean()))
    optimiser = torch.optim.AdamW(policy.parameters(), 3e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _UPDATES)
    for _ in trange(_UPDATES, desc="fitting the policy"):
        now = torch.randint(len(moments), (_BATCH,))
        following = now + ~ended[now]
        costs = torch.cat([MAX_COST * torch.rand(_BATCH, 2) ** 4, torch.randint(2, (_BATCH, 1))], 1)
        true_s = torch.stack([elapsed_s[following] - elapsed_s[now], left_s[now]], 1)
        with torch.no_grad():
            later, _ = policy.eval()(steps.states[following], odds[following], costs)
            target = costs[:, 0] * true_s[:, 0] + (later + barred[following]).amin(1)
        predicted, seconds = policy.train()(steps.states[now], odds[now], costs)
        loss = (100 * (predicted[:, WAIT] - target) ** 2 * ~ended[now]).mean() + ((seconds - true_s) ** 2).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return policy.eval()
