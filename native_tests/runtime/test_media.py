import av
import numpy as np
import pytest

import sdk
from affect_runtime.media import read_audio
from support.audio import RATE, speech, write_audio


def similarity(a, b):
    size = min(len(a), len(b))
    return np.corrcoef(a[:size], b[:size])[0, 1]


def write_video(path, audio_start_s=None):
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=5, width=32, height=32)
        audio = None if audio_start_s is None else container.add_stream("pcm_s16le", rate=RATE, layout="mono")
        for _ in range(5):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
        container.mux(video.encode(None))
        if audio:
            frame = av.AudioFrame.from_ndarray(speech()[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = RATE, round(audio_start_s * RATE)
            container.mux([*audio.encode(frame), *audio.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.wav", "pcm_s24le", 44100), ("a.flac", "flac", 22050), ("a.m4a", "aac", 48000), ("a.mp3", "mp3", 44100)],
)
def test_formats_decode_to_the_same_sound_at_the_same_time(tmp_path, name, codec, rate):
    assert similarity(read_audio(write_audio(tmp_path / name, speech(rate), rate, codec)), speech()) > 0.95


@pytest.mark.parametrize(("layout", "channels", "used"), [("stereo", 2, 1), ("5.1", 6, 2), ("7.1", 8, 7)])
def test_speech_on_one_channel_is_heard(tmp_path, layout, channels, used):
    samples = np.outer(speech(), np.arange(channels) == used)
    assert similarity(read_audio(write_audio(tmp_path / "a.wav", samples, layout=layout)), speech()) > 0.99


def test_a_tag_that_is_not_utf8_is_no_obstacle(tmp_path):
    path = write_audio(tmp_path / "a.wav", speech())
    path.write_bytes(tagged := path.read_bytes().replace(b"Lavf", "café".encode("cp1252"), 1))
    assert b"caf\xe9" in tagged
    assert similarity(read_audio(path), speech()) > 0.99


def test_audio_that_starts_after_the_picture_keeps_a_players_times(tmp_path):
    path = write_video(tmp_path / "late.mkv", audio_start_s=2)
    assert similarity(read_audio(path)[2 * RATE :], speech()) > 0.99
    assert next(sdk.StreamSession().run(path)).start == pytest.approx(next(sdk.StreamSession().run(speech())).start + 2)


def test_a_span_equals_that_part_of_the_whole(tmp_path):
    path = write_audio(tmp_path / "a.flac", speech(), codec="flac")
    np.testing.assert_array_equal(read_audio(path, 4.25, 6.0), read_audio(path)[int(4.25 * RATE) : 6 * RATE])


def test_a_name_is_never_taken_for_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "take:1.wav", speech())
    assert len(read_audio("take:1.wav")) == len(speech())


def test_unreadable_files_name_the_cause(tmp_path):
    (tmp_path / "text.wav").write_text("not audio")
    causes = {
        tmp_path / "absent.wav": "No such file",
        tmp_path / "text.wav": "Cannot decode",
        tmp_path: "directory",
        write_video(tmp_path / "mute.mp4"): "no audio track",
    }
    for path, cause in causes.items():
        with pytest.raises(sdk.MediaError, match=cause):
            read_audio(path)
    with pytest.raises(sdk.AudioError, match="NaN"):
        read_audio(write_audio(tmp_path / "nan.wav", np.full(RATE, np.nan), codec="pcm_f32le"))
