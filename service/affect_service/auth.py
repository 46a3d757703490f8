"""Bearer tokens, one for each client."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any

import grpc

from affect_runtime.errors import UsageError
from affect_service.metrics import CALLS
from sdk.client import TOKEN_PATTERN

_SHORTEST_TOKEN = 16
_OPEN_METHOD = "/grpc.health.v1.Health/Check"  # an orchestrator's probe carries no token


class Tokens:
    """From a file of lines `NAME TOKEN`. Only digests are kept, so a look-up's timing tells nothing of a token."""

    def __init__(self, path: Path) -> None:
        try:
            lines = path.read_text("utf-8-sig", "replace").splitlines()
        except OSError as error:
            raise UsageError(f"Cannot read the tokens in {path}: {error.strerror}. Check the path.") from error
        self._names: dict[bytes, str] = {}
        for number, line in enumerate(map(str.strip, lines), 1):
            if not line or line.startswith("#"):
                continue
            found = re.fullmatch(rf"([\w.@-]+)\s+({TOKEN_PATTERN})", line)
            if not found or len(found[2]) < _SHORTEST_TOKEN:
                raise UsageError(
                    f"{path} line {number} must be a client's name, a space, and a token of {_SHORTEST_TOKEN} or more "
                    "characters. Make one with: openssl rand -hex 32"
                )
            if self._names.setdefault(_digest(found[2]), found[1]) != found[1]:
                raise UsageError(f"{path} line {number} repeats another client's token. Give each its own.")
        if not self._names:
            raise UsageError(f"{path} holds no token. Add a line with a client's name, a space and its token.")

    def client(self, metadata: Iterable[Any] | None) -> str | None:
        """The name of whoever made a call."""
        scheme, _, token = str(dict(metadata or ()).get("authorization", "")).partition(" ")
        return self._names.get(_digest(token.strip())) if scheme.lower() == "bearer" else None


class TokenCheck(grpc.aio.ServerInterceptor):
    """Refuses a stranger before reading any of the request."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        if handler_call_details.method == _OPEN_METHOD or self._tokens.client(handler_call_details.invocation_metadata):
            return await continuation(handler_call_details)
        CALLS.labels("any", "unauthenticated").inc()
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(_requests: Any, context: Any) -> None:
    advice = "Set AFFECT_TOKEN, or send the metadata 'authorization: Bearer TOKEN'."
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, f"The token is missing or unknown. {advice}")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
