"""The paper's 13 emotions: how people word them, and how each sounds to a model that knows six."""

from collections.abc import Mapping, Sequence

import numpy as np

from affect_runtime.frontend import Floats
from sdk.moments import EMOTIONS

WORDINGS = {
    "anger": "angry, anger, furious, mad, annoyed, irritated, enraged, livid, irate, cross, fuming, seething, hostile,"
    " snaps, snapped, snapping, yelling, shouting, barking, snarling, lost their temper, loses it, blows up, heated,"
    " fed up, frustrated, outraged, aggressive, argument, quarrel, ticked off, worked up, raised voice, harsh,"
    " through gritted teeth, bad-tempered, lashing out, angrily",
    "anticipation": "anticipation, eager, expectant, can't wait, looking forward, suspense, hopeful, impatient,"
    " bracing, build-up, counting down",
    "disgust": "disgust, disgusted, grossed out, gross, revolted, repulsed, sickened, nauseated, queasy, distaste,"
    " contempt, disdain, sneering, scornful, yuck, icky, loathing, put off, wrinkled nose, curled lip, smelled"
    " something foul, bad taste, turned their stomach, appalled, revulsion, repelled, ugh",
    "fear": "fear, afraid, scared, frightened, fearful, terrified, nervous, anxious, panicked, panicking, worried,"
    " uneasy, on edge, spooked, trembling, shaky, quivering, jittery, tense, dread, petrified, rattled, alarmed,"
    " freaking out, threatened, in danger, jumpy, nervously",
    "horror": "horror, horrified, horrifying, creepy, nightmarish, gruesome, chilling, eerie, sinister, ghastly",
    "joy": "joy, happy, cheerful, delighted, glad, excited, thrilled, laughing, smiling, grinning, upbeat, beaming,"
    " elated, chirpy, bubbly, in a good mood, in high spirits, over the moon, playful, funny, celebrating, gleeful,"
    " pleased, enthusiastic, perky, sunny, lighthearted, happily, brightly",
    "love": "love, loving, affectionate, tender, romantic, adoring, fond, kissing, hugging, heartwarming, flirting",
    "neutral": "neutral, calm, flat, matter-of-fact, deadpan, monotone, emotionless, no emotion, without feeling,"
    " no particular feeling, plain, indifferent, level voice, even tone, casual, businesslike, unbothered, composed,"
    " detached, expressionless, ordinary voice, stating a fact, offhand, calmly, flatly",
    "pride": "pride, proud, triumphant, boasting, bragging, smug, cocky, showing off, victorious, gloating",
    "sadness": "sad, sadness, unhappy, crying, tearful, close to tears, sobbing, heartbroken, miserable, gloomy,"
    " depressed, dejected, downcast, sorrowful, mournful, grieving, glum, feeling down, feeling low, feeling blue,"
    " melancholy, defeated, hopeless, disappointed, lonely, regretful, heavy heart, choked up, forlorn, sadly",
    "satisfaction": "satisfaction, satisfied, contented, relieved, relief, fulfilled, at ease, relaxed, savouring",
    "surprise": "surprise, surprised, shocked, astonished, amazed, stunned, startled, taken aback, caught off guard,"
    " unexpected, disbelief, gasps, jaw drops, twist",
    "trust": "trust, trusting, reassuring, comforting, confiding, loyal, supportive, relies on, has faith",
}

# Our own reading, not a measurement: the voice model has never been labelled with the other seven.
_SOUNDS_LIKE = {
    "anticipation": {"joy": 0.4, "neutral": 0.3, "fear": 0.3},
    "horror": {"fear": 0.8, "disgust": 0.2},
    "love": {"joy": 0.4, "neutral": 0.35, "sadness": 0.25},
    "pride": {"joy": 0.5, "neutral": 0.35, "anger": 0.15},
    "satisfaction": {"joy": 0.5, "neutral": 0.5},
    "surprise": {"fear": 0.45, "joy": 0.4, "anger": 0.15},
    "trust": {"neutral": 0.7, "joy": 0.2, "sadness": 0.1},
}

HEARD = np.array([emotion not in _SOUNDS_LIKE for emotion in EMOTIONS])
"""Which of the emotions the voice model has a label for."""


def voice_support(voices: Sequence[Mapping[str, float]]) -> Floats:
    """For each emotion, how much likelier than chance these utterances make it. With none, all are 1."""
    if not voices:
        return np.ones(len(EMOTIONS), np.float32)
    labels = list(voices[0])
    # One speaker's utterances err alike, so each further one counts for less.
    logs = np.log([[voice[label] + 1e-4 for label in labels] for voice in voices]).sum(0) / len(voices) ** 0.5
    belief = dict(zip(labels, np.exp(logs) / np.exp(logs).mean(), strict=True))
    sounds = [_SOUNDS_LIKE.get(emotion, {emotion: 1.0}) for emotion in EMOTIONS]
    return np.array([sum(share * belief[label] for label, share in sound.items()) for sound in sounds], np.float32)
