"""How well a stretch of the index fits an intent, as log odds that it is the moment.

The constants suit the default encoders. docs/seek.md says what they were chosen on.
"""

from typing import NamedTuple

import numpy as np

from affect_service.seek.analyst import Intent
from affect_service.seek.emotions import voice_support
from affect_service.seek.encoders import PictureEncoder, SentenceEncoder
from affect_service.seek.index import Index, Timed, Track
from affect_service.seek.sights import Sights
from affect_service.seek.words import Words

NOTHING = -20.0

_VOICE_WITH_WORDS, _VOICE_WITH_PICTURE, _VOICE_ALONE = 1.0, 0.25, 2.5
_VOICE_ERRS = 0.04
_VOICE_ALONE_EVEN = 2.0  # times chance
_OTHER_SENSE = 3.0  # log odds for each unit of spokenness


def chance(log_odds: float) -> float:
    return float(1 / (1 + np.exp(-log_odds)))


class Fit(NamedTuple):
    words: float
    picture: float
    voice: float
    """How much likelier than chance the voices make the wanted emotion."""

    @property
    def odds(self) -> float:
        """Either kind of evidence can carry a moment, and the other adds to it."""
        weaker, stronger = sorted((self.words, self.picture))
        return stronger + 0.5 * float(np.logaddexp(0, weaker + 1))


class Relevance:
    def __init__(self, index: Index, intent: Intent, sentences: SentenceEncoder, pictures: PictureEncoder) -> None:
        self.index, self._intent = index, intent
        self._voices = Track(index.voices)
        self._words = Words(index, intent.topics, sentences) if index.lines and intent.topics else None
        self.sights = Sights(index, intent.picture, pictures) if index.pictures else None
        self._leaning = _OTHER_SENSE * intent.spokenness if self._words and self.sights else 0.0

    def fit(self, stretch: Timed) -> Fit:
        said, shown = (part.odds(stretch) if part else None for part in (self._words, self.sights))
        voices, voice = [self.index.voices[i].probabilities for i in self._voices.inside(stretch)], 1.0
        if voices and self._intent.emotions:
            voice = _VOICE_ERRS + (1 - _VOICE_ERRS) * float(voice_support(voices) @ self._intent.emotions)
        words = picture = NOTHING
        if said is not None:
            words = said + _VOICE_WITH_WORDS * np.log(voice) + min(self._leaning, 0)
        elif voices and self._intent.emotions and not self._intent.topics:
            words = _VOICE_ALONE * np.log(voice / _VOICE_ALONE_EVEN)
        if shown is not None:
            picture = shown + _VOICE_WITH_PICTURE * np.log(voice) - max(self._leaning, 0)
        return Fit(float(words), float(picture), voice)
