"""How well the pictures of a stretch show what the query describes.

Two questions are kept apart. Which stretch fits best is asked of how far its pictures stand out from the rest of the
video. Whether the video shows such a thing at all is asked of its highest plain cosine.
"""

from collections.abc import Iterator

import numpy as np

from affect_service.seek.encoders import PictureEncoder
from affect_service.seek.index import Index, Stretch, Timed, Track
from affect_service.seek.intent import details

_EVEN, _SLOPE = 0.05, 80.0  # of a cosine
_LEAST_SPREAD = 0.005  # of cosines; in a video that never changes, nothing stands out
_SHORTEST_S, _USUAL_S, _LONGEST_S = 5.0, 7.0, 12.0
_LENGTH_POWER, _PEAK_SHARE, _DETAIL_WEIGHT = 0.4, 0.2, 0.4
_BEHIND_THE_BEST = 3.0  # log odds for each deviation
_MOST_DETAILS = 8


class Sights:
    def __init__(self, index: Index, description: str, encoder: PictureEncoder) -> None:
        """The index must have pictures."""
        self._pictures, self._track = index.pictures, Track(index.pictures)
        self._lengths_s = np.array([picture.end - picture.start for picture in index.pictures]) + 1e-3
        # A memory is seldom all in one frame, so its first and last two thirds count too.
        words = description.split()
        most = -(-2 * len(words) // 3)
        whole = [description, " ".join(words[:most]), " ".join(words[-most:])]
        texts = encoder.texts([*whole, *(details(description)[:_MOST_DETAILS] or [description])])
        texts = np.vstack([np.average(texts[:3], 0, (2, 1, 1)), texts[3:]])
        cosines = texts @ index.picture_vectors.T - [picture.usual for picture in index.pictures]
        self._cosines = cosines[0]
        cosines = cosines - np.average(cosines, 1, self._lengths_s, keepdims=True)
        spread = np.sqrt(np.average(cosines**2, 1, self._lengths_s, keepdims=True) + _LEAST_SPREAD**2)
        self._deviations = cosines / spread  # (1 + details, pictures)
        best = max(self._standing(run) for first in range(len(index.pictures)) for run in self._runs(first))
        self._level = _SLOPE * (self._cosines.max() - _EVEN) - _BEHIND_THE_BEST * best

    def odds(self, stretch: Timed) -> float | None:
        """None if it has no picture."""
        held = self._track.inside(stretch)
        return float(self._level + _BEHIND_THE_BEST * self._standing(slice(held[0], held[-1] + 1))) if held else None

    def likeliest(self, stretch: Timed) -> int:
        """The place of its best picture."""
        return max(self._track.inside(stretch), key=self._cosines.__getitem__)

    def scene_around(self, stretch: Timed) -> Stretch:
        """The best run of pictures that holds the best one of `stretch`."""
        pictures, peak = self._pictures, self.likeliest(stretch)
        near = self._track.inside(Stretch(pictures[peak].end - _LONGEST_S, pictures[peak].end))
        runs = (run for first in {*near, peak} for run in self._runs(first) if run.start <= peak < run.stop)
        best = max(runs, key=self._standing)
        return Stretch(pictures[best.start].start, pictures[best.stop - 1].end)

    def _runs(self, first: int) -> Iterator[slice]:
        """Those of a scene's length that begin there, and in any case the longest."""
        pictures, start_s = self._pictures, self._pictures[first].start
        for stop in range(first + 1, len(pictures) + 1):
            is_longest = stop == len(pictures) or pictures[stop].end - start_s > _LONGEST_S
            if is_longest or pictures[stop - 1].end - start_s >= _SHORTEST_S:
                yield slice(first, stop)
            if is_longest:
                return

    def _standing(self, run: slice) -> float:
        """A fit that lasts is worth more than one lucky frame, and each detail may be in a frame of its own."""
        deviations, lengths_s = self._deviations[:, run], self._lengths_s[run]
        peaks, length_s = deviations.max(1), lengths_s.sum()
        lasting = deviations[0] @ lengths_s / length_s * (min(length_s, _LONGEST_S) / _USUAL_S) ** _LENGTH_POWER
        return float((1 - _PEAK_SHARE) * lasting + _PEAK_SHARE * peaks[0] + _DETAIL_WEIGHT * peaks[1:].mean())
