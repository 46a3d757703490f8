import numpy as np
import pytest
import torch

from affect_export.quantise import stored_matrix, to_int8
from affect_runtime.errors import DataError
from affect_runtime.graph.torch_ops import TorchOps
from affect_runtime.matrices import float_matrix, pack_int4, unpack_int4
from support.commands import export


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def output_error(weight, calibration, inputs, precision):
    restored = torch.from_numpy(float_matrix(stored_matrix("layer", weight, calibration, precision), "layer"))
    return float((inputs @ (restored - weight)).norm() / (inputs @ weight).norm())


def test_int8_weights_cannot_saturate_a_16_bit_sum():
    weight = torch.randn(512, 256)
    integers, scale = to_int8(weight)
    assert 255 * (integers[::2].int() + integers[1::2].int()).abs().max() <= 2**15 - 1
    assert (integers * scale - weight).norm() / weight.norm() < 0.012


def test_int4_packs_without_loss():
    integers = np.random.default_rng(0).integers(-8, 8, (128, 5), np.int8)
    np.testing.assert_array_equal(unpack_int4(pack_int4(integers)), integers)


def test_int4_rounding_suits_its_inputs():
    weight, mixing = torch.randn(256, 64), torch.randn(32, 256)
    calibration, unseen = torch.randn(2, 2000, 32) @ mixing + 0.3 * torch.randn(2, 2000, 256)
    blind = output_error(weight, torch.randn(2000, 256), unseen, "int4")
    assert output_error(weight, calibration, unseen, "int4") < 0.6 * blind < 0.07


def test_an_outlier_channel_costs_int8_little():
    weight, inputs = torch.randn(256, 64), torch.randn(500, 256)
    weight[3] /= 100
    inputs[:, 3] *= 100
    assert output_error(weight, inputs, inputs, "int8") < 0.015


def test_activations_past_fp16_do_not_overflow():
    weight, inputs = torch.randn(64, 8), 1e6 * torch.randn(4, 64)
    result = TorchOps({"layer.weight": weight.half()}).linear("layer", inputs)
    assert (result - inputs @ weight).norm() / (inputs @ weight).norm() < 2e-3


@pytest.mark.parametrize("value", [1e5, float("nan")])
def test_weights_that_fp16_cannot_hold_are_refused(value):
    with pytest.raises(DataError, match="fp32"):
        stored_matrix("layer", torch.full((4, 4), value), torch.ones(1, 4), "fp16")


def test_int4_needs_sample_audio(random_omni, tmp_path, capsys):
    assert export("bundle", random_omni, "--out", tmp_path, "--precision", "int4") == 1
    assert "--sample" in capsys.readouterr().err


@pytest.mark.parametrize("precision", ["fp16", "int8", "int4"])
def test_each_precision_passes_verify_with_outliers(outlier_bundle, outlier_omni, precision):
    assert export("verify", outlier_bundle(precision), "--against", outlier_omni) == 0
