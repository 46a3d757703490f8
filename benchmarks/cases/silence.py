"""A quiet room, and a device that has no audio and is waiting for its remote."""

import asyncio
import os
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import sdk
from affect_export.evaluate import AlwaysReinterpret
from affect_runtime.bundle import DETECTOR_FILE
from affect_runtime.frontend import SAMPLE_RATE
from affect_runtime.onnx_session import open_session
from affect_runtime.ticks import TICKS_PER_S
from benchmarks.bench import Bench
from benchmarks.idling import idling
from benchmarks.machine import describe
from benchmarks.meter import Meter
from benchmarks.processes import apart
from benchmarks.pushing import Way, push_file
from benchmarks.report import Report, Row, Target, duration, scaling
from benchmarks.speech import pcm, quiet, sentences
from sdk.case import Case, Reply

_LENGTH_S, _PACED_S = 600, 20
_LIVE, _SHARE = Way(20), "% of a core"


class _Mute:
    def reinterpret(self, case: Case, deadline_s: float) -> Iterator[Reply]:
        threading.Event().wait(deadline_s)
        yield from ()


def _detector_s(model: sdk.Model) -> float:
    """The network alone, for a second of audio."""
    session, meter, ticks = open_session(model.path / DETECTOR_FILE), Meter(), 2000
    feed = {node.name: np.zeros(node.shape, np.float32) for node in session.get_inputs()}
    with meter.working():
        for _ in range(ticks):
            session.run(None, feed)
    return meter.cpu_s / ticks * TICKS_PER_S


def _paced(model: sdk.Model) -> list[float]:
    """The share of a core with a session, and with the sleeps alone. A core that has slept is slower."""
    data, size, shares = pcm(quiet(_PACED_S)), 2 * SAMPLE_RATE * _LIVE.chunk_ms // 1000, []
    chunks = [data[first : first + size] for first in range(0, len(data), size)]
    for hear in (sdk.StreamSession(model).push, len):
        meter = Meter()
        with meter.working():
            for chunk in chunks:
                time.sleep(_LIVE.chunk_ms / 1000)
                hear(chunk)
        shares.append(meter.cpu_s / _PACED_S)
    return shares


def _waiting(bench: Bench) -> str:
    model, loop = replace(bench.model(threads=2), policy=AlwaysReinterpret()), asyncio.new_event_loop()
    session, wait = sdk.AsyncStreamSession(model, remote=_Mute()), loop.run_until_complete
    wait(session.push(np.concatenate([next(sentences(bench)), quiet(1)])))
    assert session.pending
    used = idling(os.getpid(), lambda wait_s: wait(session.poll(wait_s)))
    wait(session.abandon())
    return f"A two-thread model, and an asyncio session that is waiting for its remote, take {used}."


def run(bench: Bench) -> Report:
    report, model, path, costs = Report(describe("onnxruntime", "numpy")), bench.model(), bench.scratch / "pcm", {}
    floor_s = _detector_s(model)
    for rate in (SAMPLE_RATE, 48_000):
        path.write_bytes(pcm(quiet(_LENGTH_S, rate)))
        tenths, whole, _, peak_mb = apart(push_file, bench, path, rate, [_LIVE])
        khz, large_s = f"{rate // 1000} kHz", whole[_LIVE].cpu_s
        costs[khz] = (tenths[_LIVE].cpu_s / 10, large_s)
        for pushes, share in ((tenths[_LIVE], 10), (whole[_LIVE], 1)):
            size, floor = f"{_LENGTH_S // share} s", f"the detector's network: {duration(floor_s * _LENGTH_S / share)}"
            report.rows.append(Row(f"20 ms, {khz}", size, pushes.times_s, pushes.cpu_s / share, peak_mb, floor))
        report.targets.append(Target(1, f"Silence, {khz}, unpaced", 100 * large_s / _LENGTH_S, 0.3, _SHARE))
    report.targets.append(scaling("silence", costs))
    paced, sleeps = _paced(model)
    report.targets.append(
        Target(1, "Silence in real time, less the caller's sleeps", 100 * (paced - sleeps), 0.3, _SHARE)
    )
    report.notes.append(f"In real time at 16 kHz, it takes {paced:.2%} of a core, and the sleeps alone {sleeps:.2%}.")
    report.notes.append(_waiting(bench))
    return report
