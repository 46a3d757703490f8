"""Reads a Thinker checkpoint one tensor at a time, under the names that the network uses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from affect_export.omni import omni_task
from affect_export.recipe import TRACE_LABELS
from affect_export.scorer import Scorer
from affect_export.task import TASK_FILE, Task, check_labels
from affect_runtime.errors import DataError
from affect_runtime.frontend import FRAMES_PER_S
from affect_runtime.graph.network import Architecture, token_count
from affect_service.pretrained import ADAPTER_CONFIG, Adapter, load_thinker, plain_key, resolve, thinker_config

_ENCODER_LAYER = {
    "attention_norm": ["self_attn_layer_norm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.out_proj"],
    "mlp_norm": ["final_layer_norm"],
    "up": ["fc1"],
    "down": ["fc2"],
}
_DECODER_LAYER = {
    "attention_norm": ["input_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.o_proj"],
    "mlp_norm": ["post_attention_layernorm"],
    "gate_up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}


class Checkpoint:
    """Base weights, an optional adapter, and the task that they answer."""

    def __init__(
        self, source: str | Path, adapter: str | Path | None = None, labels: Sequence[str] | None = None
    ) -> None:
        """`source` is what `train` wrote, or an Omni model. With no task of its own, it answers `labels` zero-shot."""
        self.folder = resolve(source)
        self.adapter = Adapter(resolve(adapter)) if adapter else None
        if not adapter and (self.folder / ADAPTER_CONFIG).exists():
            self.adapter = Adapter(self.folder)
            self.folder = resolve(self.adapter.config.get("base_model_name_or_path") or "the adapter's base model")
        self.config = thinker_config(self.folder)
        self.task = self._task(Path(source).name, labels)
        self._places: dict[str, tuple[Path, str]] = {}
        shapes = {}
        for path in sorted(self.folder.glob("model*.safetensors")):
            try:
                with safe_open(path, "pt") as file:
                    for key in file.keys():  # noqa: SIM118
                        self._places[plain_key(key)] = (path, key)
                        shapes[plain_key(key)] = tuple(file.get_slice(key).get_shape())
            except SafetensorError as error:
                raise DataError(f"{path} is damaged: {error}. Copy it again.") from error
        if self.adapter:
            self.adapter.check(shapes)

    def _task(self, name: str, labels: Sequence[str] | None) -> Task:
        trained = self.adapter.folder if self.adapter else self.folder
        if not (trained / TASK_FILE).exists():
            if self.adapter and not labels:
                raise DataError(f"The adapter {trained} does not list its labels. Name them with --labels.")
            task = omni_task(self.folder, check_labels(labels or TRACE_LABELS))
            return replace(task, provenance={"base": name, "zero_shot": self.adapter is None})
        task = Task.load(trained)
        if labels and tuple(labels) != task.labels:
            raise DataError(f"{trained} has the labels {', '.join(task.labels)}. Check it, and leave out --labels.")
        return task

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def tensor(self, key: str) -> Tensor:
        """In float32, with the adapter merged."""
        if key == "lm_head.weight" and key not in self and self.config.tie_word_embeddings:
            key = "model.embed_tokens.weight"
        if key not in self:
            raise DataError(f"The checkpoint {self.folder} lacks {key}. Check that all its shards are there.")
        path, stored = self._places[key]
        with safe_open(path, "pt") as file:
            tensor: Tensor = file.get_tensor(stored).float()
        return self.adapter.merged(key, tensor) if self.adapter else tensor

    def reference(self, dtype: torch.dtype = torch.float32) -> Scorer:
        """The checkpoint in transformers' own Thinker, under PEFT if it has an adapter."""
        thinker = load_thinker(self.folder, dtype)
        return Scorer(self.adapter.attach(thinker) if self.adapter else thinker, self.task).eval()

    @property
    def architecture(self) -> Architecture:
        audio, text = self.config.audio_config, self.config.text_config
        return Architecture(
            encoder_layers=audio.encoder_layers,
            encoder_width=audio.d_model,
            encoder_heads=audio.encoder_attention_heads,
            layers=text.num_hidden_layers,
            width=text.hidden_size,
            heads=text.num_attention_heads,
            kv_heads=text.num_key_value_heads,
            head_size=text.hidden_size // text.num_attention_heads,
            mlp_width=text.intermediate_size,
            norm_epsilon=text.rms_norm_eps,
        )


