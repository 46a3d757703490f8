"""Acoustic heads on small random encoders."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from affect_runtime.errors import DataError
from affect_service.acoustic import AcousticHead, AcousticModel, load_acoustic
from affect_service.pooling import PoolingHead
from affect_service.reasoners import Deadline
from affect_service.reasoners.cpu import CpuReasoner
from affect_service.voice_encoders import WhisperEncoder, load_voice_encoder
from support.audio import RATE, silence, speech
from support.escalating import a_case


def stored(path, version, base, tensors):
    fields = {"format": version, "base": str(base), "layers": 2, "labels": ["a", "b"], "provenance": {}}
    save_file(tensors, path, {"affect": json.dumps(fields)})
    return path


def test_a_head_of_format_1_still_answers(random_whisper, tmp_path):
    width = len(WhisperEncoder(str(random_whisper), 2).statistics(speech()))
    tensors = {"weight": np.zeros((2, width), np.float32), "bias": np.log(np.float32([1, 3]))}
    path = stored(tmp_path / "old.safetensors", 1, random_whisper, tensors)
    assert AcousticModel(AcousticHead.load(path)).probabilities(speech()) == pytest.approx({"a": 0.25, "b": 0.75})
    said, case = [], a_case(labels=("a", "b"), wants_rationale=False, wants_memory=False)
    CpuReasoner(path, None).reinterpret(case, Deadline(60), said.append)
    assert said[0].probabilities["b"] / said[0].probabilities["a"] == pytest.approx((3 * 0.55 / 0.45) ** 0.43, 1e-3)


def test_a_head_of_format_2_answers_as_it_did(random_whisper, tmp_path):
    rng = np.random.default_rng(0)
    shapes = {name: value.shape for name, value in PoolingHead(3 * 64, 8, 24, 2).state_dict().items()}
    tensors = {
        name: rng.standard_normal(shape, np.float32) / 8 + (name == "deviation") for name, shape in shapes.items()
    }
    model = AcousticModel(AcousticHead.load(stored(tmp_path / "old.safetensors", 2, random_whisper, tensors)))
    assert model.probabilities(speech())["a"] == pytest.approx(0.3263, abs=1e-3)  # from that release's code


@pytest.fixture(scope="module")
def bert(random_bert):
    return load_voice_encoder(str(random_bert), 10)  # more layers than it has


@pytest.mark.parametrize("length_s", [0, 0.01, 0.085, 1.01, 8.01, 40])
def test_any_length_of_silence_gives_tokens(bert, length_s):
    tokens = bert.tokens(silence(length_s))
    assert tokens.isfinite().all()
    assert max(25 * min(length_s, 30) - 4, 1) <= len(tokens) <= max(25 * min(length_s, 30), 1)


def test_level_does_not_reach_the_head(bert):
    sound = speech()[: 3 * RATE] + np.random.default_rng(0).standard_normal(3 * RATE, np.float32) / 1000
    assert torch.cosine_similarity(bert.tokens(sound), bert.tokens(sound / 30)).min() > 0.99


def test_a_cpu_without_bfloat16_hears_the_same(bert, random_bert, monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities")
    plain = load_voice_encoder(str(random_bert), 10)
    assert torch.cosine_similarity(bert.tokens(speech()), plain.tokens(speech())).min() > 0.99


def test_threads_share_one_copy(random_bert, tmp_path):
    tensors = {name: value.numpy() for name, value in PoolingHead(2 * 64, 8, 24, 2).state_dict().items()}
    with ThreadPoolExecutor(3) as pool:
        models = set(pool.map(load_acoustic, [stored(tmp_path / "head", 3, random_bert, tensors)] * 3))
    assert [sum(model.probabilities(speech()).values()) for model in models] == [pytest.approx(1)]


def test_another_kind_of_model_is_refused(random_checkpoint):
    with pytest.raises(DataError, match="neither a w2v-BERT nor a Whisper"):
        load_voice_encoder(str(random_checkpoint), 2)
