"""The KV cache against transformers' own Thinker, which recomputes every prefix from the start."""

import numpy as np
import pytest
import torch
from transformers import Qwen2_5OmniThinkerForConditionalGeneration

import sdk
from affect_export.task import Task
from affect_runtime.frontend import clip_power, log_mel
from affect_runtime.tracker import Tracker
from support.audio import RATE, of_type, speech

TALK = np.tile(speech()[RATE // 2 : 3 * RATE], 7)


@pytest.fixture(scope="module")
def recompute(random_checkpoint):
    thinker = Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(random_checkpoint)
    task = Task.load(random_checkpoint)

    @torch.no_grad()
    def belief(power):
        features = torch.from_numpy(task.front_end.features(log_mel(power, 128))).T[None]
        tokens = ((len(power) - 1) // 2 + 1 - 2) // 2 + 1
        ids = torch.tensor([[*task.prompt_ids, *[thinker.config.audio_token_id] * tokens, *task.suffix_ids]])
        logits = thinker(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            input_features=features,
            feature_attention_mask=torch.ones(1, len(power), dtype=torch.long),
        ).logits
        return logits[0, -1, list(task.answer_ids)].softmax(0).numpy()

    return belief


@pytest.mark.parametrize(
    "lengths",
    [
        [3, 4, 5, 6, 7, 49],
        [150, 198, 199, 200, 201, 202, 203, 204, 250, 399, 400, 401, 403, 600],
        [450, 450, 1210, 1600],
    ],
    ids=["shorter than a step", "block edges", "several blocks at once, to the cap"],
)
def test_cached_beliefs_equal_a_recompute(random_bundle, recompute, lengths):
    model, power = sdk.load_model(random_bundle, "cpu"), clip_power(TALK)[:1600]
    tracker = Tracker(model.manifest, model.backend)
    tracker.append(power[::-1])
    tracker.read(700)  # an earlier utterance must leave nothing behind
    tracker.reset()
    tracker.append(power)
    expected = np.stack([recompute(power[:length]) for length in lengths])
    np.testing.assert_allclose([tracker.read(length).probabilities for length in lengths], expected, atol=1e-4, rtol=0)
    assert np.ptp(expected, axis=1).min() > 0.25, "far from uniform"
    assert np.ptp(expected, axis=0).max() > 0.01, "and moved by the audio"


@pytest.mark.parametrize(("seconds", "steps"), [(0.1, 1), (0.7, 1), (2.0, 2), (4.0, 4), (6.3, 6)])
def test_a_sessions_beliefs_equal_a_recompute(random_bundle, recompute, seconds, steps):
    samples = TALK[: round(seconds * RATE)]
    session = sdk.StreamSession(sdk.load_model(random_bundle, "cpu"), manual=True)
    beliefs = of_type([*session.begin(), *session.run(samples)], sdk.Belief)
    assert (len(beliefs), beliefs[-1].end) == (steps, seconds)
    for belief in beliefs:
        expected = recompute(clip_power(samples)[: round(belief.end * 100)])
        np.testing.assert_allclose(list(belief.probabilities.values()), expected, atol=1e-4, rtol=0)
