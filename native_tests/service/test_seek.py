"""Indexing and searching with the default models, which the first run downloads."""

import argparse
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import sdk
from affect_service.pretrained import load_whole
from affect_service.seek import Recording, Unmanaged, encoders, indexer
from affect_service.seek.index import Index, Line
from affect_service.seek.loading import add_seek_options, load_seeker
from affect_service.seek.measured import MeasuredAnalyst
from affect_service.seek.relevance import Relevance
from affect_service.seek.words import Words
from sdk.moments import EMOTIONS
from support.audio import RATE, of_type, silence, speech, write_audio
from support.escalating import write_film
from support.servers import ScriptedModel

SUBTITLES = "1\n00:00:04,300 --> 00:00:06,900\n<i>My parrot</i>\nhas escaped.\n"


@pytest.fixture(scope="module")
def seeker(seek_models):
    parser = argparse.ArgumentParser()
    add_seek_options(parser)
    return load_seeker(parser.parse_args([]), None)


class Video:
    def __init__(self, seeker, path, subtitles=None):
        self.recording = Recording(partial(path.open, "rb"), subtitles and partial(io.BytesIO, subtitles))
        parts = [seeker.index_part(self.recording, 0.0, Unmanaged())]
        while not parts[-1].last:
            parts.append(seeker.index_part(self.recording, parts[-1].end_s, Unmanaged()))
        self.seeker, self.parts = seeker, [part.data for part in parts]
        self.index = Index.from_parts(self.parts)

    def seek(self, query):
        return self.seeker.search(self.recording, self.parts, query, sdk.SeekOptions(), Unmanaged())


