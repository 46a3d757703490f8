"""What a belief checkpoint was trained to answer, kept beside its weights as affect.json."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from affect_runtime.errors import DataError
from affect_runtime.frontend import FrontEnd
from affect_runtime.schedule import Schedule

TASK_FILE = "affect.json"
FORMAT = 1


def check_labels(labels: Sequence[str]) -> tuple[str, ...]:
    if len(labels) < 2 or len({label.casefold() for label in labels if label}) < len(labels):
        raise DataError(f"A model needs two or more different labels, and these are: {', '.join(labels)}.")
    return tuple(labels)


@dataclass(frozen=True)
class Task:
    """The model reads prompt_ids, the audio tokens, then suffix_ids, and its next token is the answer."""

    labels: tuple[str, ...]
    prompt_ids: tuple[int, ...]
    suffix_ids: tuple[int, ...]
    answer_ids: tuple[int, ...]
    """One token a label. One more, if present, answers "not speech"."""
    front_end: FrontEnd
    schedule: Schedule
    licence: str = "unstated"
    provenance: dict[str, Any] = field(default_factory=dict)

    @property
    def has_veto(self) -> bool:
        return len(self.answer_ids) > len(self.labels)

    def save(self, folder: Path) -> None:
        (folder / TASK_FILE).write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=1), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Task":
        path = folder / TASK_FILE
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format") > FORMAT:
                raise DataError(f"{folder} was written by a newer affect-sdk. Upgrade to use it.")
            fields |= {key: tuple(value) for key, value in fields.items() if isinstance(value, list)}
            fields |= {
                "front_end": FrontEnd(**fields["front_end"]),
                "schedule": Schedule(**fields["schedule"]),
            }
            return cls(**fields)
        except (OSError, json.JSONDecodeError, KeyError, TypeError) as error:
            raise DataError(
                f"Cannot read {path}: {error}. Pass a folder that `affect-export train` finished."
            ) from error
