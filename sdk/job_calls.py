"""The gRPC calls behind `Client.seek` and `Job`. Each is safe to repeat, and is repeated while the server is down."""

import hashlib
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from affect_runtime.errors import MediaError, RemoteError
from sdk.channel import Channel
from sdk.job_wire import read_status
from sdk.jobs import JobStatus
from sdk.moments import SeekOptions
from sdk.stubs import jobs_pb2 as pb
from sdk.stubs.jobs_pb2_grpc import JobsStub

Progress = Callable[[int, int], None]

_CHUNK_BYTES = 1 << 18
_CALL_S, _RETRY_S = 60.0, 0.25
_BRIEF_S = 2.0  # past gRPC's back-off, yet a wrong address is soon reported
_RESTART_S = 300.0  # a server can take minutes to load its models
_MOST_UPLOADS = 3


class _Patience:
    def __init__(self, wait_s: float, *codes: str) -> None:
        self._wait_s, self._codes = wait_s, ("unavailable", *codes)
        self._until = math.inf

    def renew(self) -> None:
        self._until = math.inf

    def bear(self, error: RemoteError) -> None:
        """Pause before another try, or raise the error."""
        self._until = min(self._until, time.monotonic() + self._wait_s)
        if error.code not in self._codes or time.monotonic() > self._until:
            raise error
        time.sleep(_RETRY_S)


class JobCalls:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._stub = channel, JobsStub(channel.grpc)

    def start(
        self, video: Path, subtitles: Path | None, query: str, options: SeekOptions, progress: Progress | None
    ) -> str:
        request = pb.StartJobRequest(
            video=_identify(video),
            subtitles=_identify(subtitles) if subtitles else None,
            query=query,
            without=options.without,
            max_rounds=options.max_rounds,
            request_id=uuid.uuid4().hex,
        )
        self._call(self._stub.PrepareUpload, request.video)
        uploads_left = _MOST_UPLOADS
        while True:
            try:
                self._upload(video, request.video, progress)
                if subtitles:
                    self._upload(subtitles, request.subtitles, None)
                return str(self._call(self._stub.StartJob, request, _RESTART_S).id)
            except RemoteError as error:
                # Deleting another job can take a file away between its upload and this start.
                if error.code not in ("not_found", "aborted") or not (uploads_left := uploads_left - 1):
                    raise

    def ids(self) -> list[str]:
        return list(self._call(self._stub.ListJobs, pb.ListJobsRequest()).ids)

    def status(self, job_id: str) -> JobStatus:
        return read_status(self._call(self._stub.GetJob, pb.JobRequest(id=job_id)))

    def cancel(self, job_id: str) -> JobStatus:
        return read_status(self._call(self._stub.CancelJob, pb.JobRequest(id=job_id)))

    def delete(self, job_id: str) -> None:
        self._call(self._stub.DeleteJob, pb.JobRequest(id=job_id))

    def watch(self, job_id: str, timeout_s: float | None) -> Iterator[JobStatus]:
        until = None if timeout_s is None else time.monotonic() + timeout_s
        patience, last = _Patience(_RESTART_S, "resource_exhausted", "deadline_exceeded"), None
        while not (last and last.ended):
            try:
                # Never so short that a job which has already ended cannot say so.
                left_s = None if until is None else max(until - time.monotonic(), _RETRY_S)
                for status in self._statuses(job_id, left_s):
                    patience.renew()
                    if status != last:
                        yield (last := status)
            except RemoteError as error:
                if error.retryable and until is not None and time.monotonic() >= until - _RETRY_S:
                    state = f"is still {last.state}" if last else "has not answered"
                    raise RemoteError("deadline_exceeded", f"The job {state} after {timeout_s:g} s.") from None
                patience.bear(error)

    def _statuses(self, job_id: str, timeout_s: float | None) -> Iterator[JobStatus]:
        with self._channel.translating():
            call = self._stub.WatchJob(pb.JobRequest(id=job_id), timeout=timeout_s, metadata=self._channel.metadata)
            try:
                yield from map(read_status, call)
            finally:
                call.cancel()

    def _call(self, method: Any, request: Any, wait_s: float = _BRIEF_S) -> Any:
        patience = _Patience(wait_s)
        while True:
            try:
                with self._channel.translating():
                    return method(request, timeout=_CALL_S, metadata=self._channel.metadata)
            except RemoteError as error:
                patience.bear(error)

    def _upload(self, path: Path, file: pb.File, progress: Progress | None) -> None:
        patience, received = _Patience(_RESTART_S, "deadline_exceeded"), -1
        while not (state := self._call(self._stub.PrepareUpload, file, _RESTART_S)).complete:
            if state.received > received:
                patience.renew()
            try:
                return self._send(path, file, received := state.received, progress)
            except RemoteError as error:
                patience.bear(error)

    def _send(self, path: Path, file: pb.File, offset: int, progress: Progress | None) -> None:
        failures: list[Exception] = []
        reporting, ended = threading.Lock(), threading.Event()

        def chunks() -> Iterator[pb.UploadChunk]:
            # gRPC runs this on a thread of its own, and would only log what it raises.
            try:
                yield pb.UploadChunk(file=file, offset=offset)
                sent = offset
                for data in _read(path, offset):
                    yield pb.UploadChunk(data=data)
                    sent += len(data)
                    with reporting:
                        if progress and not ended.is_set():
                            progress(sent, file.size)
            except Exception as error:
                failures.append(error)

        with self._channel.translating():
            call = self._stub.Upload.future(chunks(), metadata=self._channel.metadata)
            try:
                state = call.result()
            finally:
                call.cancel()
                ended.set()
                with reporting:  # that thread outlives a failed call, and the caller's callback must not
                    pass
        if failures:
            raise failures[0]
        if not state.complete:
            raise MediaError(f"{path} shrank while it was being sent. Try again when it is fully written.")


def _read(path: Path, offset: int = 0) -> Iterator[bytes]:
    try:
        if path.exists() and not path.is_file():
            raise MediaError(f"{path} is not a regular file. Save the recording as one, and name that.")
        with path.open("rb") as file:
            file.seek(offset)
            while data := file.read(_CHUNK_BYTES):
                yield data
    except MediaError:
        raise
    except OSError as error:
        raise MediaError(f"Cannot open {path}: {error.strerror}. Check the path.") from error


def _identify(path: Path) -> pb.File:
    digest, size = hashlib.sha256(), 0
    for data in _read(path):
        digest.update(data)
        size += len(data)
    if not size:
        raise MediaError(f"{path} is empty. Check that it was fully copied.")
    return pb.File(sha256=digest.hexdigest(), size=size)
