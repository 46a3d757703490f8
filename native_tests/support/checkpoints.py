"""Small checkpoints with random weights. They prove parity, never accuracy."""

import json
import string

import torch
from safetensors.torch import save_file
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    Qwen2_5OmniThinkerConfig,
    Qwen2_5OmniThinkerForConditionalGeneration,
    SeamlessM4TFeatureExtractor,
    Wav2Vec2BertConfig,
    Wav2Vec2BertModel,
    WhisperConfig,
    WhisperModel,
)

from affect_export.recipe import TRACE_LABELS
from affect_export.task import Task
from affect_runtime.frontend import FrontEnd
from affect_runtime.schedule import Schedule
from affect_service.pretrained import plain_key


def thinker_config(vocabulary=64, **tokens):
    """Omni's proportions in miniature: 128 mels, and query heads that share keys."""
    return Qwen2_5OmniThinkerConfig(
        audio_config={
            "num_mel_bins": 128,
            "d_model": 64,
            "encoder_layers": 2,
            "encoder_attention_heads": 4,
            "encoder_ffn_dim": 128,
            "output_dim": 128,
        },
        text_config={
            "vocab_size": vocabulary,
            "hidden_size": 128,
            "intermediate_size": 256,
            "num_hidden_layers": 3,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "tie_word_embeddings": False,
            "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [4, 6, 6]},
        },
        vision_config={
            "depth": 1,
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_heads": 2,
            "out_hidden_size": 128,
            "fullatt_block_indexes": [0],
        },
        **(
            {"audio_token_index": 3, "audio_start_token_id": 2, "audio_end_token_id": 4, "vision_start_token_id": 5}
            | tokens
        ),
    )


@torch.no_grad()
def random_thinker(config, seed=0):
    """Scaled so that every layer matters and beliefs are far from uniform, unlike the default initialisation."""
    torch.manual_seed(seed)
    thinker = Qwen2_5OmniThinkerForConditionalGeneration(config).eval()
    for name, value in thinker.named_parameters():
        if value.ndim > 1:
            value.normal_(0, (2 if "lm_head" in name else 1) * value[0].numel() ** -0.5)
        else:
            value.normal_(name.endswith("weight"), 0.1)
    return thinker


def write_random_checkpoint(folder):
    random_thinker(thinker_config()).save_pretrained(folder)
    labels = ("calm", "cross", "glad", "sad", "tense")
    Task(labels, (10, 11, 12, 13, 2), (4, 14, 15), (20, 21, 22, 23, 24), FrontEnd(128), Schedule()).save(folder)
    return folder


def write_tokenizer(folder):
    """A small byte-level vocabulary with Omni's special tokens. Returns its size and the config's token ids."""
    named = {
        "audio_token": "<|AUDIO|>",
        "audio_bos_token": "<|audio_bos|>",
        "audio_eos_token": "<|audio_eos|>",
        "vision_bos_token": "<|vision_bos|>",
        "vision_eos_token": "<|vision_eos|>",
        "image_token": "<|IMAGE|>",
        "video_token": "<|VIDEO|>",
    }
    trainer = ByteLevelBPETokenizer()
    words = " ".join(["", *TRACE_LABELS, *string.ascii_uppercase, "low", "high"])
    trainer.train_from_iterator([words], min_frequency=1, show_progress=False)
    trainer.save_model(str(folder))
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", *named.values()]
    ids = {token: number for number, token in enumerate(special, trainer.get_vocab_size())}
    settings = {
        "tokenizer_class": "Qwen2Tokenizer",
        "added_tokens_decoder": {number: {"content": token, "special": True} for token, number in ids.items()},
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "extra_special_tokens": named,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    fields = (
        "pad_token_id",
        "bos_token_id",
        "eos_token_id",
        "audio_token_index",
        "audio_start_token_id",
        "audio_end_token_id",
        "vision_start_token_id",
        "vision_end_token_id",
        "image_token_index",
        "video_token_index",
    )
    return max(ids.values()) + 1, dict(zip(fields, ids.values(), strict=True))


def write_hub_omni(folder, thinker_only=False, change=lambda weights: None):
    """The hub's layout: bf16 shards with an index, "thinker." keys beside a talker's, and processor files."""
    vocabulary, tokens = write_tokenizer(folder)
    config = thinker_config(vocabulary, **tokens)
    weights = {plain_key(key): value for key, value in random_thinker(config).state_dict().items()}
    change(weights)
    settings = config.to_dict()
    if not thinker_only:
        weights = {f"thinker.{key}": value for key, value in weights.items()} | {
            "talker.model.norm.weight": torch.ones(4)
        }
        settings = {"model_type": "qwen2_5_omni", "architectures": ["Qwen2_5OmniModel"], "thinker_config": settings}
    shards = {key: f"model-0000{1 + number % 2}-of-00002.safetensors" for number, key in enumerate(weights)}
    for shard in set(shards.values()):
        save_file(
            {key: weights[key].bfloat16() for key in weights if shards[key] == shard}, folder / shard, {"format": "pt"}
        )
    features = {
        "processor_class": "Qwen2_5OmniProcessor",
        "feature_extractor_type": "WhisperFeatureExtractor",
        "image_processor_type": "Qwen2VLImageProcessor",
        "feature_size": 128,
        "sampling_rate": 16000,
        "n_fft": 400,
        "hop_length": 160,
        "chunk_length": 300,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(features))
    (folder / "config.json").write_text(json.dumps(settings))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
    return folder


def write_random_whisper(folder):
    torch.manual_seed(0)
    sizes = {"encoder_ffn_dim": 128, "decoder_ffn_dim": 8, "encoder_attention_heads": 2, "decoder_attention_heads": 1}
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0)
    config = WhisperConfig(vocab_size=8, d_model=64, encoder_layers=2, decoder_layers=1, **sizes, **tokens)
    WhisperModel(config).save_pretrained(folder)
    return folder


def write_random_bert(folder):
    torch.manual_seed(0)
    config = Wav2Vec2BertConfig(hidden_size=64, intermediate_size=128, num_hidden_layers=2, num_attention_heads=2)
    Wav2Vec2BertModel(config).save_pretrained(folder)
    SeamlessM4TFeatureExtractor().save_pretrained(folder)
    return folder


def plant_outliers(weights):
    """Give the random weights what trained ones have: channels 100 times the rest, and activations past fp16."""
    for key, value in weights.items():
        if key.endswith(("layernorm.weight", "layer_norm.weight")) and "visual" not in key:
            value[3] *= 100
            if (bias := key.replace("weight", "bias")) in weights:
                weights[bias][3] *= 100
        elif key.endswith(
            tuple(f"{name}.weight" for name in ("q_proj", "k_proj", "v_proj", "gate_proj", "up_proj", "fc1"))
        ):
            value[:, 3] /= 100
    weights["model.layers.1.mlp.gate_proj.weight"][5] *= 300
    weights["model.layers.1.mlp.up_proj.weight"][5] *= 300
    weights["model.layers.1.mlp.down_proj.weight"][:, 5] /= 3000
