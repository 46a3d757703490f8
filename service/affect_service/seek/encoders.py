"""The pretrained models that turn words and pictures into vectors, and the one that answers about a picture."""

import threading
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import normalize
from transformers import AutoModel, AutoModelForImageTextToText, T5EncoderModel

from affect_runtime.frames import Rgb
from affect_runtime.frontend import Floats
from affect_service.pretrained import has_bfloat16, load_tokenizer, load_whole, read_json, resolve
from sdk.moments import EMOTIONS

_BATCH = 12
_CAPTION_TOKENS = 30
_TOKENS_OF_A_SCRIPT = 600  # an English vocabulary has up to 500 Chinese characters, and can spell Russian
_EVERYDAY = [
    "a man",
    "a woman",
    "a child",
    "two people talking",
    "a crowd",
    "a face",
    "an animal",
    "a room",
    "a street",
    "a landscape",
    "a building",
    "a vehicle",
    "food",
    "a machine",
    "text on a screen",
    "someone is fighting",
    "someone is running",
    "someone looks worried",
    "someone is happy",
    "a dark scene",
    "a bright scene",
    "an object on a table",
    "someone is working",
    "something falls",
]
_GISTS = {
    "Get out of my house, and don't come back.": "throws him out for good",
    "I got the job! They want me to start next week.": "shares the news of being hired",
    "The doctor says it doesn't look good.": "a grim medical outlook",
    "You promised you wouldn't tell anyone!": "upset that a secret was given away",
    "We're out of milk again.": "complains that the groceries have run low",
    "Keep your head down, they're right behind us.": "warns that they are being followed",
    "How much do you want for the bike?": "asks the price of something for sale",
    "I should have called. I'm so sorry.": "apologises for not getting in touch",
    "Will you marry me?": "a proposal",
    "The last train left ten minutes ago.": "they have missed their ride home",
    "This soup is the best I've ever had.": "praises the cooking",
    "I can't find my keys anywhere.": "has lost something and is searching for it",
}


def _scripts(text: str) -> set[str]:
    """Such as LATIN, CYRILLIC and CJK. Marks of length and repetition, which scripts share, do not count."""
    letters = (letter for letter in text if unicodedata.category(letter) in {"Lu", "Ll", "Lo"})
    return {unicodedata.name(letter, "UNNAMED").split()[0] for letter in letters}


