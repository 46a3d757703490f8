"""Reads a vague English query with no language model: what was said, what was seen, and how it felt."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np

from affect_runtime.frontend import Floats
from affect_runtime.trajectory import softmax
from affect_service.seek.analyst import Intent
from affect_service.seek.emotions import WORDINGS
from sdk.moments import EMOTIONS


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_RECALLING = _words(
    "think thought believe guess reckon remember remembered recall memory recollection maybe perhaps possibly sure"
    " vaguely vague hazy swear mistaken wrong stuck stayed find show search looking locate trying want need please"
    " bit part moment scene clip section spot point place video film movie recording somewhere anywhere effect lines"
    " where when which tell"
)
_OPENS = _words("where when which")
_MAY_OPEN = _words("think believe guess remember recall maybe perhaps find bit part moment scene clip point")
_SPEAKING = _words(
    "someone somebody person people speaker he she they guy man woman lady voice who says say said saying talks talk"
    " talked talking speaks speaking spoke mentions mentioned mentioning tells telling told remarks remarking"
)
_MANNER = _words(
    "sound sounds sounded sounding seem seems seemed seeming tone mood feel feels felt feeling manner delivery vibe"
    " voice emotion emotional hear heard came across"
)
_FUNCTION = _words(
    "a an the i i'm i'd i've me my you your we it it's its this that that's there there's here is was were what's"
    " wasn't isn't"
    " be been being am are do did does can could would should might may have has had of in on at to for with by from"
    " about as if or and but so not no some any one something thing things kind sort like really very quite rather"
    " pretty just all too little somewhat clearly totally perfectly what right words along those get gets got getting"
    " him her his them their first also though whole way"
)
_FILLER = _RECALLING | _SPEAKING | _MANNER | _FUNCTION
_UNSEEN = _FILLER - _words("man woman guy lady people") | {","}
_NEGATIONS = _words("not never isn't wasn't weren't didn't don't doesn't hardly")

_NEXT = re.compile(
    r",? (?:and |but )?(?:then|next(?! (?:to|door)\b)|(?:right |just )?after (?:that|which)|afterwards|followed by)\b"
)
_CLAUSE = re.compile(
    r"[,.;:?!()]+(?:\s|$)| [-\u2013\u2014]+ | (?=as (?:if|though) |sounding |in an? [\w -]+ (?:voice|tone))"
)
_LIKENESS = re.compile(r"as (?:if|though)\b|like (?:it|they|he|she)\b")
_PHRASES = re.compile(rf"\b(?:{'|'.join(w for ws in WORDINGS.values() for w in ws.split(', ') if ' ' in w)})\b")
_FEELING_WORD, _FEELING_CLAUSE = 0.66, 0.55
_SHARPNESS = 25.0


class QueryReader:
    """A word or clause is a feeling if its vector is near a known wording of one, so the lists need not be complete."""

    def __init__(self, embed: Callable[[Sequence[str]], Floats]) -> None:
        self._embed = embed

    @cached_property
    def _wordings(self) -> list[Floats]:
        return [self._embed(WORDINGS[emotion].split(", ")) for emotion in EMOTIONS]

    def __call__(self, query: str) -> Intent:
        text = " ".join(query.lower().replace("\u2019", "'").split())
        topics, sights, feelings = [], [], []
        for step in _NEXT.split(text):
            said = []
            for clause in _CLAUSE.split(step):
                words = re.findall(r"[\w'-]+", clause)
                if not set(words) <= _FILLER or {"no", "emotion"} <= set(words):
                    felt, rest = self._divide(words)
                    feelings += felt
                    said += _after(_SPEAKING, _after_opening(rest)) if not set(rest) <= _FILLER else []
                    sights.append(" ".join(_after_opening(words)))
            topics += [" ".join(said)] if said else []
        emotions = tuple(self._emotions(feelings).tolist()) if feelings else None
        return Intent(tuple(topics), ", ".join(sights) or text, emotions)

    def _divide(self, words: list[str]) -> tuple[list[str], list[str]]:
        """A clause's phrases of feeling, and its words if it says more than those."""
        clause, content = " ".join(words), [word for word in words if word not in _FILLER]
        whole, *each = self._nearness([clause, *content]).max(1).tolist()
        felt = [word for word, near in zip(content, each, strict=True) if near >= _FEELING_WORD]
        felt += _PHRASES.findall(clause)
        others = len([word for word in content if word not in " ".join(felt).split()])
        about_manner = bool(_MANNER - {"voice"} & set(words)) and len(content) <= 3 and not _reports_speech(words)
        if about_manner or _LIKENESS.match(clause) or (others <= 2 and whole >= _FEELING_CLAUSE):
            felt.append(clause)
        rest = [] if not others or (clause in felt and others <= 3) else words
        # "Not happy" is no evidence of joy.
        denied = {word for i, word in enumerate(words) if _NEGATIONS & set(words[max(i - 3, 0) : i])}
        if any(word in denied for word in felt):
            felt = []
        return felt, rest

    def _nearness(self, phrases: Sequence[str]) -> Floats:
        return nearness(self._embed(phrases), self._wordings)

    def _emotions(self, feelings: Sequence[str]) -> Floats:
        near = self._nearness(feelings)
        return softmax(_SHARPNESS * softmax(10 * near.max(1)) @ near)


def nearness(vectors: Floats, groups: Sequence[Floats]) -> Floats:
    """(vectors, groups): mostly the cosine of a group's nearest member, and a little the next ones."""
    ranked = [np.sort(vectors @ members.T, 1)[:, -3:] for members in groups]
    return np.stack([top @ np.array([0.15, 0.25, 0.6], np.float32) for top in ranked], 1)


def details(description: str) -> list[str]:
    """Its runs of words of substance: "a dog barks at the red van" has "dog barks" and "red van"."""
    words = re.findall(r"[\w'-]+|,", description.lower())
    return [" ".join(run) for unseen, run in groupby(words, _UNSEEN.__contains__) if not unseen]


def _reports_speech(words: Sequence[str]) -> bool:
    return any(word.startswith(("say", "said", "talk", "mention", "ask")) for word in words)


def _after_opening(words: list[str]) -> list[str]:
    """Without an opening such as "I think there was a bit where" or "I remember"."""
    rest = _after(_OPENS, words)
    return rest if rest != words else _after(_MAY_OPEN, words)


def _after(ends: frozenset[str], words: list[str]) -> list[str]:
    """From the last of `ends` that comes before any word of substance."""
    opening = next((i for i, word in enumerate(words) if word not in _FILLER), len(words))
    return words[max((i + 1 for i in range(opening) if words[i] in ends), default=0) :]
