"""The small model as a Thinker: Whisper's first layers, and a decoder whose weights compute a `PoolingHead`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import Qwen2_5OmniThinkerConfig, Qwen2_5OmniThinkerForConditionalGeneration

from affect_export.scorer import Scorer
from affect_export.task import Task
from affect_runtime.bundle import Manifest
from affect_runtime.frontend import Floats, FrontEnd
from affect_runtime.graph.network import token_count
from affect_runtime.matrices import float_matrix
from affect_runtime.schedule import Schedule
from affect_runtime.weights import Weights
from affect_service.pooling import EPSILON, PoolingHead
from affect_service.pretrained import load_whisper_encoder, plain_key

SMALL_SCHEDULE = Schedule(first_s=0.9, stride_s=0.4, cap_s=8.0)  # finer steps cost more, and decide no sooner
WIDTH = 128

_PAD, _START, _AUDIO_START, _AUDIO, _AUDIO_END, _ASK, _UNUSED, _FIRST_ANSWER = range(8)


def small_scorer(whisper_name: str, layers: int, labels: Sequence[str], veto: bool) -> Scorer:
    """It answers nothing useful until `install`."""
    whisper = load_whisper_encoder(whisper_name)
    answers = tuple(range(_FIRST_ANSWER, _FIRST_ANSWER + len(labels) + veto))
    thinker: Any = Qwen2_5OmniThinkerForConditionalGeneration(_config(whisper.config, layers, answers[-1] + 1))
    pretrained, tower = whisper.state_dict(), _audio_tower(thinker)
    tower.load_state_dict({key: pretrained.get(key, fresh) for key, fresh in tower.state_dict().items()})
    front_end = FrontEnd(whisper.config.num_mel_bins, dynamic_range=7.0, peak_level=0.5)
    task = Task(tuple(labels), (_START, _AUDIO_START), (_AUDIO_END, _ASK), answers, front_end, SMALL_SCHEDULE)
    return Scorer(thinker, task).eval()


@torch.no_grad()
def encode(scorer: Scorer, features: Sequence[Floats]) -> Sequence[Tensor]:
    """What the head reads of each prefix, (tokens, inputs), in half precision to save memory."""
    tower, outputs = _audio_tower(scorer.thinker), []
    frames = torch.cat([torch.from_numpy(one) for one in features])
    with tower.ln_post.register_forward_hook(lambda _module, _inputs, output: outputs.append(output)):
        tower(frames.T, feature_lens=torch.tensor([len(one) for one in features]))
    tokens: Sequence[Tensor] = torch.cat(outputs).half().split([token_count(len(one)) for one in features])
    return tokens


@torch.no_grad()
def install(scorer: Scorer, head: PoolingHead) -> None:
    """The first layer's MLP is the head's. The second layer's attention is uniform, so it takes the mean.

    The text tokens are zero, and only shrink that mean, which the last norm undoes. Everything else is zero.
    """
    weights = {plain_key(name): value for name, value in scorer.thinker.named_parameters()}
    for name, value in weights.items():
        if name.startswith(("model.", "lm_head.")):
            value.fill_(name.endswith("norm.weight"))
    gate, up = head.gate_up.weight.chunk(2)
    for name, value in {
        "audio_tower.ln_post.weight": 1 / head.deviation,
        "audio_tower.ln_post.bias": -head.mean / head.deviation,
        "audio_tower.proj.weight": head.project.weight,
        "audio_tower.proj.bias": head.project.bias,
        "model.layers.0.mlp.gate_proj.weight": gate,
        "model.layers.0.mlp.up_proj.weight": up,
        "model.layers.0.mlp.down_proj.weight": head.down.weight,
        "model.layers.1.self_attn.v_proj.weight": torch.eye(WIDTH),
        "model.layers.1.self_attn.o_proj.weight": torch.eye(WIDTH),
    }.items():
        weights[name].copy_(value)
    weights["lm_head.weight"][_FIRST_ANSWER:] = head.answers.weight


@torch.no_grad()
def start_from_bundle(head: PoolingHead, folder: Path, manifest: Manifest, labels: Sequence[str]) -> None:
    """Take back what `install` wrote. An answer that the bundle lacks keeps its random start."""
    stored = Weights(folder)

    def matrix(name: str) -> Tensor:
        return torch.from_numpy(float_matrix(stored, name)).T

    head.deviation = 1 / torch.from_numpy(stored["encoder.norm.weight"])
    head.mean = -torch.from_numpy(stored["encoder.norm.bias"]) * head.deviation
    head.project.weight.copy_(matrix("encoder.project"))
    head.project.bias.copy_(torch.from_numpy(stored["encoder.project.bias"]))
    head.gate_up.weight.copy_(matrix("decoder.0.gate_up"))
    head.down.weight.copy_(matrix("decoder.0.down"))
    known = dict(zip([*manifest.labels, None], matrix("decoder.answers"), strict=False))  # None is the veto
    for row, label in zip(head.answers.weight, [*map(str.casefold, labels), None], strict=False):
        row.copy_(known.get(label, row))


def _audio_tower(thinker: Any) -> Any:
    return next(module for name, module in thinker.named_modules() if name.endswith("audio_tower"))


def _config(whisper: Any, layers: int, vocabulary: int) -> Qwen2_5OmniThinkerConfig:
    settings: dict[str, Any] = {
        "audio_config": {
            "num_mel_bins": whisper.num_mel_bins,
            "d_model": whisper.d_model,
            "encoder_layers": min(layers, whisper.encoder_layers),
            "encoder_attention_heads": whisper.encoder_attention_heads,
            "encoder_ffn_dim": whisper.encoder_ffn_dim,
            "output_dim": WIDTH,
        },
        "text_config": {
            "vocab_size": vocabulary,
            "hidden_size": WIDTH,
            "intermediate_size": 3 * WIDTH,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 4,
            "rms_norm_eps": EPSILON,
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
