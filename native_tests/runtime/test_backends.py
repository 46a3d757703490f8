"""One conformance suite. It runs on every back end that this machine has, and skips the rest by name.

The last three entries run the GPU back ends' own logic with no GPU. They say nothing of GPU kernels.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

import sdk
from affect_export.checkpoint import Checkpoint
from affect_export.verify import tolerance
from affect_runtime.backends import DEVICES, obstacle
from affect_runtime.backends.ort import open_cuda
from affect_runtime.backends.pytorch import TorchBackend
from affect_runtime.frontend import clip_power, log_mel
from affect_runtime.selfcheck import allowed_error, stored_belief_error
from affect_runtime.tracker import Tracker
from support import fake_gpu
from support.audio import RATE, of_type, speech
from support.commands import export

POWER = clip_power(np.tile(speech()[RATE // 2 : 3 * RATE], 7))[:1600]
LENGTHS = [3, 50, 101, 199, 200, 201, 203, 250, 399, 599, 600, 600, 1210, 1600]


@pytest.fixture(params=[*DEVICES, "tensorrt over a double", "torch on the cpu", "cuda graphs on the cpu"])
def load(request, monkeypatch, tmp_path):
    name = request.param
    if name in DEVICES and (reason := obstacle(name)):
        pytest.skip(f"{name}: {reason}")
    if name == "tensorrt over a double":
        fake_gpu.install(monkeypatch)

    def load_bundle(folder):
        if name.startswith("tensorrt"):
            folder = shutil.copytree(folder, tmp_path / "bundle")
            assert export("engine", folder) == 0
            return sdk.load_model(folder, "tensorrt")
        model = sdk.load_model(folder, name if name in DEVICES else "cpu")
        if name == "torch on the cpu":
            return replace(model, backend=TorchBackend(folder, model.manifest, "cpu"))
        if name == "cuda graphs on the cpu":
            return replace(model, backend=open_cuda(folder, model.manifest, 1, "cpu"))
        return model

    return load_bundle


@pytest.fixture(scope="module")
def expected(outlier_omni):
    reference = Checkpoint(outlier_omni).reference()
    with torch.no_grad():
        features = [reference.task.front_end.features(log_mel(POWER[:length], 128)) for length in LENGTHS]
        return reference(features).softmax(1).numpy()


def beliefs(model, lengths=LENGTHS, power=POWER):
    tracker = Tracker(model.manifest, model.backend)
    tracker.append(power[::-1])
    tracker.read(410)
    tracker.reset()
    tracker.append(power)
    return np.stack([tracker.read(length).probabilities for length in lengths])


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8", "int4"])
def test_beliefs_match_transformers_despite_outliers(load, outlier_bundle, expected, precision):
    model = load(outlier_bundle(precision))
    np.testing.assert_allclose(beliefs(model), expected, atol=tolerance(model), rtol=0)
    assert stored_belief_error(model) <= allowed_error(model)
    assert np.ptp(expected, axis=0).max() > 0.1


def test_caches_on_threads_do_not_affect_each_other(load, outlier_bundle):
    model = load(outlier_bundle("fp32"))

    def follow(start):
        return beliefs(model, [150, 250, 450], POWER[start:])

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_allclose(list(pool.map(follow, (0, 70, 140))), [follow(s) for s in (0, 70, 140)], atol=1e-6)


def test_a_cache_refuses_to_outgrow_its_buffer(load, outlier_bundle):
    cache, block = load(outlier_bundle("fp32")).backend.new_cache(), np.zeros((200, 128), np.float32)
    full = cache.step([block] * 8, None)
    with pytest.raises(sdk.BackendError, match="cap"):
        cache.step([block], None)
    np.testing.assert_allclose(cache.step([], None), full, atol=1e-3)


def test_the_built_in_model_streams_as_on_the_cpu(load, model):
    """The CPU rounds activations and the others do not, so the stored beliefs are the closer check."""
    loaded = load(model.path)
    assert stored_belief_error(loaded) <= allowed_error(loaded)
    ours, cpu = (
        of_type(sdk.StreamSession(each, keep_tracking=True).run(speech()[: 4 * RATE]), sdk.Belief)
        for each in (loaded, model)
    )
    assert len(ours) == len(cpu) > 3
    for belief, other in zip(ours, cpu, strict=True):
        assert belief.probabilities == pytest.approx(other.probabilities, abs=allowed_error(model))
        assert belief.risk == pytest.approx(other.risk, abs=allowed_error(model))
