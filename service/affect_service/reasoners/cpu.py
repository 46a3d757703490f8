"""The reasoner that needs no GPU. The voice decides its label, and its rationale says only what it measured."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from affect_runtime.bundle import checksum
from affect_runtime.errors import RemoteError
from affect_runtime.frontend import SAMPLE_RATE, Floats
from affect_runtime.trajectory import softmax
from affect_service.acoustic import FORMAT, load_acoustic
from affect_service.reasoners import Deadline, Emit
from affect_service.reasoners.prosody import measure
from affect_service.reasoners.transcriber import Transcriber
from affect_service.voice_encoders import LONGEST_S
from sdk.case import Case, Explanation, Judgement

# Of the voice and the device, by the head's format, fitted on CREMA-D's valid speakers by benchmarks/fusion.py.
# A stored head keeps its pair: a bundle's threshold for `reliable` goes by a name that comes from the head alone.
_WEIGHTS = {1: (0.43, 0.43), 2: (0.75, 0.42), 3: (0.91, 0.24)}

_REMEMBERED, _REMEMBERED_CHARS = 4, 200
_TRANSCRIBER_WAIT_S = 1.0


def fuse(
    labels: Sequence[str],
    voice: Mapping[str, float],
    device: Sequence[float] | None,
    weights: tuple[float, float] = _WEIGHTS[FORMAT],
) -> Floats:
    """A weighted product of the two beliefs. A label that `voice` lacks keeps the device's probability."""
    known = np.array([label in voice for label in labels])
    prior = np.array(device or [1] * len(labels), np.float32) + 1e-6
    prior /= prior.sum()
    heard = np.log(np.array([voice[label] for label in labels if label in voice]) + 1e-9)
    voice_weight, device_weight = weights
    prior[known] = prior[known].sum() * softmax(voice_weight * heard + device_weight * np.log(prior[known]))
    return np.asarray(prior.clip(0, 1))


class CpuReasoner:
    def __init__(self, head_file: Path, transcriber: str | None) -> None:
        self._voice = load_acoustic(head_file)
        head = self._voice.head
        self.name, self.labels = f"cpu:{head.base}+{checksum(head_file)[:8]}", head.labels
        self._weights = _WEIGHTS[head.format]
        self._transcribe = Transcriber(transcriber) if transcriber else None
        # Two lines, so that no label waits behind another utterance's transcript.
        self._judging, self._transcribing = threading.Semaphore(), threading.Semaphore()
        self._hear(np.zeros(SAMPLE_RATE, np.float32), self.labels)  # the first call is several times slower

    def reinterpret(self, case: Case, deadline: Deadline, emit: Emit) -> None:
        self._check_labels(case)
        with deadline.turn(self._judging):
            voice = self._hear(case.audio, case.labels)
        device = case.trajectory[-1].probabilities if case.trajectory else None
        probabilities = dict(zip(case.labels, fuse(case.labels, voice, device, self._weights).tolist(), strict=True))
        label = max(probabilities, key=probabilities.__getitem__)
        emit(Judgement(label, probabilities, self.name))
        if case.wants_rationale or case.wants_memory:
            words = case.transcript
            # Under load the words are left out. Queueing for them would hold the slots that labels need.
            if self._transcribe and not words and self._transcribing.acquire(timeout=_TRANSCRIBER_WAIT_S):
                try:
                    words = self._transcribe(case.audio)
                finally:
                    self._transcribing.release()
            rationale = _rationale(case, voice, words) if case.wants_rationale else ""
            emit(Explanation(rationale, _memory(case, label, words) if case.wants_memory else ""))

    def _check_labels(self, case: Case) -> None:
        known = {label.casefold() for label in self.labels}
        shared = sum(label.casefold() in known for label in case.labels)
        if shared < (2 if case.trajectory else len(case.labels)):
            raise RemoteError(
                "failed_precondition",
                f"This reasoner knows only {', '.join(self.labels)}. For other labels, serve a head from "
                "`affect-export train-acoustic` with --acoustic-head, or use an Omni reasoner.",
            )

    def _hear(self, audio: Floats, labels: Sequence[str]) -> dict[str, float]:
        """The voice model's probability for those of `labels` that it knows."""
        pieces = np.array_split(audio, -(-len(audio) // (LONGEST_S * SAMPLE_RATE)))
        beliefs = [self._voice.probabilities(piece) for piece in pieces]
        mean = {label.casefold(): float(np.mean([belief[label] for belief in beliefs])) for label in self.labels}
        return {label: mean[label.casefold()] for label in labels if label.casefold() in mean}


def _rationale(case: Case, voice: dict[str, float], words: str) -> str:
    text = f"The voice model hears {_leaders(voice)}"
    if case.trajectory:
        device = dict(zip(case.labels, case.trajectory[-1].probabilities, strict=True))
        text += f"; the device heard {_leaders(device)}"
    if unknown := [label for label in case.labels if label not in voice]:
        text += f"; only the device can judge {', '.join(unknown)}"
    noted = _prosody(case)
    if words:
        noted.append(f'the words {"are" if case.transcript else "sound like"} "{_clipped(words)}"')
    return f"{text}. Also noted, but not weighed: {'; '.join(noted)}." if noted else f"{text}."


def _leaders(belief: Mapping[str, float]) -> str:
    return " and ".join(f"{label} {belief[label]:.0%}" for label in sorted(belief, key=belief.__getitem__)[:-3:-1])


def _prosody(case: Case) -> list[str]:
    now, noted = measure(case.audio), []
    if now.pitch_hz:
        noted.append(f"pitch is about {now.pitch_hz:.0f} Hz, over {now.range_semitones:.0f} semitones")
    if case.previous_audio is not None and abs(change_db := now.level_db - measure(case.previous_audio).level_db) >= 3:
        noted.append(f"it is {abs(change_db):.0f} dB {'louder' if change_db > 0 else 'quieter'} than the one before")
    return noted


def _clipped(words: str) -> str:
    line = " ".join(words.split())
    return line if len(line) <= _REMEMBERED_CHARS else line[:_REMEMBERED_CHARS] + "..."


def _memory(case: Case, label: str, words: str) -> str:
    """A line for each of the last few reinterpreted utterances."""
    line = _clipped(f"{case.speaker or 'Someone'} ({label}): {words}")
    return "\n".join([*map(_clipped, case.memory.splitlines()), line][-_REMEMBERED:])
