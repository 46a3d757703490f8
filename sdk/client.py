"""A connection to `affect-serve`."""

import os
import re
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from affect_runtime.errors import UsageError, require
from affect_runtime.frontend import SAMPLE_RATE
from affect_runtime.goals import Goals
from affect_runtime.pcm import PcmReader
from affect_runtime.policy import Costs
from sdk.address import Address
from sdk.case import Case, Reply
from sdk.events import Event
from sdk.jobs import Job, checked_query
from sdk.moments import SeekOptions
from sdk.settings import Escalation, Settings
from sdk.sources import Source, open_source

if TYPE_CHECKING:
    from sdk.job_calls import JobCalls

TOKEN_PATTERN = r"[!-~]+"


def require_remote() -> None:
    for module in ("grpc", "google.protobuf", "PIL"):
        require(module, "remote")


class Client:
    """Needs the `remote` extra. It connects in the background, and any number of sessions and threads may share it.

    Off this machine it insists on TLS and a token.

    Args:
        address: host:port.
        token: this client's token. The default is the variable AFFECT_TOKEN.
        ca_file: PEM certificates to trust in place of the public ones; it turns TLS on for loopback too.
            The default is the variable AFFECT_CA_FILE, and "" ignores that.
        insecure: allow another machine with no token and, unless there is a `ca_file`, with no TLS.
    """

    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        insecure: bool = False,
    ) -> None:
        self.address = Address.parse(address)
        token = (token or os.environ.get("AFFECT_TOKEN", "")).strip()
        ca_file = os.environ.get("AFFECT_CA_FILE") if ca_file is None else ca_file
        guarded = not (insecure or self.address.is_loopback)
        if guarded and not token:
            raise UsageError(
                f"{address} is another machine, so it needs TLS and a token. Set AFFECT_TOKEN or pass token=. "
                "On a network that you trust, pass insecure=True (--insecure) to sdk.Client."
            )
        if token and not re.fullmatch(TOKEN_PATTERN, token):
            raise UsageError("A token is printable ASCII with no spaces. Copy it again from the server's token file.")
        require_remote()
        from sdk.channel import Channel

        roots = _certificates(Path(ca_file)) if ca_file else None
        self._channel = Channel(self.address, token, guarded or roots is not None, roots)

    def info(self, deadline_s: float = 10.0) -> dict[str, Any]:
        """The server's version, labels, model, reasoner, reasoner_labels and limits."""
        return self._channel.info(deadline_s)

    def reinterpret(self, case: Case, deadline_s: float) -> Iterator[Reply]:
        """What a session calls to escalate."""
        return self._channel.reinterpret(case, deadline_s)

    def listen(
        self,
        source: Source,
        sample_rate: int = SAMPLE_RATE,
        channels: int = 1,
        *,
        escalation: Escalation | None = None,
        goals: Goals | None = None,
        costs: Costs | None = None,
        keep_tracking: bool = False,
        pause_s: float = Settings.pause_s,
        adapt: bool = True,
    ) -> Generator[Event, None, None]:
        """`StreamSession.run` on the server, so that no model runs here. Raises `RemoteError` if the call fails.

        With `escalation`, the server's reasoner takes the unsure utterances.
        """
        settings = Settings(costs or Costs(), keep_tracking, pause_s=pause_s, goals=goals or Goals(), adapt=adapt)
        return self._channel.listen(open_source(source, PcmReader(sample_rate, channels)), settings, escalation)

    def seek(
        self,
        video: str | os.PathLike[str],
        query: str,
        *,
        subtitles: str | os.PathLike[str] | None = None,
        options: SeekOptions | None = None,
        on_upload: Callable[[int, int], None] | None = None,
    ) -> Job:
        """Start a search for the moment that `query` describes. It returns once the server has the files.

        What this token has sent before is not sent again. `on_upload` is told the video's bytes sent and its size,
        on another thread. This call does not end while it runs, so it must not wait for the caller.
        """
        if not isinstance(options, SeekOptions | None):
            raise UsageError(f"options must be an sdk.SeekOptions, not {options!r}.")
        words = None if subtitles is None else Path(subtitles)
        return self.job(self._jobs.start(Path(video), words, checked_query(query), options or SeekOptions(), on_upload))

    def job(self, job_id: str) -> Job:
        """A job that this token started, from its `id`."""
        return Job(self._jobs, job_id)

    def jobs(self) -> list[Job]:
        """All that this token has on the server, oldest first."""
        return list(map(self.job, self._jobs.ids()))

    @cached_property
    def _jobs(self) -> "JobCalls":
        from sdk.job_calls import JobCalls

        return JobCalls(self._channel)

    def close(self) -> None:
        """Cancel the calls in progress, and disconnect. Jobs go on."""
        self._channel.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _certificates(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read the CA file {path}: {error.strerror}. Check the path.") from error
    if b"-----BEGIN CERTIFICATE-----" not in data:
        raise UsageError(f"{path} holds no PEM certificate. Pass the certificate that signed the server's.")
    return data
