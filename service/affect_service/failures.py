"""Turns any error into a status that is safe to send and to log."""

import logging
import traceback

from affect_runtime.errors import AudioError, LimitError, RemoteError, UsageError

log = logging.getLogger("affect-serve")


def as_status(error: Exception) -> RemoteError:
    if isinstance(error, RemoteError):
        return error
    if isinstance(error, UsageError | AudioError):
        return RemoteError("out_of_range" if isinstance(error, LimitError) else "invalid_argument", str(error))
    # An unforeseen error's message may quote a transcript, so only its type and place are kept.
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return RemoteError("internal", f"The service failed with {type(error).__name__}. Its log says where.")
