"""A multimodal language model that answers in JSON, wherever it runs."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from affect_runtime.frames import Rgb
from affect_runtime.frontend import Floats
from affect_service.reasoners import Deadline

SYSTEM = "You are a helpful assistant."
ALTERNATIVES = 20  # the most that the OpenAI API, and vLLM by default, will give
MAX_TOKENS = 1024


class Audio(NamedTuple):
    samples: Floats  # 16 kHz mono


class Video(NamedTuple):
    frames: Sequence[Rgb]  # two a second


Part = str | Audio | Video


class Token(NamedTuple):
    text: bytes
    odds: Mapping[bytes, float]
    """The probabilities of this token and of the likeliest others in its place."""


@dataclass(frozen=True)
class Piece:
    """Some more of an answer."""

    text: str
    tokens: Sequence[Token]


class ChatModel(Protocol):
    name: str

    def answer(
        self, parts: Sequence[Part], schema: dict[str, Any], deadline: Deadline, write: Callable[[Piece], None]
    ) -> None:
        """Greedily, constrained to the JSON schema. Raises `RemoteError`."""


def quoted(value: Any) -> str:
    """Users' text for a prompt. With "<" escaped, no tokenizer finds a special token in it."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")
