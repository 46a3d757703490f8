"""Finds pretrained models and loads them whole: Whisper's encoder, and Omni's Thinker with or without LoRA."""

import json
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import CachedRepoTreeNotFoundError, LocalEntryNotFoundError
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from affect_runtime.errors import DataError

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"

_LOADING = threading.Lock()  # transformers patches torch and its own classes while it loads a model

# Module paths move between transformers releases. These reduce them to the hub's keys, less "thinker.".
_KEY_REWRITES = (
    (r"^base_model\.model\.", ""),
    (r"^thinker\.", ""),
    (r"^model\.(audio_tower|visual)\.", r"\1."),
    (r"^model\.language_model\.", "model."),
)


def has_bfloat16() -> bool:
    """It is three times as fast on a CPU that has it, and far slower on one that does not."""
    return hasattr(torch.cpu, "get_capabilities") and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def plain_key(key: str) -> str:
    for pattern, replacement in _KEY_REWRITES:
        key = re.sub(pattern, replacement, key)
    return key


def resolve(source: str | Path, weights: bool = True) -> Path:
    """A folder as it is, or a hub model's folder in the local cache. The hub is asked only for what is missing."""
    if Path(source).is_dir():
        return Path(source)
    patterns = ["*.json", "*.txt", "*.jinja", "*.model", *["*.safetensors"] * weights]
    try:
        with suppress(CachedRepoTreeNotFoundError, LocalEntryNotFoundError):
            get_cached_repo_tree(str(source))  # without its list of files, a part of a model would pass for all of it
            return Path(snapshot_download(str(source), allow_patterns=patterns, local_files_only=True))
        return Path(snapshot_download(str(source), allow_patterns=patterns))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        reason = str(error).strip().partition("\n")[0]
        raise DataError(f"{source} is not a folder, and the hub did not supply it ({reason}). Check it.") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise DataError(f"Cannot read {path}: {error}. Check that the checkpoint is complete.") from error


def is_omni(folder: Path) -> bool:
    return str(read_json(folder / "config.json").get("model_type")).startswith("qwen2_5_omni")


def thinker_config(folder: Path) -> Any:
    """From a full Omni checkpoint, or one of the Thinker alone."""
    if not is_omni(folder):
        raise DataError(f"{folder} is not a Qwen2.5-Omni checkpoint. Pass one, or a folder from `affect-export train`.")
    config = read_json(folder / "config.json")
    kind: Any = transformers.Qwen2_5OmniThinkerConfig
    return kind(**config.get("thinker_config", config))


def load_thinker(folder: Path, dtype: torch.dtype) -> Any:
    return load_whole(
        transformers.Qwen2_5OmniThinkerForConditionalGeneration, folder, config=thinker_config(folder), dtype=dtype
    )


def load_whisper_encoder(source: str) -> Any:
    if read_json(resolve(source, weights=False) / "config.json").get("model_type") != "whisper":
        raise DataError(f"{source} is not a Whisper model. Pass one, such as openai/whisper-base.")
    return load_whole(transformers.WhisperModel, source, dtype=torch.float32).encoder.eval()


def load_tokenizer(source: str) -> Any:
    try:
        return transformers.AutoTokenizer.from_pretrained(resolve(source, weights=False))
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot load the tokenizer of {source}: {error}. Check that its files are whole.") from error


def load_whole(kind: Any, source: str | Path, **options: Any) -> Any:
    folder = resolve(source, weights=False)
    # Given a name, transformers asks the hub about files that the model does not have, and retries when offline.
    place = folder if (folder / "model.safetensors").exists() else source
    try:
        with _LOADING:
            model, report = kind.from_pretrained(place, output_loading_info=True, **options)
    except (OSError, RuntimeError, SafetensorError) as error:
        raise DataError(
            f"Cannot load {source}: {error}. Check that its weights are whole and match its config."
        ) from error
    if missing := sorted(report["missing_keys"]):  # transformers would leave them random
        raise DataError(f"The checkpoint {source} lacks {missing[0]}. Check that all its shards are there.")
    return model


class Adapter:
    """A PEFT LoRA adapter, whichever transformers release and Omni class it was trained on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = read_json(folder / ADAPTER_CONFIG)
        try:
            stored = load_file(folder / ADAPTER_WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise DataError(f"Cannot read {folder / ADAPTER_WEIGHTS}: {error}. Save the adapter again.") from error
        tensors = {
            plain_key(key): value for key, value in stored.items() if "talker." not in key and "token2wav." not in key
        }
        modules = [key.removesuffix(".lora_A.weight") for key in tensors if key.endswith(".lora_A.weight")]
        self.pairs = {
            module: (tensors.pop(f"{module}.lora_A.weight"), tensors.pop(f"{module}.lora_B.weight"))
            for module in modules
        }
        extra = [*tensors, *(key for key in ("rank_pattern", "alpha_pattern") if self.config.get(key))]
        if extra:
            raise DataError(f"{folder} is more than plain LoRA ({extra[0]}). Merge it with PEFT, and pass the result.")

    def check(self, shapes: dict[str, tuple[int, ...]]) -> None:
        """`shapes` are the base model's weights, by plain key. PEFT itself skips what does not match."""
        if not any(not module.startswith("visual.") for module in self.pairs):
            raise DataError(f"The adapter {self.folder} matches no weight that hears audio. Check the folder.")
        for module, (a, b) in self.pairs.items():
            if shapes.get(f"{module}.weight") != (len(b), *a.shape[1:]):
                raise DataError(f"In the adapter {self.folder}, {module} matches no weight. Use its own base model.")

    def merged(self, key: str, weight: Tensor) -> Tensor:
        """A float32 weight with the adapter's change to it, if there is one."""
        pair = self.pairs.get(key.removesuffix(".weight"))
        if pair is None:
            return weight
        a, b = (factor.float() for factor in pair)
        scale = self.config["lora_alpha"] / (len(a) ** 0.5 if self.config.get("use_rslora") else len(a))
        return torch.addmm(weight.flatten(1), b.flatten(1), a.flatten(1), alpha=scale).reshape(weight.shape)

    def attach(self, thinker: Any) -> Any:
        """The Thinker with PEFT's own layers, unmerged."""
        from peft import LoraConfig, get_peft_model  # seconds to import, and few callers need it

        self.check({plain_key(name): tuple(value.shape) for name, value in thinker.named_parameters()})
        targets = {
            name: self.pairs[plain_key(name)] for name, _ in thinker.named_modules() if plain_key(name) in self.pairs
        }
        settings = {key: self.config[key] for key in ("r", "lora_alpha", "use_rslora") if key in self.config}
        adapted = get_peft_model(thinker, LoraConfig(target_modules="|".join(map(re.escape, targets)), **settings))
        for name, (a, b) in targets.items():
            layer = thinker.get_submodule(name)
            layer.lora_A["default"].weight.data.copy_(a)
            layer.lora_B["default"].weight.data.copy_(b)
        return adapted.eval()
