"""The analyst that needs no GPU. Small models score the evidence, and its rationale says only what they measured."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from affect_runtime.frames import read_frames
from affect_runtime.frontend import Floats
from affect_runtime.trajectory import softmax
from affect_service.seek import Opener
from affect_service.seek.analyst import Claim, Intent, Objection, Summary, Verdict, uncertainty
from affect_service.seek.encoders import Viewer
from affect_service.seek.evidence import clip_voice, heard, likeliest_emotion
from affect_service.seek.index import Index, Picture, Stretch, inside
from affect_service.seek.intent import QueryReader
from affect_service.seek.relevance import Relevance, chance
from affect_service.seek.senses import Senses
from affect_service.seek.situations import Situations
from sdk.moments import EMOTIONS, Evidence, SeekStep

_WORTH_A_LOOK = -1.5  # the log odds from which a picture is shown to the viewer
_VIEWER_EVEN, _VIEWER_WEIGHT = -0.35, 0.7
_DENIED, _SUPPORTED = 0.35, 1.0  # times chance


class SmallModels(NamedTuple):
    reader: QueryReader
    senses: Senses
    situations: Situations
    viewer: Viewer


class MeasuredAnalyst:
    def __init__(
        self, query: str, media: Opener, index: Index, weigh: Callable[[Intent], Relevance], models: SmallModels
    ) -> None:
        self._query, self._media, self._index, self._weigh = query, media, index, weigh
        self._reader, self._senses, self._situations, self._viewer = models
        self._see = cache(self._seen)

    def interpret(self) -> Intent:
        intent = self._reader(self._query)
        if not (self._index.lines and self._index.pictures):
            return intent
        return replace(intent, spokenness=self._senses.spokenness(intent.picture))

    def verify(self, intent: Intent, clip: Stretch, closely: bool) -> Verdict:
        relevance = self._weigh(intent)
        fit, evidence, reasons = relevance.fit(clip), heard(relevance.index, clip), []
        if fit.words > _WORTH_A_LOOK:
            reasons.append(f"the {'words fit' if intent.topics else 'voice fits'} at {chance(fit.words):.0%}")
        if fit.picture > _WORTH_A_LOOK:
            picture = _best_picture(relevance, clip)
            if closely:
                odds = self._viewer.yes_odds(self._see(picture.at), f"Is this a picture of {intent.picture}?")
                fit = fit._replace(picture=fit.picture + _VIEWER_WEIGHT * (odds - _VIEWER_EVEN))
            reasons.append(f"the pictures fit at {chance(fit.picture):.0%}")
            text = f"Picture: fits the query at {chance(fit.picture):.0%}"
            evidence += (Evidence(picture.start, picture.end, "picture", text),)
        score = chance(fit.odds)
        reason = f"{' and '.join(reasons) or 'nothing fits'}.".capitalize()
        return Verdict(clip, score, evidence, uncertainty(score), reason)

    def summarise(self, intent: Intent, moment: Verdict) -> Summary:
        relevance, evidence = self._weigh(intent), list(moment.evidence)
        index, fit, seen = relevance.index, relevance.fit(moment.clip), None
        voice, claims = clip_voice(index, moment.clip), []

        def cite(text: str, kind: str) -> None:
            if places := tuple(i for i, item in enumerate(evidence) if item.kind == kind):
                claims.append(Claim(text, places))

        said = " ".join(index.lines[i].text for i in inside(index.lines, moment.clip))
        cite(f'The words are "{said}"' + (", which fits the query" if intent.topics and fit.words > 0 else ""), "words")
        cite(f"The voice sounds most like {EMOTIONS[int(voice.argmax())]}", "voice")
        if inside(index.pictures, moment.clip):
            picture = _best_picture(relevance, moment.clip)
            caption = self._viewer.caption(self._see(picture.at))
            seen = _mood(relevance, moment.clip)
            mood = f"Picture: its mood is nearest to {EMOTIONS[int(seen.argmax())]}"
            evidence += [Evidence(picture.start, picture.end, "picture", f'Caption: "{caption}"')]
            evidence += [Evidence(*moment.clip, "picture", mood)]
            fits = " fit the query, and" if fit.picture > 0 else ""
            cite(f'The pictures{fits} are described by a small model as "{caption}"', "picture")
            if not intent.emotions and not inside(index.voices, moment.clip):
                seen = seen * self._situations.support(intent.picture)
        return Summary(likeliest_emotion(index, intent, moment.clip, seen), tuple(claims), tuple(evidence))

    def review(self, intent: Intent, steps: Sequence[SeekStep], moment: Verdict, summary: Summary) -> Objection | None:
        relevance, place = self._weigh(intent), EMOTIONS.index(summary.emotion)
        voiced = bool(inside(relevance.index.voices, moment.clip))
        if voiced and relevance.fit(moment.clip).voice < _DENIED:
            return Objection("The voice does not sound as the query says.", "candidates")
        support = [clip_voice(relevance.index, moment.clip)[place]] if voiced else []
        support += [_mood(relevance, moment.clip)[place]] if inside(relevance.index.pictures, moment.clip) else []
        if max(support, default=0) < _SUPPORTED:
            return Objection(f"Nothing heard or seen shows {summary.emotion}.", "candidates")
        return None

    def _seen(self, at_s: float) -> torch.Tensor:
        with self._media() as file, closing(read_frames(file, at_s)) as frames:
            return self._viewer.see(next(frames)[1])


def _best_picture(relevance: Relevance, clip: Stretch) -> Picture:
    assert relevance.sights
    return relevance.index.pictures[relevance.sights.likeliest(clip)]


def _mood(relevance: Relevance, clip: Stretch) -> Floats:
    """For each emotion, how much likelier than chance the pictures make it. SigLIP reads faces badly, so it is mild."""
    pictures = relevance.index.pictures
    cosines = np.mean([pictures[i].moods for i in inside(pictures, clip)], 0)
    cosines -= np.mean([picture.moods for picture in pictures], 0)  # the look of the whole video is no emotion
    return np.asarray(len(EMOTIONS) * softmax(30 * cosines))
