"""Turns speech into words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_service.pretrained import load_whole, resolve
from affect_service.voice_encoders import LONGEST_S

GAP_S = 0.6
"""Of silence, after each utterance that shares a window."""

_TOKENS_PER_S = 8  # more than anyone speaks; it cuts short Whisper's loops on noise


class Transcriber:
    """Whisper, in the language that it hears."""

    def __init__(self, source: str) -> None:
        self._processor: Any = WhisperProcessor.from_pretrained(resolve(source, weights=False))
        self._model = load_whole(WhisperForConditionalGeneration, source, dtype=torch.float32).eval()

    def __call__(self, samples: Floats) -> str:
        """The words of the first LONGEST_S."""
        return self._text(self._generate(samples)[0])

    def each(self, utterances: Sequence[Floats]) -> list[str]:
        """The words of utterances that fit LONGEST_S together, with their gaps, for the cost of one."""
        padded = [np.pad(samples, (0, round(GAP_S * SAMPLE_RATE))) for samples in utterances]
        borders_s = np.cumsum([len(samples) for samples in padded])[:-1] / SAMPLE_RATE
        said = self._generate(np.concatenate(padded), return_token_timestamps=True)
        shares: list[list[int]] = [[] for _ in utterances]
        tokenizer, owner = self._processor.tokenizer, 0
        for token, end_s in zip(said["sequences"][0].tolist(), said["token_timestamps"][0].tolist(), strict=True):
            if tokenizer.decode([token]).startswith(" "):  # the rest of a word, and its punctuation, stay with it
                owner = int(np.searchsorted(borders_s, end_s))
            shares[owner].append(token)
        return [self._text(share) for share in shares]

    @torch.inference_mode()
    def _generate(self, samples: Floats, **options: Any) -> Any:
        inputs = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt", return_attention_mask=True)
        most = 8 + round(_TOKENS_PER_S * min(len(samples) / SAMPLE_RATE, LONGEST_S))
        # Encoded here, or detecting the language would encode it a second time.
        encoded = self._model.get_encoder()(inputs.input_features)
        return self._model.generate(
            encoder_outputs=encoded, attention_mask=inputs.attention_mask, max_new_tokens=most, **options
        )

    def _text(self, tokens: Any) -> str:
        return str(self._processor.decode(tokens, skip_special_tokens=True)).strip()
