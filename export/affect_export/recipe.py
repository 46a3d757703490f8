"""The settings of a training run, and their defaults for each kind of base model."""

from dataclasses import dataclass, field, replace
from typing import Any

from affect_service.reasoners import OMNI_7B

BUILTIN_BASE = "builtin"
TRACE_LABELS = ("neutral", "anger", "anxiety", "sadness", "joy", "surprise", "embarrassment")


@dataclass(frozen=True)
class Optimisation:
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.01
    warmup: float = 0.05
    max_gradient_norm: float = 1.0
    seed: int = 0


@dataclass(frozen=True)
class Recipe:
    base: str
    optimisation: Optimisation
    sampled_prefixes: int
    """Prefixes drawn from each utterance: in each epoch for Omni, once for the small model. 0 uses all of them."""
    augment: bool
    encoder_layers: int | None = None
    """Of a Whisper base."""
    labels: tuple[str, ...] | None = None
    """Rows with other labels are left out. None takes every label of the training rows."""
    licence: str | None = None
    teacher: str | None = field(default=None, repr=False)
    """An acoustic head, whose beliefs soften the labels."""

    def changed(self, **settings: Any) -> "Recipe":
        """With those of `settings` that are not None and name a field here or in `optimisation`."""

        def own(part: Any) -> dict[str, Any]:
            return {name: settings[name] for name in vars(part) if settings.get(name) is not None}

        return replace(self, **own(self), optimisation=replace(self.optimisation, **own(self.optimisation)))

    @classmethod
    def from_provenance(cls, provenance: dict[str, Any]) -> "Recipe":
        fields = provenance["recipe"]
        return cls(
            **fields | {"labels": tuple(fields["labels"]), "optimisation": Optimisation(**fields["optimisation"])}
        )


SMALL = Recipe("openai/whisper-base", Optimisation(30, 32, 2e-3, weight_decay=0.1), 8, augment=True, encoder_layers=2)
SMALL_ADAPTED = Recipe(BUILTIN_BASE, Optimisation(30, 32, 1e-3, weight_decay=0.1), 8, augment=True)
OMNI = Recipe("Qwen/Qwen2.5-Omni-3B", Optimisation(10, 4, 8e-6), 0, augment=False)  # TRACE's Appendix E
REINTERPRETER = Recipe(OMNI_7B, OMNI.optimisation, 0, augment=False)  # batches of 2, accumulated twice
