"""How `affect listen` shows events: as JSON lines, as plain lines, or with live bars in a terminal."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sdk.command import printable
from sdk.events import Belief, Decision, Event, Overrun, Rationale, SpeechEnded

if TYPE_CHECKING:
    from rich.live import Live


class JsonLines:
    def follow(self, name: str, events: Iterable[Event]) -> None:
        for event in events:
            print(json.dumps({**event.to_dict(), "file": name}), flush=True)


class PlainLines:
    _decided: int | None = None

    def follow(self, name: str, events: Iterable[Event]) -> None:
        decided = False
        for number, event in enumerate(events):
            if number == 0:
                self.say(name)
            decided = decided or isinstance(event, Decision)
            self.show(event)
        if not decided:
            self.say(f"{name}: no speech")

    def show(self, event: Event) -> None:
        if isinstance(event, Decision):
            trust = "reliable" if event.reliable else "unsure"
            answer = f"{event.label:<10} {event.confidence:4.0%}  {trust:<8}"
            source = {"device": "", "remote": "  remote", "fallback": f"  fallback ({event.reason})"}[event.source]
            self.say(f"{event.start:8.1f} s  {answer}  after {event.at - event.start:.1f} s{source}")
            self._decided = event.utterance
        elif isinstance(event, Rationale):
            late = "" if event.utterance == self._decided else "(of an earlier decision) "
            self.say(f"{'':12}{late}{event.text}")
        elif isinstance(event, Overrun):
            self.say(f"{event.at:8.1f} s  lost {event.lost_s:.1f} s of audio: the model is not keeping up")

    def say(self, line: str) -> None:
        print(printable(line), flush=True)


class LiveBars(PlainLines):
    """Decisions scroll up, and the newest belief stays below them."""

    def __init__(self, live: "Live") -> None:
        self._live = live

    def show(self, event: Event) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        super().show(event)
        if isinstance(event, Belief):
            bars = Table.grid(padding=(0, 1))
            for label, probability in event.probabilities.items():
                colour = "green" if label == event.label else "blue"
                bar = ProgressBar(1, probability, 40, complete_style=colour, finished_style=colour)
                bars.add_row(Text(f"{label:>12}"), bar, f"{probability:4.0%}")
            self._live.update(bars)
        elif isinstance(event, SpeechEnded) and event.reason == "not_speech":
            self._live.update("")


@contextmanager
def open_display(as_json: bool) -> Iterator[JsonLines | PlainLines]:
    if as_json:
        yield JsonLines()
    elif not sys.stdout.isatty():
        yield PlainLines()
    else:
        from rich.live import Live

        with Live(refresh_per_second=10, redirect_stderr=sys.stderr.isatty()) as live:
            yield LiveBars(live)