class NetworkWeights(Mapping[str, Tensor]):
    """Every float tensor that the network reads, each made when it is asked for."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._makers: dict[str, Callable[[], Tensor]] = {
            "encoder.positions": self._sinusoids,
            "decoder.cos": lambda: self._angles().cos().repeat(1, 1, 2),
            "decoder.sin": lambda: torch.cat([-self._angles().sin(), self._angles().sin()], 2),
            "decoder.answers.weight": lambda: checkpoint.tensor("lm_head.weight")[list(checkpoint.task.answer_ids)].T,
        }
        for name, sources in _modules(checkpoint.architecture):
            self._makers[f"{name}.weight"] = partial(self._weight, sources)
            if f"{sources[0]}.bias" in checkpoint:
                self._makers[f"{name}.bias"] = partial(self._bias, sources)

    def __getitem__(self, name: str) -> Tensor:
        return self._makers[name]()

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)

    def _weight(self, sources: list[str]) -> Tensor:
        weight = torch.cat([self._checkpoint.tensor(f"{source}.weight") for source in sources])
        if weight.ndim == 3:  # a convolution's (outputs, inputs, taps)
            weight = weight.transpose(1, 2).flatten(1)
        return weight.t()

    def _bias(self, sources: list[str]) -> Tensor:
        keys, checkpoint = [f"{source}.bias" for source in sources], self._checkpoint
        first = checkpoint.tensor(keys[0])  # the encoder's keys have no bias, and are as wide as its queries
        return torch.cat([checkpoint.tensor(key) if key in checkpoint else 0 * first for key in keys])

    def _sinusoids(self) -> Tensor:
        rates = torch.logspace(0, -4, self._checkpoint.architecture.encoder_width // 2, dtype=torch.float64)
        angles = torch.arange(self._checkpoint.task.front_end.block_frames // 2)[:, None] * rates
        return torch.cat([angles.sin(), angles.cos()], 1).float()

    def _angles(self) -> Tensor:
        """(positions, 1, head_size / 2). With audio and text only, the three axes of M-RoPE are equal."""
        task, size = self._checkpoint.task, self._checkpoint.architecture.head_size
        count = len(task.prompt_ids) + token_count(round(task.schedule.cap_s * FRAMES_PER_S)) + len(task.suffix_ids)
        theta = self._checkpoint.config.text_config.rope_parameters["rope_theta"]
        rates: Tensor = 1 / theta ** (torch.arange(0, size, 2) / size)
        return torch.arange(count)[:, None, None] * rates


def _modules(arch: Architecture) -> Iterator[tuple[str, list[str]]]:
    """Each of the network's modules in the order it runs, and the checkpoint's modules that it joins."""

    def layers(name: str, source: str, count: int, parts: dict[str, list[str]]) -> Iterator[tuple[str, list[str]]]:
        for layer in range(count):
            for part, joined in parts.items():
                yield f"{name}.{layer}.{part}", [f"{source}.layers.{layer}.{module}" for module in joined]

    yield "encoder.conv1", ["audio_tower.conv1"]
    yield "encoder.conv2", ["audio_tower.conv2"]
    yield from layers("encoder", "audio_tower", arch.encoder_layers, _ENCODER_LAYER)
    yield "encoder.norm", ["audio_tower.ln_post"]
    yield "encoder.project", ["audio_tower.proj"]
    yield from layers("decoder", "model", arch.layers, _DECODER_LAYER)
    yield "decoder.norm", ["model.norm"]
