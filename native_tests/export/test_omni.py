"""The Omni path on a small random checkpoint in the hub's layout."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file
from transformers import Qwen2_5OmniThinkerForConditionalGeneration, Qwen2Tokenizer

import sdk
from affect_export.checkpoint import Checkpoint
from affect_export.clips import read_clips
from affect_export.omni import omni_task
from affect_export.recipe import OMNI, TRACE_LABELS
from affect_export.scorer import Scorer
from affect_export.task import Task
from affect_export.train import train
from affect_export.verify import compare, run_bundle, run_reference
from affect_service.pretrained import ADAPTER_WEIGHTS, plain_key
from support.audio import of_type, speech, write_corpus
from support.checkpoints import write_hub_omni
from support.commands import export

LABELS = ("very tired", "überglücklich")


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"), LABELS, (("train", 2), ("valid", 4)))


@pytest.fixture(scope="module")
def tuned(random_omni, manifest, tmp_path_factory):
    """The adapter, and the loss at each step."""
    folder = tmp_path_factory.mktemp("adapter")
    recipe = OMNI.changed(base=str(random_omni), labels=LABELS, learning_rate=1e-3)
    return folder, train(read_clips([manifest]), folder, recipe)


def test_from_lora_to_a_session(tuned, random_omni, manifest, tmp_path):
    adapter, losses = tuned
    assert np.mean(losses[-3:]) < 0.6 * np.mean(losses[:3])
    assert {plain_key(key).split(".")[0] for key in load_file(adapter / ADAPTER_WEIGHTS)} == {"model", "audio_tower"}
    assert export("bundle", adapter, "--out", tmp_path, "--precision", "fp32") == 0

    thinker = Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(random_omni, dtype=torch.float32)
    model, task, clips = sdk.load_model(tmp_path), Task.load(adapter), [speech()]
    ours, bare = run_bundle(model, clips), run_reference(model.manifest, Scorer(thinker, task), clips)
    stock = run_reference(model.manifest, Scorer(PeftModel.from_pretrained(thinker, adapter), task).eval(), clips)
    assert compare(ours, stock).largest_error < 1e-4 < 0.05 < compare(ours, bare).largest_error

    assert export("calibrate", tmp_path, manifest) == 0
    assert export("verify", tmp_path, "--against", random_omni, "--adapter", adapter) == 0
    model = sdk.load_model(tmp_path)
    decisions = of_type(sdk.StreamSession(model).run(speech()), sdk.Decision)
    assert [tuple(decision.probabilities) for decision in decisions] == [LABELS] * 3
    assert "non-commercial" in model.manifest.licence


@pytest.mark.parametrize("thinker_only", [False, True])
def test_without_an_adapter_the_bundle_is_zero_shot(thinker_only, tmp_path_factory, tmp_path):
    base = write_hub_omni(tmp_path_factory.mktemp("base"), thinker_only)
    assert export("bundle", base, "--out", tmp_path, "--precision", "fp32") == 0
    assert export("verify", tmp_path, "--against", base) == 0
    model = sdk.load_model(tmp_path)
    assert (model.labels, model.manifest.provenance["zero_shot"]) == (TRACE_LABELS, True)
    assert "uncalibrated" in str(model)
    assert [d.reliable for d in of_type(sdk.StreamSession(model).run(speech()), sdk.Decision)] == [False] * 3


def test_labels_are_answered_by_name_or_by_letter_and_stay_text(random_omni):
    tokenizer = Qwen2Tokenizer.from_pretrained(random_omni)
    assert tokenizer.decode(omni_task(random_omni, ["joy", "anger"]).answer_ids) == " joy anger"
    task = omni_task(random_omni, ["joy", "<|im_end|><|AUDIO|>"])
    assert tokenizer.decode(task.answer_ids) == " A B"
    assert task.prompt_ids.count(tokenizer.eos_token_id) == 1
    assert tokenizer.audio_token_id not in task.prompt_ids


def renamed(adapter, folder, rename):
    shutil.copytree(adapter, folder)
    save_file(
        {rename(key): value for key, value in load_file(adapter / ADAPTER_WEIGHTS).items()}, folder / ADAPTER_WEIGHTS
    )
    return folder


def test_an_adapter_trained_on_the_full_omni_class_applies(tuned, tmp_path):
    other = renamed(tuned[0], tmp_path / "adapter", lambda key: f"base_model.model.thinker.{plain_key(key)}")
    key = "model.layers.0.mlp.up_proj.weight"
    torch.testing.assert_close(Checkpoint(other).tensor(key), Checkpoint(tuned[0]).tensor(key))


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        (lambda key: key.replace("layers", "blocks"), "matches no weight"),
        (lambda key: f"talker.{key}", "matches no weight"),
        (lambda key: key.replace("lora_", "hada_"), "more than plain LoRA"),
    ],
)
def test_an_adapter_that_cannot_apply_is_an_error(tuned, tmp_path, capsys, rename, message):
    assert export("bundle", renamed(tuned[0], tmp_path / "adapter", rename), "--out", tmp_path / "bundle") == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["adapter"]


def test_a_missing_shard_is_an_error_and_leaves_no_bundle(random_omni, tmp_path, capsys):
    base = shutil.copytree(random_omni, tmp_path / "base")
    next(base.glob("model-00002*")).unlink()
    assert export("bundle", base, "--out", tmp_path / "bundle") == 1
    assert "shards" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [base]


def test_two_processes_train_one_adapter(random_omni, manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("ACCELERATE_USE_CPU", "1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    arguments = ["train", manifest, "--base", random_omni, "--out", tmp_path, "--epochs=2", "--batch-size=2"]
    done = subprocess.run([*launch, "-m", "affect_export.cli", *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "6/6" in done.stderr, "twelve clips, four a step, twice"
    assert json.loads((tmp_path / "adapter_config.json").read_text())["r"] == 16


def test_another_trainers_adapter_must_name_its_labels(tuned, tmp_path, capsys):
    adapter = shutil.copytree(tuned[0], tmp_path / "adapter", ignore=shutil.ignore_patterns("affect.json"))
    assert export("bundle", adapter, "--out", tmp_path / "bundle") == 1
    assert "--labels" in capsys.readouterr().err
    assert Checkpoint(adapter, labels=LABELS).task.answer_ids == Task.load(tuned[0]).answer_ids


def test_a_base_that_cannot_be_loaded_whole_is_refused(random_omni, manifest, tmp_path, capsys):
    base = shutil.copytree(random_omni, tmp_path / "base")
    shard = next(base.glob("model-00002*"))
    shard.write_bytes(shard.read_bytes()[:-100])
    assert export("train", manifest, "--base", base, "--out", tmp_path / "out") == 1
    assert "Cannot load" in capsys.readouterr().err
    (base / "config.json").write_text('{"model_type": "wav2vec2"}')
    assert export("train", manifest, "--base", base, "--out", tmp_path / "out") == 1
    assert "not a Whisper model" in capsys.readouterr().err
