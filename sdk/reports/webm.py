"""Sound and pictures as WebM, which browsers play and whose codecs need no licence."""

import io
from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import OutputContainer
from numpy.typing import NDArray

from affect_runtime.frontend import SAMPLE_RATE, Floats

Pictures = Iterable[tuple[int, NDArray[np.uint8]]]
"""Each in RGB, after its frame number."""

VIDEO_FRAMES_PER_S = 25

_PICTURE_BITS_PER_S = 500_000
_SOUND_BITS_PER_S = 32_000


class Clip(NamedTuple):
    webm: bytes
    has_picture: bool
    has_sound: bool


def encode_webm(
    sound: Floats | None, pictures: Pictures = (), sound_bits_per_s: int = _SOUND_BITS_PER_S
) -> Clip | None:
    """`sound` is 16 kHz mono."""
    file = io.BytesIO()
    with av.open(file, "w", format="webm") as output:
        video = _encode_pictures(output, pictures)
        audio = _encode_sound(output, sound, sound_bits_per_s) if sound is not None and len(sound) else []
        output.mux(sorted(video + audio, key=lambda packet: packet.pts * packet.time_base))
    return Clip(file.getvalue(), bool(video), bool(audio)) if video or audio else None


def _encode_pictures(output: OutputContainer, pictures: Pictures) -> list[Any]:
    packets: list[Any] = []
    stream: Any = None
    for number, rgb in pictures:
        if stream is None:
            stream = output.add_stream("libvpx", VIDEO_FRAMES_PER_S, options={"deadline": "realtime", "cpu-used": "-6"})
            codec = stream.codec_context
            codec.height, codec.width = rgb.shape[:2]
            codec.bit_rate = _PICTURE_BITS_PER_S
            codec.thread_count = 1  # its threads spin while they wait, which is far slower on a busy machine
        frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
        frame.pts, frame.time_base = number, Fraction(1, VIDEO_FRAMES_PER_S)
        packets += stream.encode(frame)
    return packets + stream.encode(None) if stream else packets


def _encode_sound(output: OutputContainer, sound: Floats, bits_per_s: int) -> list[Any]:
    stream: Any = output.add_stream("libopus", SAMPLE_RATE, options={"compression_level": "3"}, layout="mono")
    stream.codec_context.bit_rate = bits_per_s
    frame = av.AudioFrame.from_ndarray(sound[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    return [*stream.encode(frame), *stream.encode(None)]
