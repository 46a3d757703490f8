"""Starts the benchmarks' own `affect-serve`, on loopback."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def serving(*options: str, listen: str = "127.0.0.1:0") -> Iterator[tuple[subprocess.Popen[str], str]]:
    """The process and its address, once it listens."""
    command = [sys.executable, "-m", "affect_service.cli", "--reasoner=cpu", f"--listen={listen}", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            found = re.match(r"Listening on (\S+)", process.stdout.readline())
            if not found:
                sys.exit(f"The server did not start. Run it to see why: {' '.join(command)}")
            yield process, found[1]
        finally:
            process.kill()
