"""The microphone path through real PortAudio, on a PulseAudio server that the tests start."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import sdk
from sdk import microphone
from sdk.microphone import CaptureQueue
from support.audio import RATE, int16, of_type, sentences, silence, speech, write_audio

AFFECT = str(Path(sys.executable).with_name("affect"))


@pytest.fixture
def sound_server(tmp_path):
    """The environment of a private server whose microphone hears what is played to it."""
    pytest.importorskip("pyaudio")
    if not shutil.which("pulseaudio"):
        pytest.skip("needs pulseaudio and ALSA's pulse plugin")
    socket, alsa = tmp_path / "s", tmp_path / "alsa.conf"
    alsa.write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "XDG_RUNTIME_DIR": str(tmp_path),
        "PULSE_SERVER": f"unix:{socket}",
        "ALSA_CONFIG_PATH": str(alsa),
    }
    modules = [
        "-L",
        "module-null-sink norewinds=1",
        "-L",
        f"module-native-protocol-unix socket={socket} auth-anonymous=1",
    ]
    with subprocess.Popen(["pulseaudio", "-n", "--exit-idle-time=-1", *modules], env=environment) as server:
        while not socket.exists():
            assert server.poll() is None
            time.sleep(0.05)
        yield environment, server
        server.kill()


def listen(environment):
    command = [AFFECT, "listen", "--mic", "--json"]
    process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    assert any("Listening" in line for line in process.stderr)
    while not subprocess.check_output(["pactl", "list", "short", "source-outputs"], env=environment):
        assert process.poll() is None
    return process


def test_speech_into_a_microphone_is_decided_and_ctrl_c_ends_cleanly(sound_server, tmp_path):
    environment, _ = sound_server
    clip = write_audio(tmp_path / "a.wav", np.concatenate([silence(2), sentences()[0], silence(1)]))
    with listen(environment) as process:
        subprocess.run(["paplay", clip], env=environment, check=True)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate(timeout=30)
    assert process.returncode == 0
    assert [json.loads(line)["type"] for line in out.splitlines()].count("decision") == 1


def test_a_microphone_that_disappears_is_an_error(sound_server):
    environment, server = sound_server
    with listen(environment) as process:
        time.sleep(1)
        server.kill()
        _, err = process.communicate(timeout=30)
    assert process.returncode == 1
    assert "affect: " in err
    assert "Traceback" not in err


def test_a_full_queue_drops_the_oldest_audio_and_keeps_time():
    queue = CaptureQueue(bytes_per_s=100)
    for second in range(60):
        queue.put(bytes([second]) * 100)
        assert queue.backlog_s <= 5
    queue.close()
    gap, *kept = queue
    assert gap == sdk.Gap(60 - len(kept), lost=True)
    assert kept[-1][0] == 59


def test_a_stalled_device_is_an_error(monkeypatch):
    monkeypatch.setattr(microphone, "_STALL_S", 0.01)
    with pytest.raises(sdk.MediaError, match="no audio"):
        list(CaptureQueue(100))


def test_a_source_that_outruns_the_model_loses_steps_and_then_audio(model):
    class Behind(sdk.Microphone):
        sample_rate, channels, backlog_s = RATE, 1, 3.0

        def __init__(self):
            pass

        def __iter__(self):
            return iter([sdk.Gap(7, lost=True), int16(speech()).tobytes()])

    events = list(sdk.StreamSession(model).run(Behind()))
    assert events[0] == sdk.Overrun(0, 0, 7)
    assert len(of_type(events, sdk.Belief)) == len(of_type(events, sdk.Decision)) == 3
    assert events[1].start > 7
