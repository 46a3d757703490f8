"""From a manifest with the user's own labels to a session, through the commands."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import sdk
from affect_export import train_loop
from affect_export.clips import read_clips, select
from affect_runtime.detector import Detector
from affect_runtime.ticks import clip_ticks
from affect_service.acoustic import AcousticHead, AcousticModel
from support.audio import RATE, of_type, speech, write_audio
from support.commands import export


@pytest.fixture(scope="module")
def training(corpus, random_whisper):
    return ["train", corpus, "--base", random_whisper, "--batch-size", 8, "--epochs", 8, "--no-augment"]


@pytest.fixture(scope="module")
def trained(training, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert export(*training, "--out", folder / "checkpoint") == 0
    assert export("bundle", folder / "checkpoint", "--out", folder / "bundle") == 0
    return folder


@pytest.fixture
def bundle(trained, tmp_path):
    return shutil.copytree(trained / "bundle", tmp_path / "bundle")


@pytest.fixture
def noise(tmp_path):
    write_audio(tmp_path / "hum.wav", np.sin(np.arange(RATE) / 9) / 9)
    (tmp_path / "noise.csv").write_text("path,label\nhum.wav,hum\n")
    return tmp_path / "noise.csv"


def test_an_acoustic_head_learns_on_w2v_bert(corpus, random_bert, noise, tmp_path):
    assert export("train-acoustic", corpus, "--base", random_bert, "--noise", noise, "--out", tmp_path / "head") == 0
    model, clips = AcousticModel(AcousticHead.load(tmp_path / "head")), select(read_clips([corpus]), "test")
    assert np.mean([model.probabilities(clip.audio())[clip.label] > 0.5 for clip in clips]) > 0.65


def test_train_bundle_calibrate_verify_evaluate(trained, bundle, corpus, random_whisper, tmp_path, capsys):
    second = tmp_path / "second.safetensors"
    assert export("train-acoustic", corpus, "--base", random_whisper, "--out", second) == 0
    assert AcousticHead.load(second).format == 2  # and so keeps the weights that were fitted for Whisper
    taught = ["--base", random_whisper, "--epochs", 1, "--teacher", second, "--out", tmp_path / "taught"]
    assert export("train", corpus, *taught) == 0
    assert export("calibrate", bundle, corpus, "--second-model", second) == 0
    assert export("verify", bundle, "--against", trained / "checkpoint") == 0
    capsys.readouterr()
    assert export("evaluate", corpus, "--model", bundle, "--record", "speeds") == 0
    figures = json.loads(capsys.readouterr().out)
    assert (figures["clips"], figures["speakers_heard_in_training"]) == (12, 0)
    assert figures["uar"] > 80
    model = sdk.load_model(bundle)
    assert model.labels == ("high", "low")
    assert model.manifest.quality["speeds"]["uar"] == figures["uar"]
    assert model.manifest.calibration.measured["second_model_accuracy"] > 65  # chance is 50
    assert all(0 <= belief.risk <= 1 for belief in of_type(sdk.StreamSession(model).run(speech()), sdk.Belief))


def test_k_fold_calibration_uses_the_train_rows(bundle, corpus):
    only_train = corpus.with_name("train.csv")
    only_train.write_text("".join(line for line in corpus.read_text().splitlines(True) if ",valid\n" not in line))
    assert export("calibrate", bundle, only_train, "--folds", 2) == 0
    calibration = sdk.load_model(bundle).manifest.calibration
    assert (calibration.measured["utterances"], calibration.second_model) == (24, None)


def test_calibration_refuses_training_speakers(bundle, corpus, capsys):
    leaky = corpus.with_name("leaky.csv")
    leaky.write_text(corpus.read_text().replace(",train\n", ",valid\n"))
    assert export("calibrate", bundle, leaky) == 1
    assert "was trained on speaker train0" in capsys.readouterr().err


def test_an_interrupted_run_resumes_to_the_same_weights(training, trained, tmp_path, monkeypatch, capsys):
    def interrupt(step, *rest, rate=train_loop._rate):
        if step == 10:
            raise KeyboardInterrupt
        return rate(step, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(train_loop, "_rate", interrupt)
        assert export(*training, "--out", tmp_path) == 130
    assert export(*training, "--seed", 5, "--out", tmp_path) == 1
    assert "other data or settings" in capsys.readouterr().err
    assert export(*training, "--out", tmp_path) == 0
    assert "epoch 3:" not in capsys.readouterr().out
    torch.testing.assert_close(
        *(load_file(folder / "model.safetensors") for folder in (tmp_path, trained / "checkpoint"))
    )


def test_finished_work_is_never_overwritten(training, trained, capsys):
    assert export(*training, "--out", trained / "checkpoint") == 1
    assert export("bundle", trained / "checkpoint", "--out", trained / "bundle") == 1
    assert capsys.readouterr().err.count("another --out") == 2


def test_noise_adds_a_veto_and_verify_catches_the_wrong_checkpoint(training, trained, noise, tmp_path, capsys):
    assert export(*training[:-1], "--epochs", 1, "--noise", noise, "--out", tmp_path / "other") == 0
    assert export("bundle", tmp_path / "other", "--out", tmp_path / "vetoing") == 0
    assert sdk.load_model(tmp_path / "vetoing").manifest.veto
    assert export("verify", trained / "bundle", "--against", tmp_path / "other") == 1
    assert "another shape" in capsys.readouterr().err
    assert export(*training, "--learning-rate", 1e-7, "--out", tmp_path / "untaught") == 0
    assert export("verify", trained / "bundle", "--against", tmp_path / "untaught") == 1
    assert "The beliefs differ" in capsys.readouterr().err


def test_a_detector_learns_to_tell_speech_from_silence(corpus, noise, tmp_path):
    assert export("train-detector", corpus, "--noise", noise, "--steps", 40, "--out", tmp_path / "d.onnx") == 0
    stream, ticks = Detector(tmp_path / "d.onnx").stream(), clip_ticks(speech())
    found, loud = (
        np.array([stream(tick).now for tick in ticks]),
        np.array([tick.samples.std() > 0.02 for tick in ticks]),
    )
    assert found[loud].mean() > found[~loud].mean() + 0.1
