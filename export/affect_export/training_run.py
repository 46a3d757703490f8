"""The data and settings of one run of `train`, checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from affect_export.augment import Backgrounds, Rng
from affect_export.clips import Clip
from affect_export.metrics import uar
from affect_export.prefixes import PrefixSet, utterance_mel
from affect_export.recipe import Recipe
from affect_export.task import Task
from affect_export.utterances import load_utterances
from affect_runtime.frontend import Floats

_REPORT_CLIPS = 400


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    labels: tuple[str, ...]
    rows: Sequence[Clip]
    valid_rows: Sequence[Clip]
    noise: Sequence[Clip]
    out: Path
    identity: str

    def answers(self, clips: Sequence[Clip]) -> list[int]:
        return [self.labels.index(clip.label) for clip in clips]

    def prefix_set(self, task: Task, sampled: int, rng: Rng) -> PrefixSet:
        backgrounds = Backgrounds([clip.audio() for clip in self.noise], rng) if self.recipe.augment else None
        utterances = list(zip(load_utterances(self.rows), self.answers(self.rows), strict=True))
        return PrefixSet(task, utterances, sampled, backgrounds)

    def progress(self, task: Task, rng: Rng) -> tuple[list[Floats], Callable[[Sequence[Tensor]], str]]:
        """The features of some valid utterances, and what to say of their logits."""
        chosen = [self.valid_rows[i] for i in sorted(rng.permutation(len(self.valid_rows))[:_REPORT_CLIPS].tolist())]

        def describe(logits: Sequence[Tensor]) -> str:
            guesses = [int(row[: len(self.labels)].argmax()) for row in logits]
            return f"valid UAR {uar(self.answers(chosen), guesses):.1f}" if chosen else ""

        return [task.front_end.features(utterance_mel(one, task)) for one in load_utterances(chosen)], describe
