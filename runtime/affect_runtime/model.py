"""A loaded bundle."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path

from affect_runtime.adaptation import Adaptation
from affect_runtime.backends import open_backend
from affect_runtime.backends.base import Backend
from affect_runtime.bundle import BUILTIN, DETECTOR_FILE, Manifest, open_bundle
from affect_runtime.detector import Detector
from affect_runtime.goals import Goals
from affect_runtime.pcm import whole_number
from affect_runtime.planning import Plan, make_plan
from affect_runtime.policy import Costs, LearnedPolicy, Policy, UncalibratedPolicy
from affect_runtime.tables import Tables
from affect_runtime.tracker import Tracker


@dataclass(frozen=True, eq=False)
class Model:
    """Immutable. Any number of sessions, on any threads, may share one."""

    path: Path
    manifest: Manifest = field(repr=False)
    backend: Backend = field(repr=False)
    detector: Detector = field(repr=False)
    policy: Policy = field(repr=False)
    tables: Tables | None = field(default=None, repr=False)

    def __str__(self) -> str:
        state = "calibrated" if self.calibrated else "uncalibrated, so no decision is reliable"
        return f"{self.path} on {self.device} ({self.manifest.precision}, {state})"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.manifest.labels

    @property
    def device(self) -> str:
        """The back end in use."""
        return self.backend.name

    @property
    def calibrated(self) -> bool:
        """An uncalibrated model decides at the end of each utterance and never claims `reliable`."""
        return self.manifest.calibration is not None

    def new_tracker(self) -> Tracker:
        return Tracker(self.manifest, self.backend, self.tables.familiarity if self.tables else None)

    def new_adaptation(self) -> Adaptation | None:
        typical = self.tables.typical_scores if self.tables else None
        return None if typical is None else Adaptation(typical)

    def plan(self, costs: Costs, goals: Goals, remote: bool) -> Plan:
        """Raises `UsageError` for a goal that this model cannot meet."""
        return self._plans(costs, goals, remote)

    @cached_property
    def _plans(self) -> Callable[[Costs, Goals, bool], Plan]:
        """A plan replays the calibration many times, and sessions mostly ask for the same few."""
        rehearsal = self.tables.rehearsal if self.tables else None
        return lru_cache(64)(partial(make_plan, self.manifest.calibration, rehearsal))


def load_model(
    path: str | os.PathLike[str] | None = None,
    device: str = "auto",
    threads: int = 1,
    *,
    detector: str | os.PathLike[str] | None = None,
) -> Model:
    """Load a bundle, or the built-in model. `detector` is a Silero VAD ONNX file to use in place of its own."""
    folder = BUILTIN if path is None else Path(path)
    threads = whole_number("threads", threads, 1, 1024)
    manifest = open_bundle(folder)
    speech_detector = Detector(folder / DETECTOR_FILE if detector is None else Path(detector))
    backend, calibration = open_backend(folder, manifest, device, threads), manifest.calibration
    policy = (
        LearnedPolicy(backend.open_heads(folder / calibration.heads_file), calibration)
        if calibration
        else UncalibratedPolicy()
    )
    tables = Tables.load(folder / calibration.tables_file) if calibration and calibration.tables_file else None
    return Model(folder, manifest, backend, speech_detector, policy, tables)
