"""The public face of one audio stream."""

import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from affect_runtime.errors import SessionClosedError, UsageError
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.goals import Goals
from affect_runtime.model import Model, load_model
from affect_runtime.pcm import Gap, Pcm, PcmReader
from affect_runtime.policy import Costs
from sdk.case import MAX_NAME_CHARS, Remote, checked_text
from sdk.client import Client, require_remote
from sdk.events import Event
from sdk.listener import Listener
from sdk.settings import Escalation, Settings, seconds
from sdk.sources import Source, open_source

if TYPE_CHECKING:
    from concurrent.futures import Future

    from sdk.escalator import Escalator

CLOSED = "This session is closed. Create a new StreamSession; it can share the model."

_HURRY_BACKLOG_S = 0.5

_builtin_model = cache(load_model)


class StreamSession:
    """Turns a stream of audio into events. Use a session from one thread at a time.

    Args:
        model: from `load_model`. The default is the built-in model.
        sample_rate, channels: of pushed chunks. Files and microphones bring their own.
        remote: "host:port" or a `Client`, for unsure utterances. Without it, nothing leaves the device.
        escalation: the remote's deadline and queue, and what it is sent.
        goals: how soon to decide, how sure `reliable` is, and what share may be escalated.
        costs: how a wrong decision weighs against waiting and escalating.
        keep_tracking: go on emitting beliefs after an utterance's decision.
        pause_s: the silence that ends an utterance.
        manual: detect nothing. Utterances run from `begin` to `flush`.
        adapt: correct each belief for the voices and the microphone that the session has heard so far.
    """

    def __init__(
        self,
        model: Model | None = None,
        sample_rate: int = SAMPLE_RATE,
        channels: int = 1,
        *,
        remote: str | Remote | None = None,
        escalation: Escalation | None = None,
        goals: Goals | None = None,
        costs: Costs | None = None,
        keep_tracking: bool = False,
        pause_s: float = Settings.pause_s,
        manual: bool = False,
        adapt: bool = True,
    ) -> None:
        if not isinstance(model, Model | None):
            raise UsageError(f"model must come from sdk.load_model(path), not be {model!r}.")
        self._reader = PcmReader(sample_rate, channels)
        self._settings = Settings(costs or Costs(), keep_tracking, manual, pause_s, goals or Goals(), adapt)
        self.model = model or _builtin_model()
        self._outbox: deque[Event] = deque()
        self._held, self._room = b"", 0
        with ExitStack() as self._owned:  # if a goal is refused, the caller gets no session to close
            self._escalator = None if remote is None else self._new_escalator(remote, escalation or Escalation())
            self._listener: Listener | None = Listener(
                self.model, self._settings, self._outbox, self._escalator, self._reader.sample_rate
            )
            self._owned = self._owned.pop_all()

    @property
    def pending(self) -> int:
        """Escalations that have been sent and have not finished."""
        return self._escalator.pending if self._escalator else 0

    def push(self, pcm: Pcm) -> list[Event]:
        """Hear int16 bytes, or an int16 or float array, interleaved or (samples, channels), of any length."""
        if self._hold(pcm):
            return []
        if isinstance(pcm, bytes):
            pcm, self._held = self._held + pcm, b""
        listener, reader = self._open(), self._reader
        listener.feed(reader.read(pcm), reader.sample_rate)
        events = list(self._drain())
        if not self.pending:
            self._room = (listener.awaited - 1) * 2 * reader.channels
        return events

    def push_frame(self, rgb: NDArray[np.uint8]) -> None:
        """A picture of this moment, (height, width, 3). Two a second are kept briefly, to go with an escalation."""
        time_s = self._open().time_s
        if self._escalator:
            self._escalator.context.add_frame(time_s, rgb)

    def push_text(self, text: str) -> None:
        """Words of the utterance in progress, or else of the next, to go with its escalation."""
        self._open()
        text = checked_text("text", text)
        if self._escalator:
            self._escalator.context.add_text(text)

    def set_speaker(self, speaker: str) -> None:
        """Tell the reasoner whose emotion is wanted from now on: a name, or how to know them in the frames."""
        self._open()
        speaker = checked_text("speaker", speaker, MAX_NAME_CHARS)
        if self._escalator:
            self._escalator.context.speaker = speaker

    def poll(self, timeout_s: float = 0.0) -> list[Event]:
        """Remote answers that have arrived. Waits up to `timeout_s` for one, unless none is pending."""
        now_s, until = self._open().time_s, time.monotonic() + seconds("timeout_s", timeout_s, 0)
        while self._escalator and self.pending and not self._outbox and (left_s := until - time.monotonic()) > 0:
            self._escalator.collect(now_s, left_s)
        return list(self._drain())

    def skip(self, duration_s: float, lost: bool = False) -> list[Event]:
        """Let time pass with no audio, as while the robot itself speaks. `lost` reports it as an `Overrun`."""
        self._open().skip(Gap(seconds("duration_s", duration_s, 0), lost))
        return list(self._drain())

    def begin(self) -> list[Event]:
        """In a manual session, start an utterance here."""
        if not self._settings.manual:
            raise UsageError("This session finds utterances itself. For begin(), create it with manual=True.")
        self._open().begin()
        return list(self._drain())

    def flush(self) -> list[Event]:
        """End the utterance now, and wait for pending escalations."""
        self._flush()
        return list(self._drain())

    def reset(self) -> list[Event]:
        """Flush, then forget the voices heard, and all that a reasoner would be told. Time and numbering go on."""
        events = self.flush()
        self._reader.restart()
        self._open().forget()
        return events

    def run(self, source: Source) -> Generator[Event, None, None]:
        """Hear a media path, an open binary file, a `Microphone` or an iterable of chunks, then flush."""
        listener = self._open()
        if self._settings.manual and not listener.held:
            raise UsageError("A manual session hears nothing until begin(). Call it before run().")
        return self._run(source)

    def close(self) -> list[Event]:
        """Flush, and free the cache. Closing again does nothing."""
        try:
            return self.flush() if self._listener else []
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Close at once: send nothing more, and give up the events still to come."""
        if self._escalator:
            self._escalator.wake()
        self._listener = self._escalator = None
        self._room = 0
        self._owned.close()

    def __enter__(self) -> "StreamSession":
        self._open()
        return self

    def __exit__(self, *_: object) -> None:
        self.abandon()  # nobody could receive the events of a flush

    def _new_escalator(self, remote: str | Remote, options: Escalation) -> "Escalator":
        if not isinstance(remote, str | Remote):
            raise UsageError(f"remote must be 'host:port' or an sdk.Client, not {remote!r}.")
        require_remote()
        from sdk.escalator import Escalator

        remote = self._owned.enter_context(Client(remote)) if isinstance(remote, str) else remote
        return Escalator(remote, options, self.model.manifest, self._outbox)

    def _run(self, source: Source) -> Generator[Event, None, None]:
        for batch in self._batches(source):
            yield from batch

    def _batches(self, source: Source) -> Generator[Iterator[Event], None, None]:
        """Feed the source and flush, yielding each chunk's events."""
        start_s = self._open().time_s
        opened, escalator = open_source(source, self._reader), self._escalator
        microphone = opened.microphone
        if escalator:
            escalator.recorded, escalator.patient = opened.recorded, microphone is None
            escalator.context.video = (opened.path, start_s) if opened.path else None
        try:
            failure: list[BaseException] = []
            for chunk in _until_failure(opened, failure):
                if isinstance(chunk, Gap):
                    self._open().skip(chunk)
                else:
                    hurry = microphone is not None and microphone.backlog_s > _HURRY_BACKLOG_S
                    self._open().feed(chunk, opened.reader.sample_rate, hurry)
                yield self._drain()
            self._flush()
            yield self._drain()
            if failure:  # raised only now, so that the utterance in progress has had its decision
                raise failure.pop()
        finally:
            opened.reader.restart()
            if escalator:
                escalator.recorded = escalator.patient = False
                escalator.context.video = None

    def _flush(self) -> None:
        listener = self._open()
        listener.flush()
        if self._escalator:
            self._escalator.settle(listener.time_s)

    def _hold(self, pcm: Pcm) -> bool:
        """Put aside bytes that can cause no event yet. Most live chunks are such, and reading each costs more."""
        if not (isinstance(pcm, bytes) and 0 < len(pcm) <= self._room):
            return False
        self._held += pcm
        self._room -= len(pcm)
        return True

    def _expected(self) -> "tuple[Future[None], float] | None":
        """For waiting on another thread: what ends when `poll` is worth calling, and the latest time that it is."""
        return self._escalator.expected() if self._escalator else None

    def _open(self) -> Listener:
        """The listener, once it has all that was pushed."""
        if self._listener is None:
            raise SessionClosedError(CLOSED)
        held, self._held, self._room = self._held, b"", 0
        if held:
            self._listener.feed(self._reader.read(held), self._reader.sample_rate)
        return self._listener

    def _drain(self) -> Iterator[Event]:
        if self._escalator:
            self._escalator.collect(self._open().time_s)
        while self._outbox:
            yield self._outbox.popleft()


def _until_failure(chunks: Iterable[Floats | Gap], failure: list[BaseException]) -> Iterator[Floats | Gap]:
    """Ends quietly if the source fails, or is interrupted while it waits, and puts the cause in `failure`."""
    try:
        yield from chunks
    except (Exception, KeyboardInterrupt) as error:
        failure.append(error)
