"""The built-in model's starting point: a small Thinker whose encoder is the first layers of Whisper."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import Qwen2_5OmniThinkerConfig, Qwen2_5OmniThinkerForConditionalGeneration

from affect_export.scorer import Scorer
from affect_export.task import Task
from affect_runtime.frontend import Floats, FrontEnd
from affect_runtime.schedule import Schedule
from affect_service.pretrained import load_whisper_encoder

SMALL_SCHEDULE = Schedule(first_s=0.5, stride_s=0.5, cap_s=8.0)

_WIDTH = 128
_PAD, _START, _AUDIO_START, _AUDIO, _AUDIO_END, _ASK, _UNUSED, _FIRST_ANSWER = range(8)


def small_scorer(whisper_name: str, layers: int, labels: Sequence[str], veto: bool) -> Scorer:
    whisper = load_whisper_encoder(whisper_name)
    answers = tuple(range(_FIRST_ANSWER, _FIRST_ANSWER + len(labels) + veto))
    thinker: Any = Qwen2_5OmniThinkerForConditionalGeneration(_config(whisper.config, layers, answers[-1] + 1))
    pretrained = whisper.state_dict()
    tower = audio_tower(thinker)
    tower.load_state_dict({key: pretrained.get(key, fresh) for key, fresh in tower.state_dict().items()})
    for name, parameter in thinker.named_parameters():
        parameter.requires_grad_("visual" not in name and "audio_bos_eos_token" not in name)
    front_end = FrontEnd(whisper.config.num_mel_bins, dynamic_range=7.0, peak_level=0.5)
    task = Task(tuple(labels), (_START, _AUDIO_START), (_AUDIO_END, _ASK), answers, front_end, SMALL_SCHEDULE)
    return Scorer(thinker, task)


def audio_tower(thinker: Any) -> Any:
    return next(module for name, module in thinker.named_modules() if name.endswith("audio_tower"))


def is_pretrained(parameter_name: str) -> bool:
    return "audio_tower.conv" in parameter_name or "audio_tower.layers" in parameter_name


@torch.no_grad()
def standardise(scorer: Scorer, features: Sequence[Floats]) -> None:
    """Start the encoder's last norm at zero mean and unit variance for each channel.

    A few channels with large constant values dominate Whisper's early layers, and hide the others.
    """
    norm, outputs = audio_tower(scorer.thinker).ln_post, []
    with norm.register_forward_hook(lambda _module, _inputs, output: outputs.append(output)):
        scorer(features)
    deviation, mean = torch.std_mean(outputs[0], 0)
    norm.weight.copy_(1 / (deviation + 1e-3))
    norm.bias.copy_(-mean * norm.weight)


def _config(whisper: Any, layers: int, vocabulary: int) -> Qwen2_5OmniThinkerConfig:
    settings: dict[str, Any] = {
        "audio_config": {
            "num_mel_bins": whisper.num_mel_bins,
            "d_model": whisper.d_model,
            "encoder_layers": min(layers, whisper.encoder_layers),
            "encoder_attention_heads": whisper.encoder_attention_heads,
            "encoder_ffn_dim": whisper.encoder_ffn_dim,
            "output_dim": _WIDTH,
        },
        "text_config": {
            "vocab_size": vocabulary,
            "hidden_size": _WIDTH,
            "intermediate_size": 3 * _WIDTH,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "attention_dropout": 0.1,
            "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [4, 6, 6]},
        },
        # The class cannot be built without a vision tower. This one is never run or exported.
        "vision_config": {
            "depth": 0,
            "hidden_size": 8,
            "num_heads": 1,
            "out_hidden_size": 8,
            "patch_size": 1,
        },
        "audio_token_index": _AUDIO,
        "audio_start_token_id": _AUDIO_START,
        "audio_end_token_id": _AUDIO_END,
        "vision_start_token_id": _UNUSED,
        "pad_token_id": _PAD,
        "tie_word_embeddings": False,
    }
    return Qwen2_5OmniThinkerConfig(**settings)
