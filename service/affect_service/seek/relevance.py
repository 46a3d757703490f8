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

NOTHING = -20.0

_WORDS_EVEN, _WORDS_SLOPE = 0.32, 18.0
_VOICE_WITH_WORDS, _VOICE_WITH_PICTURE, _VOICE_ALONE = 1.0, 0.25, 2.5
_VOICE_ERRS = 0.04
_TELLING_CHARS, _SHORT_LINE = 12, 0.1
_PLAIN_MATCH, _SHARED_LINE = 0.45, 0.1
_VOICE_ALONE_EVEN = 2.0  # times chance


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
        self._lines, self._voices = Track(index.lines), Track(index.voices)
        self._topics = sentences(intent.topics) if index.lines and intent.topics else None
        self.sights = Sights(index, intent.picture, pictures) if index.pictures else None

    def fit(self, stretch: Timed) -> Fit:
        lines, shown = self._lines.inside(stretch), self.sights.odds(stretch) if self.sights else None
        voices, voice = [self.index.voices[i].probabilities for i in self._voices.inside(stretch)], 1.0
        if voices and self._intent.emotions:
            voice = _VOICE_ERRS + (1 - _VOICE_ERRS) * float(voice_support(voices) @ self._intent.emotions)
        words = picture = NOTHING
        if lines and self._topics is not None:
            # A word or two is near most things, and says little.
            short = sum(len(self.index.lines[i].text) for i in lines) < _TELLING_CHARS
            words = _WORDS_SLOPE * (self._likeness(lines) - _WORDS_EVEN - _SHORT_LINE * short)
            words += _VOICE_WITH_WORDS * np.log(voice)
        elif voices and self._intent.emotions and not self._intent.topics:
            words = _VOICE_ALONE * np.log(voice / _VOICE_ALONE_EVEN)
        if shown is not None:
            picture = shown + _VOICE_WITH_PICTURE * np.log(voice)
        return Fit(float(words), float(picture), voice)

    def _likeness(self, lines: list[int]) -> float:
        """The cosine of all the lines with all the topics, in which a line that adds nothing counts against.

        Several topics must also each be found, in order.
        """
        assert self._topics is not None
        vectors = self.index.line_vectors[lines]
        said, wanted = vectors.sum(0), self._topics.sum(0)
        whole = float(said @ wanted / np.linalg.norm(said) / np.linalg.norm(wanted))
        if len(self._topics) == 1:
            return whole
        totals = np.zeros(len(lines))
        for number, cosines in enumerate(self._topics @ vectors.T):
            after = np.maximum.accumulate(np.concatenate([[-np.inf], totals[:-1]]))
            # Two topics may share a line, at a price.
            totals = cosines.clip(max=_PLAIN_MATCH) + np.maximum(after, totals - _SHARED_LINE * bool(number))
        return (whole + 2 * float(totals.max()) / len(self._topics)) / 3
