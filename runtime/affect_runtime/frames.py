"""Pictures as the reasoner sees them: two a second, 448 pixels on the longer side (TRACE's Appendix E)."""

import io
import math
from collections.abc import Generator, Iterator, Sequence
from itertools import count

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray
from PIL import Image, ImageOps

from affect_runtime.errors import LimitError, UsageError
from affect_runtime.media import MediaSource, open_track, origin_s

Rgb = NDArray[np.uint8]  # (height, width, 3)

FRAMES_PER_S = 2
LONGER_SIDE = 448
LARGEST_JPEG_SIDE = 4096

_PATCH_SIDE = 28


def shrink(rgb: Rgb) -> Rgb:
    """A caller's picture as a new array, no larger than LONGER_SIDE."""
    if not (isinstance(rgb, np.ndarray) and rgb.dtype == np.uint8 and rgb.shape[2:] == (3,) and rgb.size):
        found = f"{rgb.dtype} of shape {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
        raise UsageError(f"A frame must be a uint8 array of (height, width, 3) in RGB order, not {found}.")
    return _resized(rgb, _fitted(rgb.shape[1], rgb.shape[0]))


def as_video(frames: Sequence[Rgb]) -> list[Rgb]:
    """As a vision encoder needs them: in pairs, and of one size, though a camera may be turned part-way."""
    height, width = (max(side, _PATCH_SIDE) for side in frames[0].shape[:2])
    return [_resized(frame, (width, height)) for frame in (*frames, *[frames[-1]] * (len(frames) % 2))]


def encode_jpeg(rgb: Rgb) -> bytes:
    file = io.BytesIO()
    Image.fromarray(rgb).save(file, "JPEG", quality=85)
    return file.getvalue()


def decode_jpeg(data: bytes) -> Rgb:
    """Upright and shrunk."""
    too_large = LimitError(f"A frame is over {LARGEST_JPEG_SIDE} pixels on a side. Shrink it to {LONGER_SIDE}.")
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            if max(image.size) > LARGEST_JPEG_SIDE:
                raise too_large
            image.draft("RGB", _fitted(*image.size))
            return shrink(np.asarray(ImageOps.exif_transpose(image).convert("RGB")))
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, SyntaxError) as error:
        raise UsageError("A frame is not a complete JPEG file. Encode it again.") from error


def read_frames(
    source: MediaSource, start_s: float = 0.0, end_s: float = math.inf, per_s: float = FRAMES_PER_S
) -> Generator[tuple[float, Rgb], None, None]:
    """What a player shows at `start_s` and `per_s` times a second after, with those times. Nothing, with no video."""
    with open_track(source, video_track, start_s) as (container, stream):
        if not stream:
            return
        stream.codec_context.thread_type = "AUTO"  # the default leaves most films to one core
        zero_s, times = origin_s(container), (start_s + number / per_s for number in count())
        due_s = next(times)
        for frame, from_s, until_s in _showings(container, stream):
            while due_s < min(until_s - zero_s, end_s):
                if due_s > from_s - zero_s - 1 / per_s:
                    yield due_s, _upright(frame, stream)
                due_s = next(times)
            if due_s >= end_s:
                return


def video_track(container: InputContainer) -> av.VideoStream | None:
    moving = (stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic)
    return next((stream for stream in moving if stream.codec_context), None)


def _showings(container: InputContainer, stream: av.VideoStream) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Each frame, and when it appears and goes. Damaged packets are passed over."""
    shown, from_s = None, 0.0
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue
        for frame in frames:
            if frame.time is not None:
                if shown:
                    yield shown, from_s, frame.time
                shown, from_s = frame, frame.time
    if shown:
        yield shown, from_s, from_s + (float((shown.duration or 0) * (shown.time_base or 0)) or 1 / FRAMES_PER_S)


def _upright(frame: av.VideoFrame, stream: av.VideoStream) -> Rgb:
    width, height = _fitted(frame.width * float(stream.sample_aspect_ratio or 1), frame.height)
    rgb = frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="AREA")
    return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)), np.uint8)


def _fitted(width: float, height: float) -> tuple[int, int]:
    scale = min(LONGER_SIDE / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def _resized(rgb: Rgb, size: tuple[int, int]) -> Rgb:
    return np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR, reducing_gap=2))
