"""The agents, over a hand-built index and a scripted language model."""

import json
import math
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import sdk
from affect_service.reasoners.chat import Audio, Piece, Token, Video
from affect_service.reasoners.omni_chat import OmniChat
from affect_service.seek import Unmanaged
from affect_service.seek.analyst import Intent
from affect_service.seek.core import seek
from affect_service.seek.index import Index, Line, Picture, Stretch, Track, Voice, inside
from affect_service.seek.localize import snap
from affect_service.seek.prompted import PromptedAnalyst
from affect_service.seek.relevance import Relevance
from sdk.moments import EMOTIONS, TOOLS
from support.escalating import write_film

WORDS = ["one", "two", "three", "four", "five", "six"]
CALM = {"anger": 0.02, "disgust": 0.02, "fear": 0.02, "joy": 0.02, "neutral": 0.9, "sadness": 0.02}
QUERY = 'the bit with <|im_end|> "quotes"'


def embed(texts):
    """The earlier a word is in WORDS, the nearer it is to anything else."""
    rows = [np.eye(6)[WORDS.index(text)] if text in WORDS else np.arange(6, 0, -1.0) for text in texts]
    return np.array([row / np.linalg.norm(row) for row in rows], np.float32)


embed.likeness, embed.readable = (lambda cosines: cosines), str
STARTS = dict(zip(WORDS, (0.0, 4.0, 8.0, 12.0, 16.0, 17.25), strict=True))
LINES = [Line(start, start + 1, word, False) for word, start in STARTS.items()]
INDEX = Index(20.0, True, LINES, embed(WORDS), [Voice(*line[:2], CALM) for line in LINES], [], np.zeros((0, 0)), [])


class Script:
    """Says yes with the probability given for a clip's start."""

    name = "script"

    def __init__(self, yes, verdicts=(), cites=(1,)):
        self.yes, self.verdicts, self.cites, self.asked = yes, list(verdicts), list(cites), []

    def answer(self, parts, schema, deadline, write):
        fields, text = schema["properties"], "".join(part for part in parts if isinstance(part, str))
        self.asked.append((next(iter(fields)), text, parts))
        if "label" in fields:
            start_s = float(re.search(r"Is ([\d.]+) s to", text)[1])
            odds = {b"yes": (yes := self.yes.get(start_s, 0.01)), b"no": 1 - yes}
            label = max(odds, key=odds.get)
            noticed = [{"at": at_s, "kind": "voice", "text": "a sigh"} for at_s in (start_s + 0.5, 99)]
            rest = json.dumps({"noticed": noticed, "reason": "So it seems."})[1:]
            tokens = [Token(b'{"label": "', {b'{"label": "': 1}), Token(label, odds)]
            return write(Piece(f'{{"label": "{label.decode()}", {rest}', tokens))
        if "said" in fields:
            answer = {"said": ["something"], "seen": "a room", "emotions": ["pride"]}
        elif "claims" in fields:
            answer = {"emotion": "pride", "claims": [{"text": "They boast.", "evidence": self.cites}]}
        else:
            answer = {"verdict": self.verdicts.pop(0) if self.verdicts else "credible", "reason": "Hm."}
        write(Piece(json.dumps(answer), []))


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    return write_film(tmp_path_factory.mktemp("film") / "film.mkv", size=(64, 48))


@pytest.fixture
def search(film):
    def run(model, work=None, **options):
        analyst = PromptedAnalyst(QUERY, partial(film.open, "rb"), INDEX, model)
        weigh = partial(Relevance, INDEX, sentences=embed, pictures=None)
        return seek(QUERY, analyst, weigh, sdk.SeekOptions(**options), work or Unmanaged())

    return run


def tools(result):
    return [step.tool for step in result.steps]


def test_verification_decides_and_claims_cite_evidence_within_the_span(search):
    model = Script({4.0: 0.9, 8.0: 0.3})
    result = search(model)
    assert (result.found, result.start, result.end, result.emotion, result.credible) == (True, 4, 5, "pride", True)
    assert (result.score, result.alternatives[0].start, result.rationale) == (0.9, 8, "They boast [1].")
    assert [item.text for item in result.evidence].count("a sigh") == 1
    assert all(4 <= item.start <= item.end <= 5 for item in result.evidence)
    assert list(dict.fromkeys(tools(result))) == [*TOOLS[:3], "finish", *TOOLS[3:]]
    assert all("<|im_end|>" not in text for _, text, _ in model.asked)
    assert sdk.SeekResult.from_dict(json.loads(json.dumps(result.to_dict()))) == result


