"""A bundle that escalates every utterance whatever its weights hear, and media to escalate."""

import shutil
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import onnx.parser

from affect_runtime.bundle import BUILTIN, Calibration, open_bundle
from sdk.case import Case, Step
from support.audio import RATE, speech

_HEADS = """
<ir_version: 8, opset_import: ["" : 17]>
heads (float[1, n] state, float[1, 3] costs) => (float[1] risk, float[1] gain, float[1, 3] actions) {
    risk = Constant <value = float[1] {0.5}> ()
    gain = Constant <value = float[1] {0.3}> ()
    actions = Constant <value = float[1, 3] {0.3, 0.1, 0.6}> ()
}
"""


def write_unsure_bundle(folder, second_model="openai:measured"):
    """The built-in model, choosing the remote as soon as it hears speech, or else committing."""
    shutil.copytree(BUILTIN, folder, dirs_exist_ok=True)
    onnx.save(onnx.parser.parse_model(_HEADS), folder / "unsure.onnx")
    calibration = Calibration("unsure.onnx", 1.0, 0.1, second_model, remote_reliable_risk=0.25)
    replace(open_bundle(folder), calibration=calibration).with_files(folder, "unsure.onnx").save(folder)
    return folder


def a_case(**changes):
    case = Case(("anger", "joy"), speech()[RATE // 2 : 2 * RATE], [Step(0.5, [0.6, 0.4]), Step(1.5, [0.45, 0.55])])
    return replace(case, **changes)


def grey(level, width=640, height=360):
    return np.full((height, width, 3), level, np.uint8)


def write_film(path, samples=None, fps=10, size=(640, 360), aspect=1):
    """The picture's brightness is 20 times the time in seconds."""
    samples = speech() if samples is None else samples
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", rate=fps, width=size[0], height=size[1])
        video.codec_context.sample_aspect_ratio = Fraction(aspect)
        audio = container.add_stream("flac", rate=RATE, layout="mono")
        sound = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        sound.sample_rate, sound.pts = RATE, 0
        for number in range(round(len(samples) / RATE * fps)):
            picture = av.VideoFrame.from_ndarray(grey(min(20 * number // fps, 255), *size), format="rgb24")
            container.mux(video.encode(picture))
        container.mux([*video.encode(None), *audio.encode(sound), *audio.encode(None)])
    return path
