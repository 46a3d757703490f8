import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from affect_export import small_model, train_loop
from affect_export.augment import Backgrounds
from affect_export.prefixes import PrefixSet
from affect_export.tune_encoder import _same_instants
from support.audio import RATE
from support.commands import export


def test_tuning_changes_the_encoder_and_survives_an_interruption(corpus, random_whisper, tmp_path, monkeypatch):
    def interrupt(step, *rest, rate=train_loop._rate):
        if step == 3:  # the head has only one step
            raise KeyboardInterrupt
        return rate(step, *rest)

    training = ["train", corpus, "--base", random_whisper, "--epochs", 1, "--sampled-prefixes", 1]
    tuning = [*training, "--encoder-epochs", 2]
    with monkeypatch.context() as patch:
        patch.setattr(train_loop, "_rate", interrupt)
        assert export(*tuning, "--out", tmp_path / "resumed") == 130
    for name, command in {"resumed": tuning, "whole": tuning, "frozen": training}.items():
        assert export(*command, "--out", tmp_path / name) == 0
    resumed, whole, frozen = (
        load_file(tmp_path / name / "model.safetensors") for name in ("resumed", "whole", "frozen")
    )
    torch.testing.assert_close(resumed, whole)
    assert all(not torch.equal(whole[key], frozen[key]) for key in whole if "conv1" in key or ".fc2" in key)
    assert not list(tmp_path.rglob(train_loop.STATE_FILE))
    assert export("bundle", tmp_path / "whole", "--out", tmp_path / "bundle") == 0
    assert export("verify", tmp_path / "bundle", "--against", tmp_path / "whole") == 0
    assert export(*tuning, "--no-augment", "--out", tmp_path / "refused") == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_token_is_anchored_to_the_same_instant_of_the_unchanged_clip(random_whisper, seed):
    task, rng = (
        small_model.small_scorer(str(random_whisper), 1, ("a", "b"), veto=False).task,
        np.random.default_rng(seed),
    )
    samples = np.zeros(3 * RATE, np.float32)
    samples[round(2.02 * RATE) :][:16] = 1  # in the middle of token 50
    data = PrefixSet(task, [(samples, 0)], 0, Backgrounds([], rng))
    prefix = data.prefixes(0, rng, lambda sound, *_: sound[::2].copy())[-1]
    click = prefix.features.sum(1).argmax() // 4
    assert _same_instants(torch.arange(75), prefix, len(prefix.features) // 4)[click].item() == pytest.approx(50, abs=1)
