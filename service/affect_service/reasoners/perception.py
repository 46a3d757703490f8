"""Small hub models that tell the CPU reasoner what was said and seen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from transformers import (
    AutoTokenizer,
    SiglipImageProcessorPil,
    SiglipModel,
    WhisperForConditionalGeneration,
    WhisperProcessor,
)

from affect_runtime.errors import DataError
from affect_runtime.frames import Rgb
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_service.acoustic import LONGEST_S

_TOKENS_PER_S = 8  # more than anyone speaks; it cuts short Whisper's loops on noise
_SIGHTS = (
    "a smiling face",
    "an angry face",
    "a sad face",
    "a frightened face",
    "a surprised face",
    "a disgusted face",
    "a calm face",
)
_NO_FACE = ("a scene with no people", "people far away", "a blank screen", "text on a screen")


@contextmanager
def loading(source: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise DataError(f"Cannot load {source}: {reason} Check the name, and that the hub can be reached.") from error


class Transcriber:
    """Whisper, in the language that it hears."""

    def __init__(self, source: str) -> None:
        with loading(source):
            self._processor: Any = WhisperProcessor.from_pretrained(source)
            self._model: Any = WhisperForConditionalGeneration.from_pretrained(source, dtype=torch.float32).eval()

    @torch.inference_mode()
    def __call__(self, samples: Floats) -> str:
        """The words of the first LONGEST_S."""
        features = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        most = 8 + round(_TOKENS_PER_S * min(len(samples) / SAMPLE_RATE, LONGEST_S))
        # Encoded here, or detecting the language would encode it a second time.
        ids = self._model.generate(encoder_outputs=self._model.get_encoder()(features), max_new_tokens=most)
        return str(self._processor.decode(ids[0], skip_special_tokens=True)).strip()


class Viewer:
    """SigLIP, choosing among a few descriptions of a face."""

    def __init__(self, source: str) -> None:
        with loading(source):
            model: Any = SiglipModel.from_pretrained(source, dtype=torch.float32).eval()
            tokenizer: Any = AutoTokenizer.from_pretrained(source)
            self._processor: Any = SiglipImageProcessorPil.from_pretrained(source)
        captions = [f"a photo of {sight}." for sight in (*_SIGHTS, *_NO_FACE)]
        ids = tokenizer(captions, padding="max_length", return_tensors="pt").input_ids
        with torch.inference_mode():
            texts = torch.nn.functional.normalize(model.text_model(ids).pooler_output)
            self._texts, self._vision = texts * model.logit_scale.exp(), model.vision_model

    @torch.inference_mode()
    def __call__(self, frames: Sequence[Rgb]) -> tuple[str, float] | None:
        """The middle frame's description and its share of the match, if one face has a majority."""
        middle = frames[len(frames) // 2]
        pixels = self._processor(middle, input_data_format="channels_last", return_tensors="pt").pixel_values
        shares = (self._texts @ torch.nn.functional.normalize(self._vision(pixels).pooler_output)[0]).softmax(0)
        best = int(shares[: len(_SIGHTS)].argmax())
        return (_SIGHTS[best], float(shares[best])) if shares[best] > 0.5 else None
