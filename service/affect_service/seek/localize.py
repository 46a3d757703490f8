"""The Localize agent: from the whole index to a few precise clips (Eq. 1 and 2)."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from affect_service.seek.history import History, clock
from affect_service.seek.index import Index, Stretch, Timed, inside, overlap_s
from affect_service.seek.relevance import Relevance

LONGEST_CLIP_S = 22.0

_COARSE, _CLIPS = 24, 4
_MOST_LINES, _LINE_GAP_S = 4, 2.5
_SCENE_S, _SNAP_S = 6.0, 4.0
_BLIND_CLIP_S = 15.0


class Localize:
    """Each call gives clips that no earlier call gave."""

    def __init__(self, relevance: Relevance, history: History) -> None:
        self._relevance, self._index, self._history = relevance, relevance.index, history
        self._given: list[Stretch] = []
        index = self._index
        units = sorted({Stretch(*unit[:2]) for unit in chain[Any](index.lines, index.voices, index.pictures)})
        self._ranked = sorted(units, key=self._odds, reverse=True)

    def __call__(self) -> list[Stretch]:
        history = self._history
        if history.uses("localize"):
            clips = [unit for unit in self._ranked if _is_new(unit, self._given)][:_COARSE]
            history.note("localize", "localize", f"{len(clips)} candidates of {len(self._ranked)} in the index")
        else:
            clips = self._evenly_spaced()
        if history.uses("refine"):
            clips = sorted(map(self._refine, clips), key=self._odds, reverse=True)
            history.note("localize", "refine", f"{len(set(clips))} clips, grown and snapped to shots and utterances")
        before = len(self._given)
        for clip in clips:
            if len(self._given) < before + _CLIPS and _is_new(clip, self._given):
                self._given.append(clip)
        history.note("localize", "finish", ", ".join(map(clock, self._given[before:])) or "nothing is left")
        return self._given[before:]

    def _odds(self, stretch: Timed) -> float:
        return self._relevance.fit(stretch).odds

    def _evenly_spaced(self) -> list[Stretch]:
        end_s = self._index.end
        starts = np.linspace(0, max(end_s - _BLIND_CLIP_S, 0), _CLIPS).round(2).tolist()
        return [Stretch(start_s, min(start_s + _BLIND_CLIP_S, end_s)) for start_s in starts]

    def _refine(self, clip: Stretch) -> Stretch:
        fit, sights = self._relevance.fit(clip), self._relevance.sights
        if sights and fit.picture > fit.words and inside(self._index.pictures, clip):
            grown = sights.scene_around(clip)
        else:
            grown = max(self._runs_of_lines(clip), key=lambda run: self._relevance.fit(run).words, default=clip)
        return snap(self._index, grown)

    def _runs_of_lines(self, clip: Stretch) -> Iterator[Stretch]:
        lines = self._index.lines
        for seed in inside(lines, clip):
            for first in range(seed, max(seed - _MOST_LINES, -1), -1):
                for last in range(seed, min(first + _MOST_LINES, len(lines))):
                    if all(overlap_s(lines[i], lines[i + 1]) >= -_LINE_GAP_S for i in range(first, last)):
                        yield Stretch(lines[first].start, lines[last].end)


def snap(index: Index, clip: Stretch) -> Stretch:
    """Out to nearby cuts until it is long enough to be a scene, and never through the middle of an utterance."""
    start_s, end_s = clip
    earlier = [cut for cut in reversed([0.0, *index.cuts]) if cut < start_s] if index.cuts else []
    later = [cut for cut in (*index.cuts, index.end) if cut > end_s] if index.cuts else []
    while end_s - start_s < _SCENE_S:
        back = earlier[0] if earlier and start_s - earlier[0] <= _SNAP_S else -np.inf
        forth = later[0] if later and later[0] - end_s <= _SNAP_S else np.inf
        if np.isinf(back) and np.isinf(forth):
            break
        if clip.start - back <= forth - clip.end:
            start_s = earlier.pop(0)
        else:
            end_s = later.pop(0)
    held = [index.voices[i] for i in inside(index.voices, Stretch(start_s, end_s))]
    end_s = min(max([end_s, *(voice.end for voice in held)]), index.end)
    return Stretch(min([start_s, *(voice.start for voice in held)]), end_s)


def _is_new(clip: Timed, given: Sequence[Stretch]) -> bool:
    return not inside(given, clip)
