"""When the belief model runs during an utterance."""

from dataclasses import dataclass

from affect_runtime.errors import UsageError
from affect_runtime.ticks import to_ticks


@dataclass(frozen=True)
class Schedule:
    """The defaults are the paper's. Times are rounded to ticks of 0.1 s."""

    first_s: float = 1.5
    stride_s: float = 1.0
    cap_s: float = 16.0
    """The longest utterance. It sizes the KV cache."""

    def __post_init__(self) -> None:
        if not (0.1 <= self.first_s <= self.cap_s and self.stride_s >= 0.1 and 1 <= self.cap_s <= 120):
            raise UsageError(f"{self} needs steps of 0.1 s or more, within a cap of 1 to 120 s.")

    def is_step(self, ticks: int) -> bool:
        since_first = ticks - to_ticks(self.first_s)
        return since_first >= 0 and since_first % to_ticks(self.stride_s) == 0

    def prefixes(self, ticks: int) -> list[int]:
        """The length in ticks of each prefix of an utterance, the whole included."""
        return [*filter(self.is_step, range(1, ticks)), ticks]
