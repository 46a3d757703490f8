"""The public face of one audio stream."""

import math
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import cache
from numbers import Real
from typing import BinaryIO, cast

import numpy as np

from affect_runtime.errors import SessionClosedError, UsageError
from affect_runtime.frontend import SAMPLE_RATE
from affect_runtime.model import Model, load_model
from affect_runtime.pcm import Gap, Pcm, PcmReader
from affect_runtime.policy import Costs
from affect_runtime.ticks import to_ticks
from sdk.events import Event
from sdk.listener import Listener
from sdk.microphone import Microphone
from sdk.utterance import Settings

Source = str | os.PathLike[str] | BinaryIO | Microphone | Pcm | Iterable[Pcm | Gap]

_HURRY_BACKLOG_S = 0.5
_CHUNK_TYPES = (bytes, bytearray, memoryview, np.ndarray)

_builtin_model = cache(load_model)


class StreamSession:
    """Turns a stream of audio into events. Use a session from one thread at a time.

    Args:
        model: from `load_model`. The default is the built-in model.
        sample_rate, channels: of pushed chunks. Files and microphones bring their own.
        costs: how a wrong decision weighs against waiting and escalating.
        keep_tracking: go on emitting beliefs after an utterance's decision.
        pause_s: the silence that ends an utterance.
        manual: detect nothing. Utterances run from `begin` to `flush`.
    """

    def __init__(
        self,
        model: Model | None = None,
        sample_rate: int = SAMPLE_RATE,
        channels: int = 1,
        *,
        costs: Costs | None = None,
        keep_tracking: bool = False,
        pause_s: float = 0.6,
        manual: bool = False,
    ) -> None:
        if not isinstance(model, Model | None):
            raise UsageError(f"model must come from sdk.load_model(path), not be {model!r}.")
        self._reader = PcmReader(sample_rate, channels)
        self._settings = Settings(costs or Costs(), keep_tracking, manual, to_ticks(_seconds("pause_s", pause_s, 0.1)))
        self.model = model or _builtin_model()
        self._outbox: deque[Event] = deque()
        self._listener: Listener | None = Listener(self.model, self._settings, self._outbox)

    def push(self, pcm: Pcm) -> list[Event]:
        """Hear int16 bytes, or an int16 or float array, interleaved or (samples, channels), of any length."""
        self._open().feed(self._reader.read(pcm), self._reader.sample_rate)
        return list(self._drain())

    def skip(self, duration_s: float) -> list[Event]:
        """Let time pass with no audio, as in a dropout or while the robot itself speaks."""
        self._open().skip(Gap(_seconds("duration_s", duration_s, 0)))
        return list(self._drain())

    def begin(self) -> list[Event]:
        """In a manual session, start an utterance here."""
        if not self._settings.manual:
            raise UsageError("This session finds utterances itself. For begin(), create it with manual=True.")
        self._open().begin()
        return list(self._drain())

    def flush(self) -> list[Event]:
        """End the utterance now."""
        self._open().flush()
        return list(self._drain())

    def reset(self) -> list[Event]:
        """Flush, and start afresh for a new person. The clock and the utterance numbers go on."""
        return self.flush()

    def run(self, source: Source) -> Generator[Event, None, None]:
        """Hear a media path, an open binary file, a `Microphone` or an iterable of chunks, then flush."""
        self._open()
        return self._run(source)

    def close(self) -> list[Event]:
        """Flush, and free the cache. Closing again does nothing."""
        if self._listener is None:
            return []
        try:
            return self.flush()
        finally:
            self._listener = None

    def __enter__(self) -> "StreamSession":
        self._open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, source: Source) -> Generator[Event, None, None]:
        for batch in self._batches(source):
            yield from batch
        self._open().flush()
        yield from self._drain()

    def _batches(self, source: Source) -> Generator[Iterator[Event], None, None]:
        """Feed the source, and yield each chunk's events."""
        chunks: Iterable[Pcm | Gap]
        live = source if isinstance(source, Microphone) else None
        if live:
            chunks, reader = live, PcmReader(live.sample_rate, live.channels)
        elif isinstance(source, str | os.PathLike) or hasattr(source, "read"):
            from affect_runtime.media import decode_audio  # PyAV is slow to import

            chunks, reader = decode_audio(cast("str | BinaryIO", source)), PcmReader(SAMPLE_RATE, 1)
        elif isinstance(source, Iterable):
            chunks, reader = [source] if isinstance(source, _CHUNK_TYPES) else source, self._reader
        else:
            raise UsageError(f"Cannot listen to {source!r}. Pass a path, a Microphone or an iterable of chunks.")
        for chunk in chunks:
            if isinstance(chunk, Gap):
                self._open().skip(Gap(_seconds("A gap", chunk.duration_s, 0), chunk.lost))
            else:
                hurry = live is not None and live.backlog_s > _HURRY_BACKLOG_S
                self._open().feed(reader.read(chunk), reader.sample_rate, hurry)
            yield self._drain()

    def _open(self) -> Listener:
        if self._listener is None:
            raise SessionClosedError("This session is closed. Create a new StreamSession; it can share the model.")
        return self._listener

    def _drain(self) -> Iterator[Event]:
        while self._outbox:
            yield self._outbox.popleft()


def _seconds(name: str, value: float, least: float) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and value >= least):
        raise UsageError(f"{name} must be a number of seconds, {least} or more, not {value!r}.")
    return float(value)
