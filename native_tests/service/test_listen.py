"""`Listen`, from Python, from bare messages, from grpcurl and from Node.js."""

import asyncio
import base64
import json
import shutil
import subprocess
import threading
from pathlib import Path

import av
import numpy as np
import pytest

import sdk
from affect_runtime.audio_codecs import decode_mu_law
from affect_runtime.frames import encode_jpeg
from affect_runtime.media import read_audio
from affect_service.limits import Limits
from affect_service.listen import _Stream
from sdk.cli import main
from sdk.options import DEMO
from sdk.stubs import affect_pb2 as pb
from support.audio import RATE, int16, of_type, sentences, silence, speech, write_audio
from support.calls import PCM, audio, listen
from support.escalating import grey, write_film
from support.servers import PATIENCE_S, Server

NODE_EXAMPLE = Path(__file__).parents[2] / "examples" / "node"


@pytest.fixture(scope="module")
def stock(_llm):
    """With the built-in model as it ships."""
    with Server("--url", _llm.url, "--device", "cpu") as server:
        yield server


def packets(codec, rate, layout, samples):
    encoder = av.CodecContext.create(codec, "w")
    encoder.sample_rate, encoder.layout, encoder.format = rate, layout, "s16"
    frame = av.AudioFrame.from_ndarray(int16(samples).reshape(1, -1), format="s16", layout=layout)
    frame.sample_rate = rate
    return [bytes(packet) for packet in (*encoder.encode(frame), *encoder.encode(None))]


def test_the_python_client_gets_a_local_sessions_events(model, stock):
    stereo = int16(np.outer(speech(44100), [1, 0.5]))
    chunks = [stereo[:90_000], sdk.Gap(2.0, lost=True), stereo[90_000:]]
    options = {"costs": sdk.Costs(wait_per_s=0.5), "keep_tracking": True, "pause_s": 0.4, "adapt": False}
    with sdk.Client(stock.address) as client:
        assert list(client.listen(DEMO)) == list(sdk.StreamSession(model).run(DEMO))
        events = list(client.listen(chunks, 44100, 2, **options))
    assert events == list(sdk.StreamSession(model, 44100, 2, **options).run(chunks))
    assert tuple(of_type(events, sdk.Decision)[0].probabilities) == model.labels
    assert of_type(events, sdk.Overrun)


def test_the_servers_session_escalates_as_a_local_one_does(unsure, server, client, llm, tmp_path, capsys):
    film = write_film(tmp_path / "film.mkv")
    local = [event.to_dict() | {"file": str(film)} for event in sdk.StreamSession(unsure, remote=client).run(film)]
    llm.reset()
    assert main(["listen", str(film), "--json", "--thin", "--remote", server.address]) == 0
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == local
    assert llm.asked[1].media == ["input_audio", "input_audio", "video_url"]


def test_a_bad_source_is_the_callers_error(client, tmp_path):
    with pytest.raises(sdk.MediaError, match="No such file"):
        list(client.listen(tmp_path / "absent.wav"))
    events = client.listen(iter([sentences()[0], "text"]))
    with pytest.raises(sdk.AudioError, match="int16 bytes"):
        list(events)


@pytest.mark.parametrize("failure", [sdk.MediaError, KeyboardInterrupt, SystemExit])
def test_a_source_that_fails_still_gets_its_decision(stock, failure):
    def unplugged():
        yield speech()[: 2 * RATE]
        raise failure

    events = []
    with sdk.Client(stock.address) as client, pytest.raises(failure):
        for event in client.listen(unplugged(), costs=sdk.Costs(wait_per_s=0)):
            events.append(event)
    assert [event.type for event in events[-2:]] == ["decision", "speech_ended"]


def test_pcm_may_be_cut_anywhere(model, stock):
    data = int16(speech()).tobytes()
    pieces = [pb.ListenRequest(audio=data[first : first + 3333]) for first in range(0, len(data), 3333)]
    assert listen(stock, PCM, *pieces) == list(sdk.StreamSession(model).run(data))


def test_mu_law(model, stock, tmp_path):
    data = b"".join(packets("pcm_mulaw", 8000, "mono", speech(8000)))
    config = pb.ListenConfig(encoding=pb.ENCODING_MULAW, sample_rate=8000)
    events = listen(stock, config, pb.ListenRequest(audio=data))
    assert events == list(sdk.StreamSession(model, 8000).run(decode_mu_law(data)))
    assert len(of_type(events, sdk.Decision)) == 3
    levels = decode_mu_law(bytes(range(256)))
    np.testing.assert_array_equal(read_audio(write_audio(tmp_path / "all.wav", levels, codec="pcm_mulaw")), levels)


