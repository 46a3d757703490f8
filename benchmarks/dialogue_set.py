"""Makes silent, subtitled recordings of MELD's test transcript, for the queries in seek_queries/dialogue.jsonl.

    python benchmarks/dialogue_set.py test_sent_emo.csv --out DIR [--pictures FILM]

DIR gets the recordings, and queries.jsonl for `affect-export evaluate-seek`. docs/seek-evaluation.md gives the method.
"""

import argparse
import csv
import io
import json
from collections import deque
from contextlib import nullcontext
from pathlib import Path

import av
import numpy as np

from affect_runtime.errors import DataError
from affect_runtime.files import staged
from affect_runtime.frames import video_track
from affect_runtime.media import open_media
from sdk.command import run_command
from sdk.moments import EMOTIONS
from sdk.reports.decisions import cue_time

QUERIES = Path(__file__).with_name("seek_queries") / "dialogue.jsonl"
PARTS, LINES = 2, 600
LEAD_S, CHARS_PER_S, GAP_S = 0.6, 16, 0.5
RATE = 8000


def timed(texts):
    start_s = 0.0
    for text in texts:
        end_s = round(start_s + LEAD_S + len(text) / CHARS_PER_S, 2)
        yield start_s, end_s, text
        start_s = end_s + GAP_S


def write_recording(path, lines, pictures):
    cues = "".join(f"{cue_time(start_s)} --> {cue_time(end_s)}\n{text}\n\n" for start_s, end_s, text in lines)
    with (
        av.open(io.BytesIO(f"WEBVTT\n\n{cues}".encode())) as source,
        open_media(pictures) if pictures else nullcontext() as film,
        staged(path) as draft,
        av.open(str(draft), "w", "matroska") as file,
    ):
        audio = file.add_stream("flac", RATE, layout="mono", format="s16")
        track, second = file.add_stream_from_template(source.streams.subtitles[0]), 0
        frames = deque()
        if film:
            if not (shown := video_track(film)):
                raise DataError(f"{pictures} has no pictures.")
            video = file.add_stream_from_template(shown)
            frames.extend(frame for frame in film.demux(shown) if frame.size)
        for packet, (_, end_s, _) in zip(source.demux(), lines, strict=False):
            packet.stream = track
            file.mux(packet)
            while second < end_s:
                sound = av.AudioFrame.from_ndarray(np.zeros((1, RATE), np.int16), "s16", "mono")
                sound.sample_rate, sound.pts, second = RATE, second * RATE, second + 1
                file.mux(audio.encode(sound))
                while frames and frames[0].pts * frames[0].time_base < second:
                    frames[0].stream = video
                    file.mux(frames.popleft())
        file.mux(audio.encode(None))


def run(args):
    with args.transcript.open(encoding="utf-8", errors="replace", newline="") as file:
        texts = [row.get("Utterance") for row in csv.DictReader(file)][: PARTS * LINES]
    if len(texts) < PARTS * LINES or not all(texts):
        raise DataError(f"{args.transcript} is not MELD's test_sent_emo.csv.")
    parts = [list(timed(texts[first : first + LINES])) for first in range(0, len(texts), LINES)]
    for number, lines in enumerate(parts):
        write_recording(args.out / f"dialogue-{number}.mkv", lines, args.pictures)
    rows = []
    for asked in map(json.loads, QUERIES.read_bytes().splitlines()):
        row = {"video": f"dialogue-{asked['part']}.mkv", "query": asked["query"], "start": None}
        if asked["first"] is not None:
            lines = parts[asked["part"]]
            row |= {"start": lines[asked["first"]][0], "end": lines[asked["last"]][1], "emotions": EMOTIONS}
        rows.append(row)
    with staged(args.out / "queries.jsonl") as draft:
        draft.write_bytes("".join(json.dumps(row) + "\n" for row in rows).encode())


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcript", type=Path, help="MELD's test_sent_emo.csv")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--pictures", type=Path, metavar="FILM", help="play its pictures under the first lines")
    parser.set_defaults(run=run)
    return run_command(parser, argv)


if __name__ == "__main__":
    raise SystemExit(main())