@pytest.fixture(scope="module")
def talk(seeker, tmp_path_factory):
    """Its first part ends in the middle of the second sentence."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexer, "PART_S", 5.5)
        return Video(seeker, write_audio(tmp_path_factory.mktemp("talk") / "talk.wav", speech()))


def write_shapes(path, subtitle=None):
    """Seven seconds each of a chessboard, a red circle and a blue triangle, with no sound."""
    pictures = [Image.new("RGB", (160, 160), colour) for colour in ("black", "white", "yellow")]
    for square in range(64):
        if (square + square // 8) % 2:
            x, y = 20 * (square % 8), 20 * (square // 8)
            ImageDraw.Draw(pictures[0]).rectangle((x, y, x + 19, y + 19), "white")
    ImageDraw.Draw(pictures[1]).ellipse((20, 20, 140, 140), "red")
    ImageDraw.Draw(pictures[2]).polygon((80, 20, 150, 140, 10, 140), "blue")
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=2, width=160, height=160)
        if subtitle:
            with av.open(io.BytesIO(subtitle.encode())) as source:
                track = container.add_stream_from_template(source.streams.subtitles[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    packet.stream = track
                    container.mux(packet)
        for number in range(42):
            container.mux(video.encode(av.VideoFrame.from_image(pictures[number // 14])))
        container.mux(video.encode(None))
    return path


def test_parts_split_no_utterance_and_lose_none(talk):
    ends = [end.end for end in of_type(sdk.StreamSession().run(speech()), sdk.SpeechEnded)]
    assert len(talk.parts) == 2
    assert [voice.end for voice in talk.index.voices] == pytest.approx(ends, abs=0.21)
    for word, line in zip(("morning", "waiting", "news"), talk.index.lines, strict=True):
        assert word in line.text
    assert talk.index.end == pytest.approx(len(speech()) / RATE, abs=0.02)


@pytest.mark.parametrize(
    ("query", "number"),
    [
        ("I think someone complains about a long delay", 1),
        ("maybe where she is grateful for good news", 2),
    ],
)
def test_a_paraphrase_finds_its_line(talk, query, number):
    result, line = talk.seek(query), talk.index.lines[number]
    assert (result.found, result.start, result.end) == (True, line.start, line.end)
    assert line.text in result.rationale and "[1]" in result.rationale
    assert {item.kind for item in result.evidence} == {"words", "voice"}


def test_a_moment_that_is_not_there_is_not_found(talk):
    assert not talk.seek("the bit where they discuss a recipe for mushroom soup").found


def test_a_script_that_the_encoder_lacks_is_refused_unless_the_rest_can_be_read(talk):
    for query in ("有人偷了钱包", "лекция о вулканах", "задержка рейса 42"):  # noqa: RUF001
        with pytest.raises(sdk.UsageError, match="Ask in English"):
            talk.seek(query)
    assert talk.seeker._loaded().sentences.readable("Zoë orders 寿司 at the café") == "Zoë orders at the café"
    assert talk.seek("有人偷了钱包, then someone complains about a long delay").start == talk.index.lines[1].start


@pytest.mark.parametrize("option", ["sentences", "feelings"])
def test_either_sentence_encoder_tells_a_gist_from_an_absent_one(seeker, option):
    """Their cosines are on different scales."""
    said = ["Is it raining?", "Somebody has taken my wallet and all my cash!", "The film starts at eight.", "Bye now."]
    encoder = encoders.SentenceEncoder(seeker._models[option])
    lines = [Line(10 * place, 10 * place + 2, text, True) for place, text in enumerate(said)]
    index = Index(40.0, True, lines, encoder(said), [], [], np.zeros((0, 0)), [])

    def fitting(topic):
        return [line.text for line in lines if Words(index, [topic], encoder).odds(line) > 0]

    assert (fitting("his money was stolen"), fitting("a lecture on volcanoes")) == ([said[1]], [])


def test_sentences_keep_their_order_across_batches(seeker):
    texts, encoder = ["word " * (7 * n % 20 + 1) for n in range(20)], seeker._loaded().sentences
    assert np.allclose(encoder(texts), [encoder([text])[0] for text in texts], atol=1e-5)


@pytest.mark.parametrize(
    ("query", "topics", "emotion"),
    [
        ("I think there was a bit where she snaps", 0, "anger"),
        ("He sounded so proud. It's where he talks about the boat, and then about his daughter", 2, "pride"),
        ("Maybe someone asks for the bill", 1, None),
        ("a boy waits next to a robot", 1, None),
        ("she was not happy about the parking", 1, None),
    ],
)
def test_a_query_is_split_into_topics_and_a_feeling(seeker, query, topics, emotion):
    intent = seeker._loaded()._small.reader(query)
    assert (len(intent.topics), intent.emotions and EMOTIONS[np.argmax(intent.emotions)]) == (topics, emotion)


@pytest.mark.parametrize(
    ("event", "emotion"),
    [
        ("a robber points a knife at the cashier", "fear"),
        ("mourners stand at a grave", "sadness"),
        ("an office", "neutral"),
    ],
)
def test_an_event_implies_an_emotion(seeker, event, emotion):
    assert EMOTIONS[seeker._loaded()._small.situations.support(event).argmax()] == emotion


def test_a_silent_video_is_searched_by_its_pictures_and_its_subtitle_track(seeker, tmp_path):
    shapes = Video(seeker, write_shapes(tmp_path / "shapes.mkv", SUBTITLES))
    assert shapes.index.cuts == pytest.approx([7, 14], abs=0.3)
    assert shapes.index.lines == [(4.3, 6.9, "My parrot has escaped.", True)]
    result = shapes.seek("I think there was a bit with a big red circle")
    assert (result.start, result.end) == pytest.approx((7, 14), abs=0.3)
    assert ({item.kind for item in result.evidence}, result.emotion) == ({"picture"}, "neutral")


@pytest.mark.parametrize(
    ("query", "doubted"),
    [("a shiny green bicycle leans on a wall", "words"), ("he confesses that he forgot her birthday", "picture")],
)
def test_the_sense_that_a_query_does_not_recall_needs_a_better_match(seeker, tmp_path, query, doubted):
    index, engine = Video(seeker, write_shapes(tmp_path / "shapes.mkv", SUBTITLES)).index, seeker._loaded()
    leaning = MeasuredAnalyst(query, None, index, None, engine._small).interpret()

    def fits(index):
        intents = (leaning, replace(leaning, spokenness=0))
        return [Relevance(index, one, engine.sentences, engine.pictures).fit(index.lines[0]) for one in intents]

    fit, even = fits(index)
    assert getattr(fit, doubted) < getattr(even, doubted) - 1
    assert fit._replace(**{doubted: 0}) == even._replace(**{doubted: 0})
    fit, even = fits(replace(index, pictures=[]))
    assert fit == even


def test_a_subtitle_file_replaces_the_transcript_where_it_has_a_line(seeker, tmp_path):
    path = write_audio(tmp_path / "talk.wav", speech()[: 7 * RATE])
    lines = Video(seeker, path, b"\xef\xbb\xbf" + SUBTITLES.replace("\n", "\r\n").encode()).index.lines
    assert [(line.subtitled, "parrot" in line.text) for line in lines] == [(False, False), (True, True)]
    with pytest.raises(sdk.MediaError, match="subtitles"):
        Video(seeker, path, b"\x00\x01 no subtitles")


def test_the_index_ends_with_the_video_though_its_subtitles_go_on(seeker, tmp_path):
    subtitles = b"1\n00:00:00,100 --> 00:00:03,000\nHello.\n\n2\n00:00:05,000 --> 00:00:06,000\nToo late.\n"
    index = Video(seeker, write_film(tmp_path / "short.mkv", silence(0.2)), subtitles).index
    assert (index.end, index.pictures[-1].end, index.lines) == (0.2, 0.2, [(0.1, 0.2, "Hello.", True)])


def test_searches_that_start_together_share_one_model(seeker, monkeypatch):
    loads, encoder = [], encoders.SentenceEncoder(seeker._models["sentences"])
    monkeypatch.setattr(
        encoders, "load_whole", lambda *given, **options: loads.append(1) or load_whole(*given, **options)
    )
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(encoder, [["one line", "and a longer line"]] * 8)
    assert len(loads) == 1 and np.allclose(others, first, atol=1e-5)


def test_cached_models_load_without_the_hub(seeker):
    encoders.SentenceEncoder(source := seeker._models["sentences"])(["cached now"])
    with ScriptedModel() as hub:
        calls = []
        hub.verify_request = lambda *_: calls.append(1)
        script = f"from affect_service.seek.encoders import SentenceEncoder; SentenceEncoder({source!r})(['hello'])"
        subprocess.run([sys.executable, "-c", script], env=os.environ | {"HF_ENDPOINT": hub.url}, check=True)
    assert not calls


def test_silence_has_no_moments(seeker, tmp_path):
    result = Video(seeker, write_audio(tmp_path / "quiet.wav", np.zeros(RATE))).seek("anything at all")
    assert (result.found, result.alternatives, result.duration) == (False, (), 1)


@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile talk.wav\n", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{}\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_leads_nowhere(seeker, tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "talk.wav", speech())
    with ScriptedModel() as server:
        calls = []
        server.verify_request = lambda *_: calls.append(1)
        for target in (tmp_path / "talk.wav", f"{server.url}/talk.ts"):
            (path := tmp_path / "list.m3u8").write_text(playlist.format(target))
            with pytest.raises(sdk.MediaError):
                Video(seeker, path)
    assert not calls


def test_a_video_past_the_limit_is_refused_at_once(seeker, tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "LONGEST_VIDEO_S", 5)
    with pytest.raises(sdk.LimitError):
        Video(seeker, write_audio(tmp_path / "long.wav", speech()))


def test_an_index_of_format_1_opens():
    index = Index.from_parts([Path(__file__).with_name("index_1.npz").read_bytes()])
    assert (index.lines[0].text, index.cuts, index.voices[0].probabilities) == ("Hello.", [1.5], {"joy": 1.0})
    assert (index.pictures[0].at, index.line_vectors.shape, index.picture_vectors.shape) == (1, (1, 2), (1, 3))
