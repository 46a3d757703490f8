"""`StreamSession` for asyncio."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from affect_runtime.pcm import Gap, Pcm
from sdk.events import Event
from sdk.session import Source, StreamSession

_Result = TypeVar("_Result")


class AsyncStreamSession:
    """Takes `StreamSession`'s arguments, and runs its calls in order on a thread, off the event loop."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._session = StreamSession(*args, **kwargs)
        self.model = self._session.model
        self._thread: ThreadPoolExecutor | None = ThreadPoolExecutor(1, "affect-session")
        self._unclaimed: deque[Event] = deque()

    async def push(self, pcm: Pcm) -> list[Event]:
        return await self._events(self._session.push, pcm)

    async def skip(self, duration_s: float) -> list[Event]:
        return await self._events(self._session.skip, duration_s)

    async def begin(self) -> list[Event]:
        return await self._events(self._session.begin)

    async def flush(self) -> list[Event]:
        return await self._events(self._session.flush)

    async def reset(self) -> list[Event]:
        return await self._events(self._session.reset)

    async def run(self, source: Source | AsyncIterable[Pcm | Gap]) -> AsyncIterator[Event]:
        """Hear anything that `StreamSession.run` does, or an asynchronous iterable of chunks."""
        if isinstance(source, AsyncIterable):
            async for chunk in source:
                for event in await (self.skip(chunk.duration_s) if isinstance(chunk, Gap) else self.push(chunk)):
                    yield event
        else:
            # A chunk at a time, so that cancelling never waits for a quiet source's next event.
            batches = self._session._batches(source)
            try:
                while await self._call(self._advance, batches):
                    for event in self._claim():
                        yield event
            finally:
                await self._call(batches.close)
        for event in await self.flush():
            yield event

    async def close(self) -> list[Event]:
        try:
            return await self._events(self._session.close)
        finally:
            if self._thread:
                self._thread.shutdown(wait=False)
            self._thread = None

    async def __aenter__(self) -> "AsyncStreamSession":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _advance(self, batches: Iterator[Iterable[Event]]) -> bool:
        batch = next(batches, None)
        self._unclaimed.extend(batch or ())
        return batch is not None

    async def _events(self, method: Callable[..., list[Event]], *args: Any) -> list[Event]:
        # If the caller is cancelled, the call still runs, and the next caller gets its events.
        await self._call(lambda: self._unclaimed.extend(method(*args)))
        return list(self._claim())

    def _claim(self) -> Iterator[Event]:
        while self._unclaimed:
            yield self._unclaimed.popleft()

    async def _call(self, function: Callable[..., _Result], *args: Any) -> _Result:
        if self._thread is None:  # closed, so the session answers at once
            return function(*args)
        return await asyncio.shield(asyncio.wrap_future(self._thread.submit(function, *args)))
