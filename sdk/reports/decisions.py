"""Decisions for other programs: subtitles for a player, and a table for a spreadsheet."""

import csv
import html
from collections.abc import Iterable, Mapping

from affect_runtime.errors import UsageError
from sdk.events import Event
from sdk.formulas import guarded
from sdk.reports.outputs import FilePath, open_output
from sdk.reports.utterances import decided

_COLUMNS = ("file", "utterance", "start", "end", "at", "label", "confidence", "reliable", "source", "reason")


def write_webvtt(path: FilePath, events: Iterable[Event]) -> None:
    """One cue for each utterance that has a decision."""
    with open_output(path, "vtt") as file:
        file.write("WEBVTT\n")
        for one in decided(events):
            decision = one.decision
            label = html.escape(" ".join(decision.label.split()), quote=False)
            file.write(
                f"\n{decision.utterance}\n{cue_time(one.start)} --> {cue_time(one.end)}\n"
                f"{label} ({decision.confidence:.0%}, {'reliable' if decision.reliable else 'unsure'})\n"
            )


def write_csv(path: FilePath, events_by_file: Mapping[str, Iterable[Event]]) -> None:
    """One row for each decision. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    if not isinstance(events_by_file, Mapping):
        raise UsageError("A table names each row's recording. Pass {'talk.mp4': events}.")
    with open_output(path, "csv", events_by_file) as file:
        rows = [(name, one) for name, events in events_by_file.items() for one in decided(events)]
        labels = list(dict.fromkeys(label for _, one in rows for label in one.decision.probabilities))
        table = csv.writer(file)
        table.writerow(map(_cell, [*_COLUMNS, "rationale", *(f"p_{label}" for label in labels)]))
        for name, one in rows:
            fields = vars(one.decision) | {"file": str(name), "end": one.end}
            odds = map(one.decision.probabilities.get, labels)
            table.writerow(map(_cell, [*map(fields.get, _COLUMNS), one.rationale, *odds]))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return guarded(value)
    if isinstance(value, bool):
        return str(value).lower()
    return round(value, 4) if isinstance(value, float) else value


def cue_time(time_s: float) -> str:
    minutes, milliseconds = divmod(round(time_s * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
