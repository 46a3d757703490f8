"""The work that sessions leave out changes no event. These count calls, and time nothing."""

import asyncio
import itertools
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import sdk
from affect_export.evaluate import AlwaysReinterpret
from affect_runtime import ticks
from affect_runtime.pcm import PcmReader
from sdk.case import Judgement
from sdk.options import DEMO
from sdk.sources import open_source
from support.audio import RATE, int16, of_type, sentences, silence, speech
from support.servers import PATIENCE_S


@given(st.integers(0, 2**32 - 1), st.sampled_from([16000, 44100]), st.sampled_from([1, 2]))
def test_small_chunks_of_bytes_give_each_event_at_the_same_call(model, seed, rate, channels):
    rng, data = np.random.default_rng(seed), int16(speech(rate)[: 3 * rate].repeat(channels)).tobytes()
    holding, plain = (sdk.StreamSession(model, rate, channels, keep_tracking=True) for _ in range(2))
    events = []
    while data:
        size = rng.integers(1500)
        chunk, data = data[:size], data[size:]
        events += (found := holding.push(chunk if rng.random() < 0.9 else bytearray(chunk)))
        assert found == plain.push(bytearray(chunk))
        if rng.random() < 0.02:
            name, *arguments = [("skip", 0.03), ("poll",), ("flush",), ("run", [bytes(7)])][rng.integers(4)]
            assert list(getattr(holding, name)(*arguments)) == list(getattr(plain, name)(*arguments))
    assert holding.close() == plain.close()
    assert events


def test_a_files_frames_are_joined_up_to_its_gaps_and_its_damage(monkeypatch):
    def decode(_source):
        yield from np.ones((7, 320), np.float32)
        yield sdk.Gap(1.0)
        yield np.ones(320, np.float32)
        raise sdk.MediaError("It is damaged.")

    monkeypatch.setattr("affect_runtime.media.decode_audio", decode)
    chunks = iter(open_source(DEMO, PcmReader(16000, 1)))
    sizes = [chunk if isinstance(chunk, sdk.Gap) else len(chunk) for chunk in itertools.islice(chunks, 4)]
    assert sizes == [1600, 640, sdk.Gap(1.0), 320]
    with pytest.raises(sdk.MediaError, match="damaged"):
        next(chunks)


@pytest.mark.parametrize("snr_db", [40, 5])
@pytest.mark.parametrize("rumble", [0, 0.99])
def test_a_still_room_is_not_analysed_and_no_speech_is_lost_to_that(model, monkeypatch, rumble, snr_db):
    sentence, spectra, window_power = sentences()[0], [], ticks.window_power
    audio = np.concatenate([silence(20), sentence, silence(20), sentence, silence(2)])
    room = signal.lfilter([1], [1, -rumble], np.random.default_rng(0).standard_normal(len(audio)))
    audio += room * sentence.std() / room.std() / 10 ** (snr_db / 20)
    monkeypatch.setattr(ticks, "window_power", lambda span: spectra.append(1) or window_power(span))

    def heard():
        spectra.clear()
        events = list(sdk.StreamSession(model).run(audio))
        return [(end.start, end.end) for end in of_type(events, sdk.SpeechEnded) if end.reason == "pause"], len(spectra)

    spans, analysed = heard()
    monkeypatch.setattr("affect_runtime.detector._Stillness.lasts", lambda self, tick: False)
    awake, every = heard()
    assert len(spans) == len(awake) == 2
    assert np.allclose(spans, awake, atol=0.11)
    assert analysed < every / 2


@pytest.mark.parametrize("hz", [1000, 3000, 7000])
def test_a_voice_is_heard_under_a_louder_whine(model, monkeypatch, hz):
    sentence = sentences()[0] / 20
    audio = np.concatenate([silence(5), sentence, silence(2)])
    audio += 10 * sentence.std() * np.sin(2 * np.pi * hz / RATE * np.arange(len(audio)))
    events = list(sdk.StreamSession(model).run(audio))
    monkeypatch.setattr("affect_runtime.detector._Stillness.lasts", lambda self, tick: False)
    assert events and events == list(sdk.StreamSession(model).run(audio))


def test_a_closed_session_holds_nothing(model):
    with sdk.StreamSession(model) as session:
        session.push(bytes(2))
    with pytest.raises(sdk.SessionClosedError):
        session.push(bytes(2))


@pytest.mark.parametrize("together", [False, True])
def test_asyncio_takes_small_chunks_in_order(model, together):
    data = int16(speech()).tobytes()
    chunks = [data[first : first + 640] for first in range(0, len(data), 640)]

    async def hear():
        session = sdk.AsyncStreamSession(model)
        pushes = map(session.push, chunks)
        found = await asyncio.gather(*pushes) if together else [await push for push in pushes]
        return [event for events in (*found, await session.close()) for event in events]

    assert asyncio.run(hear()) == list(sdk.StreamSession(model).run(data))


class SlowRemote:
    def __init__(self):
        self.release = threading.Event()

    def reinterpret(self, case, deadline_s):
        self.release.wait(PATIENCE_S)
        yield Judgement(case.labels[0], dict.fromkeys(case.labels, 1 / len(case.labels)), "slow")


@pytest.mark.parametrize("ending", ["remote", "fallback", "abandon"])
def test_a_waiting_poll_sleeps_until_something_happens(model, monkeypatch, ending):
    remote, polls, poll = SlowRemote(), [], sdk.StreamSession.poll
    monkeypatch.setattr(sdk.StreamSession, "poll", lambda self: polls.append(self) or poll(self))
    escalation = sdk.Escalation(deadline_s=0.3 if ending == "fallback" else 3600)

    async def wait():
        always = replace(model, policy=AlwaysReinterpret())
        async with sdk.AsyncStreamSession(always, remote=remote, escalation=escalation) as session:
            events = await session.push(np.concatenate([sentences()[0], silence(1)]))
            waiting = asyncio.ensure_future(session.poll(3600))
            await asyncio.sleep(0.2)
            events += await session.push(bytes(2))  # other calls go ahead
            if ending == "remote":
                remote.release.set()
            elif ending == "abandon":
                await session.abandon()
            return events + await asyncio.wait_for(waiting, PATIENCE_S)

    try:
        if ending == "abandon":
            with pytest.raises(sdk.SessionClosedError):
                asyncio.run(wait())
        else:
            assert [decision.source for decision in of_type(asyncio.run(wait()), sdk.Decision)] == [ending]
    finally:
        remote.release.set()
    assert len(polls) <= 3


def test_a_session_imports_nothing_that_it_does_not_use():
    program = "import sdk, sys; sdk.StreamSession().push(bytes(32000)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "onnxruntime" in loaded
    assert not {"asyncio", "av", "grpc", "jinja2", "onnx", "rich"} & set(loaded)