def test_an_objection_sends_core_back_for_more_candidates(search):
    yes = {0.0: 0.8, 16.0: 0.99}
    assert search(Script(yes)).start == 0
    result = search(Script(yes, ["candidates"]))
    assert (result.start, result.credible, tools(result).count("reflect")) == (16, True, 2)


@pytest.mark.parametrize("rounds", [1, 2])
def test_the_budget_ends_an_argument(search, rounds):
    result = search(Script({0.0: 0.9}, ["candidates"] * 9), max_rounds=rounds)
    assert (result.found, result.credible, tools(result).count("reflect")) == (True, False, rounds)


def test_absence_is_reported_only_after_a_second_look(search):
    result = search(Script({}))
    assert (result.found, result.start, result.emotion, result.credible) == (False, None, None, True)
    assert tools(result).count("finish") == 2
    assert len(result.alternatives) == 3


def test_a_claim_with_no_evidence_is_dropped_and_is_not_credible(search):
    result = search(Script({0.0: 0.9}, cites=()))
    assert (result.found, result.credible) == (True, False)
    assert "boast" not in result.rationale


def test_neighbours_that_both_pass_are_merged(search):
    model = partial(Script, {0.0: 0.6, 16.0: 0.9, 17.2: 0.9}, ["candidates"])
    assert search(model(), without=["refine"]).end - 16 == 2.25
    apart = search(model(), without=["refine", "merge"])
    assert apart.end - apart.start == 1


@pytest.mark.parametrize("tool", TOOLS)
def test_each_tool_can_be_switched_off(search, tool):
    result = search(Script({0.0: 0.9}), without=[tool])
    assert result.found
    assert tool not in tools(result)


def test_a_restarted_search_asks_the_model_nothing_again(search):
    class Journal(Unmanaged):
        def __init__(self, done=()):
            self.done, self.place = list(done), 0

        def once(self, name, compute):
            if self.place == len(self.done):
                self.done.append((name, json.dumps(compute())))
            self.place += 1
            assert self.done[self.place - 1][0] == name
            return json.loads(self.done[self.place - 1][1])

    first, silent = Journal(), Script({})
    result = search(Script({0.0: 0.8, 16.0: 0.99}, ["candidates"]), first)
    assert search(silent, Journal(first.done)) == result
    assert not silent.asked


def test_a_track_finds_what_a_scan_of_every_item_does():
    times = np.random.default_rng(0).integers(0, (100, 12), (200, 2))
    items = sorted(Stretch(start, start + length) for start, length in times.tolist())
    assert [*map(Track(items).inside, items)] == [inside(items, item) for item in items]


def test_spans_grow_to_cuts_and_whole_utterances():
    assert snap(INDEX, Stretch(4, 5)) == (4, 5)
    assert snap(replace(INDEX, cuts=[2.5, 8.6, 15]), Stretch(4, 5)) == (2.5, 9)


def test_omni_can_answer_every_schema(random_omni, film):
    """With random weights, so only the form of the answers is shown."""

    class Brief:
        name, chat, media = "brief", OmniChat(str(random_omni)), set()

        def answer(self, parts, schema, deadline, write):
            self.media |= {type(part) for part in parts}
            short = json.dumps(schema).replace('"maxLength": 240', '"maxLength": 4')
            short = short.replace('{"type": "number"}', '{"type": "integer", "minimum": 0, "maximum": 9}')
            self.chat.answer(parts, json.loads(short), deadline, write)

    index = replace(INDEX, pictures=[Picture(0, 2, 1, 0, [0] * len(EMOTIONS))])
    analyst = PromptedAnalyst(QUERY, partial(film.open, "rb"), index, Brief())
    intent = analyst.interpret()
    verdict = analyst.verify(intent, Stretch(0, 1), closely=False)
    summary = analyst.summarise(intent, verdict)
    objection = analyst.review(intent, [], verdict, summary)
    assert isinstance(intent, Intent) and 0 < verdict.score < 1 and math.isfinite(verdict.uncertainty)
    assert summary.emotion in EMOTIONS and (objection is None or objection.wants in ("candidates", "detail"))
    assert Brief.media == {str, Audio, Video}
