"""Tells the CPU reasoner what was said."""

from typing import Any

import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from affect_runtime.errors import DataError
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_service.acoustic import LONGEST_S

_TOKENS_PER_S = 8  # more than anyone speaks; it cuts short Whisper's loops on noise


class Transcriber:
    """Whisper, in the language that it hears."""

    def __init__(self, source: str) -> None:
        try:
            self._processor: Any = WhisperProcessor.from_pretrained(source)
            self._model: Any = WhisperForConditionalGeneration.from_pretrained(source, dtype=torch.float32).eval()
        except (OSError, ValueError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise DataError(
                f"Cannot load {source}: {reason} Check the name, and that the hub can be reached."
            ) from error

    @torch.inference_mode()
    def __call__(self, samples: Floats) -> str:
        """The words of the first LONGEST_S."""
        features = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        most = 8 + round(_TOKENS_PER_S * min(len(samples) / SAMPLE_RATE, LONGEST_S))
        # Encoded here, or detecting the language would encode it a second time.
        ids = self._model.generate(encoder_outputs=self._model.get_encoder()(features), max_new_tokens=most)
        return str(self._processor.decode(ids[0], skip_special_tokens=True)).strip()
