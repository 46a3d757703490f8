"""The models of AffectSeek, put together."""

from collections.abc import Iterable
from functools import cache

from affect_service.reasoners.chat import ChatModel
from affect_service.seek import Recording, Work
from affect_service.seek.analyst import Analyst, Intent
from affect_service.seek.core import seek
from affect_service.seek.encoders import PictureEncoder, SentenceEncoder, Viewer
from affect_service.seek.index import Index
from affect_service.seek.intent import QueryReader
from affect_service.seek.measured import MeasuredAnalyst, SmallModels
from affect_service.seek.prompted import PromptedAnalyst
from affect_service.seek.relevance import Relevance
from affect_service.seek.senses import Senses
from affect_service.seek.situations import Situations
from sdk.moments import SeekOptions, SeekResult


class Engine:
    """With `chat`, that model is the analyst."""

    def __init__(self, sentences: str, feelings: str, pictures: str, viewer: str, chat: ChatModel | None) -> None:
        self.sentences, self.pictures = SentenceEncoder(sentences), PictureEncoder(pictures)
        reader = QueryReader(SentenceEncoder(feelings))
        self._small = SmallModels(reader, Senses(self.sentences), Situations(self.sentences), Viewer(viewer))
        self._chat = chat

    def search(
        self, recording: Recording, parts: Iterable[bytes], query: str, options: SeekOptions, work: Work
    ) -> SeekResult:
        index = Index.from_parts(parts)

        @cache
        def weigh(intent: Intent) -> Relevance:
            return Relevance(index, intent, self.sentences, self.pictures)

        analyst: Analyst = (
            PromptedAnalyst(query, recording.media, index, self._chat)
            if self._chat
            else MeasuredAnalyst(query, recording.media, index, weigh, self._small)
        )
        return seek(query, analyst, weigh, options, work)
