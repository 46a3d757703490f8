"""Decodes the audio of any file or stream that FFmpeg reads, a little at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import av
import numpy as np
from av.container import InputContainer
from av.stream import Stream
from numpy.typing import NDArray

from affect_runtime.errors import AudioError, MediaError
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.pcm import Gap, downmix

MediaSource = str | os.PathLike[str] | BinaryIO

_Track = TypeVar("_Track", bound=Stream)

ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Without this, a PyAV before 19 refuses a file whose tags are not UTF-8. Python 3.10 has no later one."""

_JITTER_S = 0.1  # containers round timestamps; a larger jump is a real gap


class MonoResampler:
    """Converts a run of frames in one format to 16 kHz mono float."""

    def __init__(self) -> None:
        # Packed, because PyAV mishandles planar frames of eight or more channels.
        self._resampler = av.AudioResampler(format="flt", rate=SAMPLE_RATE)

    def convert(self, frame: av.AudioFrame | None) -> Floats:
        if frame and (frame.sample_rate, frame.format.name, frame.layout.nb_channels) == (SAMPLE_RATE, "s16", 1):
            # As escalations are. FFmpeg would give the same numbers, after starting threads for a filter graph.
            return np.asarray(_packed(frame, np.int16)[:, 0] * np.float32(1 / 32768))
        parts = [downmix(_packed(out, np.float32)) for out in self._resampler.resample(frame)]
        return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.float32), *parts])

    def convert_samples(self, mono: Floats, sample_rate: int) -> Floats:
        frame = av.AudioFrame.from_ndarray(mono[None], format="flt", layout="mono")
        frame.sample_rate = sample_rate
        return self.convert(frame)

    def drain(self) -> Floats:
        return self.convert(None)


def _packed(frame: av.AudioFrame, dtype: type) -> NDArray[Any]:
    """A view, (samples, channels). `to_ndarray` takes several times as long."""
    plane: Any = frame.planes[0]
    return np.ndarray((frame.samples, frame.layout.nb_channels), dtype, plane)


@contextmanager
def open_media(source: MediaSource) -> Iterator[InputContainer]:
    """Open a local file or a binary stream. A name is always a path, never a URL.

    A stream may be a stranger's, so nothing that it names is opened.
    """
    target: str | BinaryIO
    if isinstance(source, str | os.PathLike):
        target, options, unopened = str(Path(source).absolute()), {}, "Check the path."
    else:
        target, options, unopened = source, {"protocol_whitelist": "none"}, "Give the media itself, not a playlist."
    try:
        with av.open(target, "r", container_options=options, **ANY_TAGS) as container:
            yield container
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise MediaError(f"Cannot open {_name(source)}: {error.strerror}. {unopened}") from error
    except av.FFmpegError as error:
        raise MediaError(
            f"Cannot decode {_name(source)}: {error.strerror}. Check that it is a complete audio or video file."
        ) from error


def origin_s(container: InputContainer) -> float:
    """The timestamp that a player shows as 0."""
    return (container.start_time or 0) / av.time_base


def packet_s(packet: "av.Packet[Any]") -> float | None:
    """Its timestamp, if it has one."""
    return None if packet.pts is None or not packet.time_base else float(packet.pts * packet.time_base)


@contextmanager
def open_track(
    source: MediaSource, choose: Callable[[InputContainer], _Track | None], time_s: float
) -> Iterator[tuple[InputContainer, _Track | None]]:
    """`open_media` and one of its tracks, which decodes from a player's `time_s` or earlier."""
    with open_media(source) as container:
        if not (track := choose(container)) or time_s <= 1 or _seek_before(container, track, time_s):
            yield container, track
            return
    # Not every format can seek back to its very start.
    if not isinstance(source, str | os.PathLike):
        source.seek(0)
    with open_media(source) as container:
        yield container, choose(container)


def _seek_before(container: InputContainer, track: Stream, time_s: float) -> bool:
    """An MPEG stream has no table of key frames, so a seek lands between two, and must be tried further back."""
    wanted_s, lead_s = origin_s(container) + time_s, 1
    with suppress(av.error.PermissionError):  # how FFmpeg says that a seek failed
        while lead_s < time_s:
            container.seek(target := int((wanted_s - lead_s) * av.time_base))
            keys_s = (packet_s(packet) for packet in container.demux(track) if packet.is_keyframe)
            if next((key_s for key_s in keys_s if key_s is not None), np.inf) <= wanted_s:
                container.seek(target)
                return True
            lead_s *= 4
    return False


def decode_audio(source: MediaSource, start_s: float = 0.0) -> Iterator[Floats | Gap]:
    """16 kHz mono chunks, and gaps that keep them at the times a player shows.

    With `start_s`, decoding may begin shortly before that time, after a gap for what it passed over.
    """
    with open_track(source, audio_track, start_s) as (container, stream):
        if not stream:
            raise MediaError(f"{_name(source)} has no audio track that can be decoded. Use a recording with sound.")
        for item in _resampled(_frames(container, stream), origin_s(container)):
            if not isinstance(item, Gap) and not np.isfinite(item).all():
                raise AudioError(f"{_name(source)} holds NaN or infinite samples. Export it again.")
            yield item


def read_audio(source: MediaSource, start_s: float = 0.0, end_s: float | None = None) -> Floats:
    """A clip, or a span of a longer file, in memory as 16 kHz mono."""
    first = round(start_s * SAMPLE_RATE)
    last = np.inf if end_s is None else round(end_s * SAMPLE_RATE)
    parts, position = [np.zeros(0, np.float32)], 0
    for item in decode_audio(source, start_s):
        size = round(item.duration_s * SAMPLE_RATE) if isinstance(item, Gap) else len(item)
        low, high = max(first - position, 0), int(min(last - position, size))
        if low < high:
            parts.append(np.zeros(high - low, np.float32) if isinstance(item, Gap) else item[low:high])
        position += size
        if position >= last:
            break
    return np.concatenate(parts)


def audio_track(container: InputContainer) -> av.AudioStream | None:
    # FFmpeg's choice passes over a track that begins too late for it to have learnt the format.
    tracks = (container.streams.best("audio"), *container.streams.audio)
    return next((track for track in tracks if isinstance(track, av.AudioStream) and track.codec_context), None)


def _frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """Like a player, pass over damaged packets, as long as some audio decodes."""
    damage, decoded = None, False
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            damage = error
            continue
        decoded = decoded or bool(frames)
        yield from frames
    if damage and not decoded:
        raise damage


def _resampled(frames: Iterator[av.AudioFrame], zero_s: float) -> Iterator[Floats | Gap]:
    resampler, form, clock_s = MonoResampler(), None, 0.0
    for frame in frames:
        gap_s = 0.0 if frame.time is None else frame.time - zero_s - clock_s
        jumped = gap_s > (_JITTER_S if form else 0.005)
        previous, form = form, (frame.sample_rate, frame.format.name, frame.layout.name)
        if previous and (jumped or previous != form):
            yield resampler.drain()
            resampler = MonoResampler()
        if jumped:
            yield Gap(gap_s)
            clock_s += gap_s
        clock_s += frame.samples / frame.sample_rate
        frame.pts = None
        yield resampler.convert(frame)
    yield resampler.drain()


def _name(source: MediaSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else str(getattr(source, "name", "the stream"))