class _Pretrained:
    """Loaded at first use: a recording with no pictures never needs the picture models."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._loading, self._tokenizing = threading.Lock(), threading.Lock()

    @property
    def _model(self) -> Any:
        with self._loading:  # or each of several searches would load its own
            return self._loaded

    def _kind(self) -> Any:
        return AutoModel

    @cached_property
    def _loaded(self) -> Any:
        return load_whole(self._kind(), self.source, dtype=torch.float32).eval()

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(self.source)

    def _tokens(self, text: str | list[str], **options: Any) -> Any:
        with self._tokenizing:  # a call stores its options in the tokenizer
            return self._tokenizer(text, return_tensors="pt", **options)

    def _look(self, tower: Any, rgb: Rgb) -> Any:
        side = self._model.config.vision_config.image_size
        square = np.asarray(Image.fromarray(rgb).resize((side, side), Image.Resampling.BICUBIC), np.float32)
        with torch.autocast("cpu", enabled=has_bfloat16()):
            return tower(torch.from_numpy(square / 127.5 - 1).permute(2, 0, 1)[None])


class SentenceEncoder(_Pretrained):
    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Floats:
        """(texts, width), of unit length."""
        vectors, order = [], np.argsort([len(text) for text in texts])  # so that little of a batch is padding
        for first in range(0, len(texts), _BATCH):
            batch = [texts[place] for place in order[first : first + _BATCH].tolist()]
            inputs = self._tokens(batch, padding=True, truncation=True, max_length=128)
            states = self._model(**inputs).last_hidden_state
            vectors.append(normalize((states * inputs["attention_mask"][..., None]).sum(1)).numpy())
        return np.concatenate(vectors or [np.zeros((0, 0), np.float32)])[np.argsort(order)]

    def readable(self, text: str) -> str:
        """Without the words in a script that it never learnt, as all such texts get much the same vector.

        If they leave only numbers, it is empty: a number alone would match any line that has it.
        """
        rest = " ".join(word for word in text.split() if word.isascii() or _scripts(word) <= self._learnt_scripts)
        return rest if _scripts(rest) or not _scripts(text) else ""

    @cached_property
    def _learnt_scripts(self) -> set[str]:
        with self._tokenizing:
            tokens = self._tokenizer.batch_decode([[token] for token in range(len(self._tokenizer))])
        counts = Counter(script for token in tokens for script in _scripts(token))
        return {script for script, count in counts.items() if count >= _TOKENS_OF_A_SCRIPT}

    def likeness(self, cosines: Floats) -> Floats:
        """On a scale that suits any encoder: about 0 for unrelated sentences, and 1 for a line and its gist."""
        unrelated, related = self._usual_cosines
        return (cosines - unrelated) / (related - unrelated)

    @cached_property
    def _usual_cosines(self) -> tuple[float, float]:
        cosines = self([*_GISTS]) @ self([*_GISTS.values()]).T
        paired = np.eye(len(_GISTS), dtype=bool)
        return float(cosines[~paired].mean()), float(cosines[paired].mean())

    def _kind(self) -> Any:
        """AutoModel would give a T5 its decoder too."""
        is_t5 = read_json(resolve(self.source, weights=False) / "config.json").get("model_type") == "t5"
        return T5EncoderModel if is_t5 else AutoModel


class PictureEncoder(_Pretrained):
    """SigLIP. A picture's vector times a text's is their cosine."""

    @torch.inference_mode()
    def picture(self, rgb: Rgb) -> Floats:
        return np.asarray(normalize(self._look(self._model.vision_model, rgb).pooler_output.float())[0])

    def profile(self, picture: Floats) -> tuple[float, list[float]]:
        """`Picture.usual` and `Picture.moods` for a picture's vector."""
        everyday, moods = np.split(self._references @ picture, [len(_EVERYDAY)])
        return round(float(everyday.mean()), 4), [round(cosine, 4) for cosine in moods.tolist()]

    @cached_property
    def _references(self) -> Floats:
        moods = [f"a scene of {emotion}".replace("of neutral", "with no emotion") for emotion in EMOTIONS]
        return self.texts([*_EVERYDAY, *moods])

    @torch.inference_mode()
    def texts(self, texts: Sequence[str]) -> Floats:
        length = self._model.config.text_config.max_position_embeddings  # it was trained on full-length padding
        inputs = self._tokens(
            [text.lower() for text in texts], padding="max_length", truncation=True, max_length=length
        )
        return np.asarray(normalize(self._model.text_model(inputs["input_ids"]).pooler_output))


class Viewer(_Pretrained):
    """SmolVLM2, on one frame at a time. The prompt is built here, as its processor needs torchvision."""

    def _kind(self) -> Any:
        return AutoModelForImageTextToText

    @torch.inference_mode()
    def see(self, rgb: Rgb) -> torch.Tensor:
        """The frame as tokens, (1, tokens, width). This is most of the cost."""
        parts = self._model.model
        tokens: torch.Tensor = parts.connector(self._look(parts.vision_model, rgb).last_hidden_state.float())
        return tokens

    @torch.inference_mode()
    def yes_odds(self, seen: torch.Tensor, question: str) -> float:
        """The log odds of "Yes" against "No"."""
        logits = self._model(inputs_embeds=self._prompt(seen, question), logits_to_keep=1).logits[0, -1]
        yes, no = (self._tokens(word, add_special_tokens=False).input_ids[0, 0] for word in (" Yes", " No"))
        return float(logits[yes] - logits[no])

    @torch.inference_mode()
    def caption(self, seen: torch.Tensor) -> str:
        prompt = self._prompt(seen, "Describe this picture in one short sentence.")
        mask = torch.ones(prompt.shape[:2], dtype=torch.long)
        ids = self._model.generate(
            inputs_embeds=prompt, attention_mask=mask, max_new_tokens=_CAPTION_TOKENS, do_sample=False, use_cache=True
        )
        return str(self._tokenizer.decode(ids[0], skip_special_tokens=True)).strip().partition(".")[0]

    def _prompt(self, seen: torch.Tensor, text: str) -> torch.Tensor:
        def embedded(piece: str) -> torch.Tensor:
            ids = self._tokens(piece, add_special_tokens=False).input_ids
            return torch.as_tensor(self._model.get_input_embeddings()(ids))

        before = embedded("<|im_start|>User:<fake_token_around_image><global-img>")
        after = embedded(f"<fake_token_around_image>{text}<end_of_utterance>\nAssistant:")
        return torch.cat([before, seen, after], 1)
