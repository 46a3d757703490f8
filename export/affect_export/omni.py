"""Qwen2.5-Omni as a belief model: its prompt, its answer tokens and its LoRA."""

import itertools
import re
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import Qwen2Tokenizer

from affect_export.task import Task
from affect_runtime.errors import DataError
from affect_runtime.frontend import HOP, SAMPLE_RATE, WINDOW, FrontEnd
from affect_runtime.schedule import Schedule
from affect_service.pretrained import load_thinker, plain_key, read_json, thinker_config

LICENCE = "That of the base model. Qwen2.5-Omni-3B's is the Qwen Research licence, which is non-commercial."

PROJECTIONS = ("q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj")
_BEFORE = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n<|im_start|>user\n"
_QUESTION = (
    "The recording is of someone who may still be speaking. Judge their emotion from how the voice "
    "sounds so far: its pitch, pace, force and quality. Answer with one of: {options}.\n"
)
_AFTER = "<|im_end|>\n<|im_start|>assistant\nEmotion:"  # every token here is paid for at every step


def omni_task(folder: Path, labels: Sequence[str]) -> Task:
    config, features = thinker_config(folder), folder / "preprocessor_config.json"
    if not any((folder / name).exists() for name in ("tokenizer.json", "vocab.json")):
        raise DataError(f"{folder} has no tokenizer. Copy the base model's tokenizer files into it.")
    settings = read_json(features)
    if [settings.get(key) for key in ("sampling_rate", "n_fft", "hop_length")] != [SAMPLE_RATE, WINDOW, HOP]:
        raise DataError(f"{features} does not describe Whisper's features, the only kind supported.")
    tokenizer = Qwen2Tokenizer.from_pretrained(folder)

    def ids(text: str, literal: bool = False) -> list[int]:
        return list(tokenizer(text, add_special_tokens=False, split_special_tokens=literal).input_ids)

    # One decoder pass reads one token, so labels of several tokens are answered by letter.
    answers, options = [ids(f" {label}", literal=True) for label in labels], list(labels)
    if any(len(answer) != 1 for answer in answers):
        letters = ("".join(code) for size in (1, 2) for code in itertools.product(string.ascii_uppercase, repeat=size))
        codes = [code for code in letters if len(ids(f" {code}")) == 1][: len(labels)]
        if len(codes) < len(labels):
            raise DataError(f"There are {len(labels)} labels, and at most {len(codes)} can be told apart. Use fewer.")
        answers = [ids(f" {code}") for code in codes]
        options = [f"{code} ({label})" for code, label in zip(codes, labels, strict=True)]
    return Task(
        labels=tuple(labels),
        prompt_ids=(
            *ids(_BEFORE),
            *ids(_QUESTION.format(options=", ".join(options)), literal=True),
            config.audio_start_token_id,
        ),
        suffix_ids=(config.audio_end_token_id, *ids(_AFTER)),
        answer_ids=tuple(answer for (answer,) in answers),
        front_end=FrontEnd(config.audio_config.num_mel_bins, 2 * config.audio_config.n_window),
        schedule=Schedule(),
        licence=LICENCE,
    )


def lora_thinker(folder: Path, bf16: bool, towers: Sequence[str]) -> Any:
    """A frozen Thinker with a fresh adapter (TRACE's Appendix E) in `towers`: "model" and "audio_tower"."""
    thinker = load_thinker(folder, torch.bfloat16 if bf16 else torch.float32)
    thinker.gradient_checkpointing_enable({"use_reentrant": False})
    targets = [
        name
        for name, _ in thinker.named_modules()
        if name.endswith(PROJECTIONS) and plain_key(name).split(".")[0] in towers
    ]
    # A pattern of whole names: PEFT would shorten a list to suffixes that also match the other towers.
    pattern = "|".join(sorted({re.sub(r"\\\.\d+\\\.", r"\\.\\d+\\.", re.escape(name)) for name in targets}))
    return get_peft_model(thinker, LoraConfig(r=16, lora_alpha=32, lora_dropout=0.05, target_modules=pattern))
