"""Reads MELD and MER2024 as their makers distribute them."""

import zlib
from collections.abc import Iterator
from pathlib import Path

from affect_export.tables import read_table
from affect_runtime.errors import DataError

Row = tuple[str, dict[str, str]]
"""A place for messages, and the columns of our own manifest."""

_MELD_VIDEOS = {"train": "train_splits", "dev": "dev_splits_complete", "test": "output_repeated_splits_test"}
_MELD_DEFECTS = {("train", "dia125_utt3"), ("dev", "dia110_utt7")}  # corrupt and absent in the release
_MER_LABELS = "label-disdim.csv"


def read_corpus(folder: Path) -> Iterator[Row]:
    if (folder / _MER_LABELS).exists():
        return _read_mer2024(folder)
    if any(folder.rglob("*_sent_emo.csv")):
        return _read_meld(folder)
    raise DataError(f"{folder} is a folder, but not of MELD or MER2024. Pass a CSV manifest.")


def _read_meld(folder: Path) -> Iterator[Row]:
    """MELD's splits share their actors, so names go in `speaker_name` and no speaker is held out."""
    for split, videos in _MELD_VIDEOS.items():
        table, clips = (next(folder.rglob(name), None) for name in (f"{split}_sent_emo.csv", videos))
        if clips is None and table is None:
            continue
        if clips is None or table is None:
            raise DataError(f"{folder} has only one of {split}_sent_emo.csv and {videos}. Unpack both, or neither.")
        for place, row in read_table(table, ("utterance", "speaker", "emotion", "dialogue_id", "utterance_id")):
            name = f"dia{row['dialogue_id']}_utt{row['utterance_id']}"
            if (split, name) not in _MELD_DEFECTS:
                path = str(clips.relative_to(folder) / f"{name}.mp4")
                spoken = {
                    "text": row["utterance"],
                    "speaker_name": row["speaker"],
                    "dialogue": f"{split}{row['dialogue_id']}",
                }
                yield place, {"path": path, "label": row["emotion"], "split": split, **spoken}


def _read_mer2024(folder: Path) -> Iterator[Row]:
    """Its labelled clips have no fixed split and no speakers. A tenth, chosen by name, become `valid`."""
    parts = {"train": (_MER_LABELS, "video-labeled"), "test": ("semi-label.csv", "video-unlabeled*")}
    for split, (table, videos) in parts.items():
        if not (folder / table).exists():
            continue
        files = {path.stem: str(path.relative_to(folder)) for path in folder.glob(f"{videos}/*")}
        for place, row in read_table(folder / table, ("name", "discrete")):
            held = split == "train" and zlib.crc32(row["name"].encode()) % 10 == 0
            path = files.get(row["name"], f"{videos}/{row['name']}.mp4")
            yield place, {"path": path, "label": row["discrete"], "split": "valid" if held else split}
