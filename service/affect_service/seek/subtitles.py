"""Reads text subtitles, from a file of their own or from a video's track."""

import html
import re
from contextlib import suppress
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream

from affect_runtime.errors import MediaError
from affect_runtime.media import open_media, open_track, origin_s, packet_s
from affect_service.seek.index import Line

_LONGEST_CHARS = 500
_USUAL_S = 2.0
_CUE_TIMES = re.compile(rb"(\d:\d\d[\d:.,]* *-+> *\d[\d:.,]+)[^\r\n]*(?:\r*\n|\r)[ \t]*\S")  # with text below
_DRAWING = re.compile(rb"\{[^}]*\\p[1-9]")  # ASS's shapes, whose coordinates look like text


def subtitle_file(source: BinaryIO, start_s: float, end_s: float) -> list[Line]:
    """The lines that begin from `start_s` to `end_s`. A file that can be read only in part is refused."""
    try:
        with open_media(source) as container:
            track = _text_track(container)
            packets = [packet for packet in container.demux(track) if packet.pts is not None] if track else []
            lines = [line for packet in packets if (line := _line(packet, 0.0))]
    except MediaError as error:
        raise _unreadable() from error
    source.seek(0)
    # FFmpeg says nothing of a malformed cue: it joins it to the last one in SRT, and stops there in WebVTT.
    if lines and len(packets) < (cues := len(set(_CUE_TIMES.findall(source.read().replace(b"\0", b""))))):
        raise MediaError(
            f"Only {len(packets)} of the {cues} subtitles can be read. "
            "Check that each has well-formed times, and an empty line after it but none within."
        )
    if not lines:
        raise _unreadable()
    return [line for line in lines if start_s <= line.start < end_s]


def subtitle_track(source: BinaryIO, start_s: float, end_s: float) -> list[Line]:
    """Likewise, and none if the video has no text track."""
    lines = []
    with open_track(source, _text_track, start_s) as (container, track):
        for packet in container.demux(track) if track else ():
            with suppress(av.InvalidDataError):  # not UTF-8, which the user cannot mend; the transcript will serve
                if line := _line(packet, origin_s(container)):
                    if line.start >= end_s:
                        break
                    lines.append(line)
    return [line for line in lines if line.start >= start_s]


def _text_track(container: InputContainer) -> SubtitleStream | None:
    tracks = [track for track in container.streams.subtitles if (own := track.codec_context) and own.codec.text_sub]
    # The default models read English, and a forced track has only the foreign lines.
    tracks.sort(key=lambda track: (bool(track.disposition & Disposition.forced), track.language not in ("en", "eng")))
    return tracks[0] if tracks else None


def _line(packet: "av.Packet[SubtitleStream]", zero_s: float) -> Line | None:
    if (stamp_s := packet_s(packet)) is None or not (text := _text(packet)):
        return None
    at_s = max(stamp_s - zero_s, 0)
    length_s = max(float((packet.duration or 0) * (packet.time_base or 0)), 0) or _USUAL_S
    return Line(round(at_s, 2), round(at_s + length_s, 2), text, subtitled=True)


def _text(packet: "av.Packet[SubtitleStream]") -> str:
    parts = [part for part in packet.decode() if not _DRAWING.search(getattr(part, "ass", b""))]
    said = " ".join(getattr(part, "dialogue", b"").decode(errors="replace") for part in parts)
    return re.sub(r"\s+", " ", html.unescape(said)).strip()[:_LONGEST_CHARS]


def _unreadable() -> MediaError:
    return MediaError("Cannot read the subtitles. Use an SRT, WebVTT or ASS file, saved as UTF-8.")
