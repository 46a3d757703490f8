"""The emotion that an event implies: a gunfight is seldom neutral, though no word of it is a feeling."""

from functools import cached_property

import numpy as np

from affect_runtime.frontend import Floats
from affect_runtime.trajectory import softmax
from affect_service.seek.encoders import SentenceEncoder
from affect_service.seek.intent import nearness
from sdk.moments import EMOTIONS

_TYPICAL = {
    "anger": "a heated argument, a violent fight, someone shouts at another, an attack in revenge",
    "anticipation": "a tense wait before something happens, getting ready for action, a countdown to a start,"
    " someone sneaks up and watches",
    "disgust": "something rotten and slimy, someone recoils from a smell, filth and vermin, blood and guts",
    "fear": "someone is in danger, people flee from an attacker, someone is threatened with a weapon,"
    " someone is trapped and helpless",
    "horror": "a monster in the dark, a gruesome discovery, a corpse, a haunted place",
    "joy": "people laugh together, a party with dancing, children at play, a joke",
    "love": "a kiss, an embrace, a parent holds a baby, a romantic date",
    "neutral": "an ordinary street, a quiet room, someone does everyday work, a calm landscape",
    "pride": "a winner is cheered, a hero stands tall, someone receives an award, someone shows off a skill",
    "sadness": "someone cries, a funeral, a painful goodbye, someone sits alone after a loss",
    "satisfaction": "a job is finished at last, someone relaxes after work, someone enjoys a meal, a plan has worked",
    "surprise": "something suddenly appears, someone stares with an open mouth, a secret is revealed,"
    " an unexpected crash",
    "trust": "a handshake, someone comforts a friend, someone is helped up, a promise between partners",
}
_BY_CHANCE = 0.5  # a plain object has about this likeness to some event
_SHARPNESS = 10.0


class Situations:
    def __init__(self, encoder: SentenceEncoder) -> None:
        self._encoder = encoder

    @cached_property
    def _typical(self) -> list[Floats]:
        return [self._encoder(_TYPICAL[emotion].split(", ")) for emotion in EMOTIONS]

    def support(self, description: str) -> Floats:
        """For each emotion, how much likelier than chance the event makes it."""
        near = self._encoder.likeness(nearness(self._encoder([description]), self._typical)[0])
        return np.asarray(len(EMOTIONS) * softmax(_SHARPNESS * near.clip(min=_BY_CHANCE)))
