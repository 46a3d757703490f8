"""The Perception agent: verifies clips, merges those that pass, and summarises the best (Eq. 3 to 5)."""

from collections.abc import Sequence
from functools import partial

from affect_service.seek.analyst import Analyst, Claim, Intent, Summary, Verdict
from affect_service.seek.evidence import heard, likeliest_emotion
from affect_service.seek.history import History, clock
from affect_service.seek.index import Stretch, overlap_s
from affect_service.seek.localize import LONGEST_CLIP_S
from affect_service.seek.relevance import Relevance, chance

THRESHOLD = 0.4

_ADJACENT_S = 0.5
_LESSER_ODDS = 1.3


class Perception:
    def __init__(self, analyst: Analyst, intent: Intent, relevance: Relevance, history: History) -> None:
        self._analyst, self._intent, self._relevance, self._history = analyst, intent, relevance, history
        self._verdicts: dict[Stretch, Verdict] = {}
        self._examined: set[Stretch] = set()

    def verify(self, clips: Sequence[Stretch], closely: bool = False) -> None:
        for clip in clips:
            if self._history.uses("verify"):
                verdict = self._history.once(
                    "verify", Verdict, partial(self._analyst.verify, self._intent, clip, closely)
                )
                outcome = f"{clock(clip)} scores {verdict.score:.2f}, uncertainty {verdict.uncertainty:.2f}"
                self._history.note("perception", "verify", f"{outcome}. {verdict.reason}")
            else:
                score = chance(self._relevance.fit(clip).odds)
                verdict = Verdict(clip, score, heard(self._relevance.index, clip), 1.0, "It was not verified.")
            self._verdicts[clip] = verdict

    def look_again(self) -> bool:
        """Verify the two best clips closely. False if that has been done."""
        best = sorted(self._verdicts.values(), key=lambda verdict: -verdict.score)[:2]
        clips = [verdict.clip for verdict in best if verdict.clip not in self._examined]
        self._examined.update(clips)
        self.verify(clips, closely=True)
        return bool(clips)

    def passes(self, verdict: Verdict) -> bool:
        return verdict.score >= THRESHOLD or not self._history.uses("verify")

    def moments(self) -> list[Verdict]:
        """Best first, with those that failed at the end."""
        merged: list[Verdict] = []
        for verdict in sorted(self._verdicts.values(), key=lambda verdict: -verdict.score):
            host = next((i for i, kept in enumerate(merged) if self._joins(kept, verdict)), None)
            if host is None:
                merged.append(verdict)
            else:
                kept = merged[host]
                evidence = tuple(dict.fromkeys((*kept.evidence, *verdict.evidence)))
                merged[host] = Verdict(_union(kept, verdict), kept.score, evidence, kept.uncertainty, kept.reason)
        if self._history.uses("merge"):
            outcome = f"Clips: {len(self._verdicts)}. Moments that pass: {sum(map(self.passes, merged))}."
            self._history.note("perception", "merge", outcome)
        return merged

    def summarise(self, moment: Verdict) -> Summary:
        if not self._history.uses("summarise"):
            emotion = likeliest_emotion(self._relevance.index, self._intent, moment.clip)
            return Summary(emotion, (Claim(moment.reason, tuple(range(len(moment.evidence)))),), moment.evidence)
        summary: Summary = self._history.once(
            "summarise", Summary, partial(self._analyst.summarise, self._intent, moment)
        )
        self._history.note("perception", "summarise", f"{clock(moment.clip)} shows {summary.emotion}")
        return summary

    def _joins(self, better: Verdict, other: Verdict) -> bool:
        """Eq. 4, except that a far weaker neighbour does not blur a strong clip."""
        union = _union(better, other)
        return (
            self._history.uses("merge")
            and other.score >= THRESHOLD
            and _LESSER_ODDS * other.score * (1 - better.score) >= better.score * (1 - other.score)
            and overlap_s(better.clip, other.clip) >= -_ADJACENT_S
            and union.end - union.start <= LONGEST_CLIP_S
        )


def _union(one: Verdict, other: Verdict) -> Stretch:
    return Stretch(min(one.clip.start, other.clip.start), max(one.clip.end, other.clip.end))
