"""What the benchmarks report about the machine."""

import re
from importlib.metadata import version
from pathlib import Path


def describe(*packages: str) -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return ", ".join([name[1] if name else "unnamed CPU", *(f"{package} {version(package)}" for package in packages)])


def memory_mb(field: str = "VmHWM", pid: int | str = "self") -> float:
    """A process's peak resident memory, or with "VmRSS" its present one. Linux only."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6
