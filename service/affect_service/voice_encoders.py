"""The frozen encoders that an acoustic head reads: the first layers of w2v-BERT, or of Whisper."""

from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.functional import avg_pool1d, gelu, layer_norm

from affect_runtime.errors import DataError
from affect_runtime.frontend import SAMPLE_RATE, WINDOW, Floats, FrontEnd, clip_power, log_mel
from affect_service.pretrained import has_bfloat16, load_whisper_encoder, load_whole, read_json, resolve

LONGEST_S = 30

_PIECE_S = 8  # w2v-BERT's positions take memory by the square of the length: over half a gigabyte at 30 s


class BertEncoder:
    def __init__(self, base: str, layers: int) -> None:
        folder = resolve(base, weights=False)
        layers = min(layers, read_json(folder / "config.json")["num_hidden_layers"])
        self._features: Any = transformers.SeamlessM4TFeatureExtractor.from_pretrained(folder)
        # Converted afterwards, as loading makes its type the default in every thread.
        model = load_whole(transformers.Wav2Vec2BertModel, base, num_hidden_layers=layers, dtype=torch.float32).eval()
        self._model = model.bfloat16() if has_bfloat16() else model

    def tokens(self, samples: Floats) -> Tensor:
        """The layers three fifths and all of the way up, side by side, 25 rows a second."""
        samples = _bounded(samples, windows=3)
        return torch.cat([*map(self._piece, np.array_split(samples, -(-len(samples) // (_PIECE_S * SAMPLE_RATE))))])

    @torch.no_grad()
    def _piece(self, samples: Floats) -> Tensor:
        # Each band is standardised over the piece, so neither level nor a microphone's colour reaches the model.
        mel = self._features(samples, sampling_rate=SAMPLE_RATE, pad_to_multiple_of=None, return_tensors="pt")
        states = self._model(mel.input_features.to(self._model.dtype), output_hidden_states=True).hidden_states[1:]
        return _side_by_side([states[max(fifths * len(states) // 5 - 1, 0)][0].float() for fifths in (3, 5)])


class WhisperEncoder:
    def __init__(self, base: str, layers: int) -> None:
        self._encoder = load_whisper_encoder(base)
        del self._encoder.layers[layers:]
        self._front_end = FrontEnd(self._encoder.config.num_mel_bins, LONGEST_S * 100, peak_level=0.5)

    def tokens(self, samples: Floats) -> Tensor:
        """The layers half, three quarters and all of the way up, side by side, 25 rows a second."""
        states = self._states(samples)
        return _side_by_side([states[max(quarters * len(states) // 4 - 1, 0)] for quarters in (2, 3, 4)])

    def statistics(self, samples: Floats) -> Tensor:
        """The mean and deviation over time of each layer, which a head of format 1 reads."""
        return torch.cat(
            [part for x in self._states(samples) for part in torch.std_mean(layer_norm(x, x.shape[1:]), 0)]
        )

    @torch.no_grad()
    def _states(self, samples: Floats) -> list[Tensor]:
        """Each layer's output, (frames, width)."""
        encoder, front_end = self._encoder, self._front_end
        mel = torch.from_numpy(front_end.features(log_mel(clip_power(_bounded(samples, windows=2)), front_end.mels)))
        # Whisper's own forward insists on 30 s of padding, which would cost ten times as much.
        x = gelu(encoder.conv2(gelu(encoder.conv1(mel.T[None])))).transpose(1, 2)
        x = x + encoder.embed_positions.weight[: x.shape[1]]
        states = []
        for layer in encoder.layers:
            x = layer(x, None)
            states.append(x[0])
        return states


def load_voice_encoder(base: str, layers: int) -> BertEncoder | WhisperEncoder:
    """It hears the first LONGEST_S of 16 kHz audio."""
    kind = read_json(resolve(base, weights=False) / "config.json").get("model_type")
    if kind not in ("wav2vec2-bert", "whisper"):
        raise DataError(f"{base} is neither a w2v-BERT nor a Whisper model. Pass one, such as facebook/w2v-bert-2.0.")
    return (WhisperEncoder if kind == "whisper" else BertEncoder)(base, layers)


def _bounded(samples: Floats, windows: int) -> Floats:
    """At least `windows` long, which gives one token."""
    return np.pad(samples[: LONGEST_S * SAMPLE_RATE], (0, max(windows * WINDOW - len(samples), 0)))


def _side_by_side(states: list[Tensor]) -> Tensor:
    return torch.cat([layer_norm(avg_pool1d(x.T, 2).T, x.shape[1:]) for x in states], 1)
