"""How well the lines of a stretch say what the query recalls."""

from collections.abc import Sequence

import numpy as np

from affect_runtime.errors import UsageError
from affect_service.seek.encoders import SentenceEncoder
from affect_service.seek.index import Index, Timed, Track

# In likeness, which is 0 for unrelated sentences and 1 for a line and its gist, whatever the encoder.
_EVEN, _SLOPE = 0.6, 10.0
_BY_CHANCE = 0.04  # for each e-fold of lines, as the nearest of many is near by chance
_PLAIN_MATCH, _SHARED_LINE = 1.0, 0.25
_TELLING_CHARS, _SHORT_LINE = 12, 0.25


class Words:
    def __init__(self, index: Index, topics: Sequence[str], encoder: SentenceEncoder) -> None:
        """There must be lines and topics."""
        if not (topics := [*filter(None, map(encoder.readable, topics))]):
            raise UsageError(
                "The search cannot read the script of this query. Ask in English, "
                "or use a server with a multilingual --seek-sentences."
            )
        self._lines, self._vectors, self._track = index.lines, index.line_vectors, Track(index.lines)
        self._topics, self._encoder = encoder(topics), encoder
        self._even = _EVEN + _BY_CHANCE * float(np.log(len(index.lines)))

    def odds(self, stretch: Timed) -> float | None:
        """None if it has no line."""
        if not (held := self._track.inside(stretch)):
            return None
        # A word or two is near most things, and says little.
        short = sum(len(self._lines[i].text) for i in held) < _TELLING_CHARS
        return _SLOPE * (self._likeness(held) - self._even - _SHORT_LINE * short)

    def _likeness(self, held: list[int]) -> float:
        """Of all the lines with all the topics, in which a line that adds nothing counts against.

        Several topics must also each be found, in order.
        """
        vectors, likeness = self._vectors[held], self._encoder.likeness
        said, wanted = vectors.sum(0), self._topics.sum(0)
        whole = float(likeness(said @ wanted / np.linalg.norm(said) / np.linalg.norm(wanted)))
        if len(self._topics) == 1:
            return whole
        totals = np.zeros(len(held))
        for number, each in enumerate(likeness(self._topics @ vectors.T)):
            after = np.maximum.accumulate(np.concatenate([[-np.inf], totals[:-1]]))
            # Two topics may share a line, at a price.
            totals = each.clip(max=_PLAIN_MATCH) + np.maximum(after, totals - _SHARED_LINE * bool(number))
        return (whole + 2 * float(totals.max()) / len(self._topics)) / 3
