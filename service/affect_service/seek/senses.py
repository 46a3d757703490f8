"""Whether a query recalls something said or something seen, as the other sense can only match it by chance."""

from functools import cached_property

from affect_runtime.frontend import Floats
from affect_service.seek.encoders import SentenceEncoder

_SAID = (
    "someone admits to a mistake, she explains why she left, an argument about money, he asks for a favour,"
    " they talk about their childhood, a warning not to trust him, the news that a friend is ill,"
    " she promises to come back, he lies about where he was, a joke about the boss, she accuses him of cheating,"
    " they agree on a plan, an excuse for being late, he finds out that he was fired, she refuses the offer,"
    " a complaint about the neighbours"
)
_SEEN = (
    "a man in a red coat, a wide shot of mountains at dawn, someone runs down a corridor,"
    " a close-up of a frightened face, a cluttered room lit by candles, a truck crashes through a fence,"
    " two people wrestle on the floor, a bird flies over the water, a woman with long hair stares out of a window,"
    " a glowing machine full of wires, a crowd in a sunny square, he picks up a box and throws it,"
    " smoke rises from a burning house, a child hides behind a tree, a dark alley in the rain,"
    " she smiles and waves from a boat"
)
_EITHER = -0.1  # the place between the two that favours neither


class Senses:
    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder

    @cached_property
    def _typical(self) -> list[Floats]:
        return [self._encoder(examples.split(", ")).mean(0) for examples in (_SAID, _SEEN)]

    def spokenness(self, description: str) -> float:
        """About 1 for the examples that are said, and -1 for those that are seen."""
        said, seen = self._typical
        axis = said - seen
        return float((2 * self._encoder([description])[0] - said - seen) @ axis / (axis @ axis)) - _EITHER
