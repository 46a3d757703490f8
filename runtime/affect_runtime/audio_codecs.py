"""Audio as it travels: whole clips in memory, and the encodings of a live stream."""

import io
from typing import Literal

import av
import numpy as np

from affect_runtime.errors import AudioError, LimitError
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.media import ANY_TAGS, MonoResampler

OPUS_RATE = 48_000

_CLIP_CODECS = {"flac": "flac", "wav": "pcm_s16le"}
# Each frame costs both ends some Python. These are the longest that every FLAC decoder must take.
# The lowest level takes half the time of the default, for a twentieth more bytes.
_CLIP_OPTIONS = {"flac": {"frame_size": "4608", "compression_level": "0"}, "wav": {}}


def _mu_law_table() -> Floats:
    codes = 255 - np.arange(256)
    magnitudes = ((8 * (codes & 15) + 132) << (codes >> 4 & 7)) - 132
    return np.asarray(np.where(codes & 128, -magnitudes, magnitudes) / 32768, np.float32)


_MU_LAW = _mu_law_table()


def decode_mu_law(data: bytes) -> Floats:
    """G.711."""
    return np.asarray(_MU_LAW[np.frombuffer(data, np.uint8)])


class OpusDecoder:
    """Bare packets of one stream, mono or stereo, to mono at OPUS_RATE."""

    def __init__(self) -> None:
        self._codec = av.CodecContext.create("libopus", "r")
        assert isinstance(self._codec, av.AudioCodecContext)
        self._codec.sample_rate, self._codec.layout = OPUS_RATE, "mono"

    def __call__(self, packet: bytes) -> Floats:
        if packet.startswith((b"OggS", b"OpusHead", b"\x1aE\xdf\xa3")):  # these would decode, as noise
            raise AudioError("This is an Ogg or WebM file. Send the bare Opus packets in it, one a message.")
        try:
            frames = self._codec.decode(av.Packet(packet)) if packet else []  # an empty one would end the stream
        except av.FFmpegError as error:
            raise AudioError("This is not an Opus packet. Send one whole packet a message.") from error
        parts = [frame.to_ndarray()[0] / (32768 if frame.format.name == "s16" else 1) for frame in frames]
        return np.concatenate([np.zeros(0), *parts], dtype=np.float32)


def encode_clip(samples: Floats, container: Literal["flac", "wav"]) -> bytes:
    """16 kHz mono as a 16-bit file."""
    integers = np.clip(np.round(samples * 32768), -32768, 32767).astype(np.int16)
    frame = av.AudioFrame.from_ndarray(integers[None], format="s16", layout="mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(_CLIP_CODECS[container], SAMPLE_RATE, _CLIP_OPTIONS[container], layout="mono")
        assert isinstance(stream, av.AudioStream)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def decode_clip(data: bytes, container: Literal["flac", "ogg"], longest_s: float) -> Floats:
    """A stranger's file to 16 kHz mono. The format is not probed, so it cannot be a playlist that names others."""
    parts, resampler, length_s = [], MonoResampler(), 0.0
    options = {"codec_whitelist": "flac,opus,libopus"}
    try:
        with av.open(io.BytesIO(data), "r", format=container, options=options, **ANY_TAGS) as source:
            stream = next(iter(source.streams.audio), None)
            decoder = stream.codec_context if stream else None
            if stream is None or decoder is None or decoder.codec.canonical_name not in ("flac", "opus"):
                raise AudioError("The clip holds neither FLAC nor Opus audio. Encode it as one of those.")
            for frame in source.decode(stream):
                if frame.layout.nb_channels > 2 or not 8_000 <= frame.sample_rate <= 192_000:
                    raise AudioError("A clip must be mono or stereo, at 8 to 192 kHz. Convert it.")
                length_s += frame.samples / frame.sample_rate
                if length_s > longest_s + 0.02:  # encoders pad their last frame
                    raise LimitError(f"A clip is longer than {longest_s:g} s. Shorten it, or raise --max-audio-s.")
                frame.pts = None
                parts.append(resampler.convert(frame))
    except (AudioError, LimitError):
        raise
    except (av.FFmpegError, ValueError) as error:  # ValueError: the format changed part-way
        raise AudioError(f"The clip is not a complete {container} file. Encode it again.") from error
    if not parts:
        raise AudioError("The clip holds no audio. Send the whole utterance.")
    return np.concatenate([*parts, resampler.drain()])