@pytest.mark.parametrize(("rate", "layout", "mix"), [(16000, "mono", [1]), (48000, "stereo", [0, 1])])
def test_opus(model, stock, rate, layout, mix):
    pieces = [pb.ListenRequest(audio=data) for data in packets("libopus", rate, layout, np.outer(speech(rate), mix))]
    found = of_type(listen(stock, pb.ListenConfig(encoding=pb.ENCODING_OPUS), *pieces), sdk.Decision)
    expected = of_type(sdk.StreamSession(model).run(speech()), sdk.Decision)
    assert [event.start for event in found] == pytest.approx([event.start for event in expected], abs=0.21)


def test_controls_frames_and_text(server, llm):
    config = pb.ListenConfig(encoding=pb.ENCODING_PCM_S16LE, sample_rate=RATE, manual=True, escalation={})
    context = [{"speaker": "Ana"}, {"text": "a refund"}, {"frame": encode_jpeg(grey(50))}]
    first = [{"skip": {"duration_s": 5}}, {"begin": {}}, *context, audio(sentences()[0]), {"flush": {}}]
    second = [audio(silence(1)), {"reset": {}}, {"begin": {}}, audio(sentences()[1])]
    events = listen(server, config, *first, *second)
    assert [event.start for event in of_type(events, sdk.Decision)] == pytest.approx(
        [5, 6 + len(sentences()[0]) / RATE]
    )
    assert [(asked.media, '"Ana"' in asked.text, "a refund" in asked.text) for asked in llm.asked] == [
        (["input_audio", "video_url"], True, True),
        (["input_audio"], False, False),
    ]


def test_answers_arrive_while_no_audio_does(client):
    answered = threading.Event()

    def source():
        yield np.concatenate([sentences()[0], silence(1)])
        assert answered.wait(60)

    for event in client.listen(source(), escalation=sdk.Escalation()):
        if isinstance(event, sdk.Rationale):
            answered.set()
    assert answered.is_set()


def test_an_answer_that_comes_together_with_text_is_not_held_back(unsure):
    class Late:
        asked = threading.Event()

        def reinterpret(self, case, deadline_s):
            self.asked.wait(PATIENCE_S)
            raise sdk.RemoteError("unavailable", "There is no reasoner.")

    async def hear():
        config = pb.ListenConfig(encoding=pb.ENCODING_PCM_S16LE, sample_rate=RATE, escalation={})
        stream = _Stream(None, config, unsure, Late(), Limits())
        async with stream._session as session:
            await stream._apply(audio(np.concatenate([sentences()[0], silence(1)])))
            Late.asked.set()
            while session.pending:  # as a poll does that the text's arrival cancels
                await session._call(session._poll)
            return await stream._apply(pb.ListenRequest(text="words"))

    assert [event.source for event in asyncio.run(hear())] == ["fallback"]


def expected_decisions(model):
    events = sdk.StreamSession(model).run(int16(speech()))
    return [{name: value for name, value in vars(e).items() if name != "reason"} for e in of_type(events, sdk.Decision)]


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")
def test_grpcurl_through_reflection(model, stock):
    messages = [
        {"config": {"encoding": "ENCODING_PCM_S16LE", "sample_rate": RATE}},
        {"audio": base64.b64encode(int16(speech()).tobytes()).decode()},
    ]
    command = ["grpcurl", "-plaintext", "-emit-defaults", "-d", "@", stock.address, "affect.v1.Affect/Listen"]
    printed = subprocess.run(command, input="\n".join(map(json.dumps, messages)), text=True, capture_output=True)
    assert printed.returncode == 0, printed.stderr
    responses = json.loads("[" + printed.stdout.replace("\n}\n{", "},{") + "]")
    assert [response["decision"] for response in responses if "decision" in response] == expected_decisions(model)


@pytest.mark.skipif(not (NODE_EXAMPLE / "node_modules").exists(), reason="run `npm ci` in examples/node")
def test_the_node_example(model, stock):
    command = ["node", NODE_EXAMPLE / "listen.mjs", stock.address, str(RATE)]
    printed = subprocess.run(command, input=int16(speech()).tobytes(), capture_output=True)
    assert printed.returncode == 0, printed.stderr
    lines = [json.loads(line) for line in printed.stdout.splitlines()]
    assert [line for line in lines if line.pop("type") == "decision"] == expected_decisions(model)
