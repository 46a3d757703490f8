"""benchmarks/dialogue_set.py, which makes recordings of a transcript."""

import csv
import runpy
from pathlib import Path

import pytest

from affect_export.seek_queries import read_queries
from affect_runtime.frames import read_frames
from affect_service.seek.subtitles import subtitle_track
from support.escalating import write_film

main = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "dialogue_set.py"))["main"]


def write_transcript(path, count):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["Utterance"], *([f"Line {number}."] for number in range(count))])
    return str(path)


def test_answers_begin_and_end_with_lines_of_the_recording(tmp_path):
    film = write_film(tmp_path / "film.mkv", size=(64, 48))
    assert not main([write_transcript(tmp_path / "said.csv", 1200), "--out", str(tmp_path), "--pictures", str(film)])
    with film.open("rb") as own, (tmp_path / "dialogue-0.mkv").open("rb") as copied:
        assert [rgb.mean() for _, rgb in read_frames(copied, 0, 5)] == [rgb.mean() for _, rgb in read_frames(own, 0, 5)]
    with (tmp_path / "dialogue-1.mkv").open("rb") as file:
        lines = subtitle_track(file, 0, 3600)
    assert [line.text for line in lines] == [f"Line {number}." for number in range(600, 1200)]
    answers = [q.truth for q in read_queries(tmp_path / "queries.jsonl") if q.truth and q.video == "dialogue-1.mkv"]
    assert len(answers) == 50
    for answer in answers:
        assert pytest.approx(answer.start, abs=0.011) in [line.start for line in lines]
        assert pytest.approx(answer.end, abs=0.011) in [line.end for line in lines]


def test_another_file_is_refused(tmp_path, capsys):
    assert main([write_transcript(tmp_path / "said.csv", 5), "--out", str(tmp_path)])
    assert "MELD" in capsys.readouterr().err
