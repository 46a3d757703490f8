"""AffectSeek's options, and a `Seeker` that imports and loads nothing until it has work."""

import argparse
import hashlib
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from affect_runtime.bundle import BUILTIN, MANIFEST_FILE, checksum
from affect_runtime.errors import require
from affect_service.reasoners import BUILTIN_HEAD, Reasoner
from affect_service.seek import IndexPart, Recording, Seeker, Work
from affect_service.seek.index import FORMAT
from sdk.moments import SeekOptions, SeekResult

if TYPE_CHECKING:
    from affect_service.reasoners.chat import ChatModel
    from affect_service.seek.engine import Engine
    from affect_service.seek.indexer import Indexer

_MODELS = {
    "sentences": ("sentence-transformers/sentence-t5-base", "a mean-pooled sentence encoder, for what is said"),
    "feelings": ("sentence-transformers/all-MiniLM-L6-v2", "another, for the cpu reasoner to read a query's feeling"),
    "pictures": ("google/siglip-base-patch16-224", "SigLIP, for frames"),
    "viewer": ("HuggingFaceTB/SmolVLM2-256M-Video-Instruct", "SmolVLM, for the cpu reasoner's closer look"),
    "transcriber": ("openai/whisper-base", "Whisper, for speech with no subtitles"),
}


def add_seek_options(group: argparse._ActionsContainer) -> None:
    for name, (default, meaning) in _MODELS.items():
        group.add_argument(f"--seek-{name}", default=default, metavar="NAME", help=f"{meaning} (default: {default})")


def load_seeker(args: argparse.Namespace, reasoner: Reasoner | None) -> Seeker:
    """A reasoner that prompts a language model lends it to the agents."""
    models = {name: getattr(args, f"seek_{name}") for name in _MODELS}
    return _LazySeeker(models, getattr(reasoner, "model", None))


class _LazySeeker:
    def __init__(self, models: dict[str, str], chat: "ChatModel | None") -> None:
        indexing = [FORMAT, models["sentences"], models["pictures"], models["transcriber"]]
        # The voices of an old index came from old weights.
        indexing += map(checksum, (BUILTIN / MANIFEST_FILE, BUILTIN_HEAD))
        self.name = hashlib.sha256(repr(indexing).encode()).hexdigest()[:16]
        self._models, self._chat, self._loading = models, chat, threading.Lock()
        self._engine: Engine | None = None
        self._indexer: Indexer | None = None

    def index_part(self, recording: Recording, start_s: float, work: Work) -> IndexPart:
        engine = self._loaded()
        with self._loading:
            from affect_service.seek.indexer import Indexer

            self._indexer = self._indexer or Indexer(engine.sentences, engine.pictures, self._models["transcriber"])
        return self._indexer.part(recording, start_s, work)

    def search(
        self, recording: Recording, parts: Iterable[bytes], query: str, options: SeekOptions, work: Work
    ) -> SeekResult:
        return self._loaded().search(recording, parts, query, options, work)

    def _loaded(self) -> "Engine":
        with self._loading:
            if self._engine is None:
                logging = require("transformers", "cpu,service").logging
                logging.set_verbosity_error()
                logging.disable_progress_bar()
                from affect_service.seek.engine import Engine

                names = ("sentences", "feelings", "pictures", "viewer")
                self._engine = Engine(chat=self._chat, **{name: self._models[name] for name in names})
            return self._engine
