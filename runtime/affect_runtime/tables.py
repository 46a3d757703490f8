"""The arrays that calibration measured, as one file in the bundle."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np

from affect_runtime.familiarity import Familiarity
from affect_runtime.frontend import Floats
from affect_runtime.rehearsal import Rehearsal


class Tables(NamedTuple):
    familiarity: Familiarity
    rehearsal: Rehearsal
    typical_scores: Floats | None
    """For `Adaptation`, if calibration measured them."""

    @classmethod
    def load(cls, path: Path) -> "Tables":
        with np.load(path, allow_pickle=False) as stored:
            arrays = {"patiences": np.ones_like(stored["softenings"]), **stored}
        return cls(
            Familiarity(*(arrays[name] for name in Familiarity._fields)),
            Rehearsal(*(arrays[name] for name in Rehearsal._fields)),
            arrays.get("typical_scores"),
        )

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        arrays = self.familiarity._asdict() | self.rehearsal._asdict()
        if self.typical_scores is not None:
            arrays["typical_scores"] = self.typical_scores
        np.savez_compressed(file, **arrays)
        return file.getvalue()
