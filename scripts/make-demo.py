"""Synthesises sdk/demo.opus with Piper's LJ Speech voice, whose recordings are in the public domain.

pip install piper-tts huggingface_hub av && python scripts/make-demo.py
"""

from pathlib import Path

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
LINES = (
    "Good morning, I would like to check in please.",
    "I have been waiting here for over an hour!",
    "That is wonderful news, thank you so much!",
)

voice = PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")))
rate = voice.config.sample_rate
parts = [np.zeros(rate // 2, np.float32)]
for line in LINES:
    parts += [0.5 * chunk.audio_float_array for chunk in voice.synthesize(line)]
    parts.append(np.zeros(rate, np.float32))

frame = av.AudioFrame.from_ndarray(np.concatenate(parts)[None], format="flt", layout="mono")
frame.sample_rate = rate
with av.open(str(Path(__file__).parents[1] / "sdk" / "demo.opus"), "w") as container:
    stream = container.add_stream("libopus", rate=48000, layout="mono", bit_rate=32000)
    container.mux([*stream.encode(frame), *stream.encode(None)])
