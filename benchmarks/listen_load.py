"""Real-time `Listen` streams against a default server on this machine.

    python benchmarks/listen_load.py MANIFEST [--streams 32 320] [--seconds 40]

Each stream sends 100 ms chunks: the speech of the manifest's valid clips, each followed by as long a silence.
An event's lag runs from the real time of its `at` until it is read. That includes the 100 ms chunk that completes
its tick, and any lateness of this sender. A refused stream tries again every second.
"""

import argparse
import asyncio
import math
import time
from collections import Counter
from pathlib import Path

import grpc
import numpy as np
from machine import describe, memory_mb
from serving import serving

import sdk
from affect_export.clips import read_clips, select_some
from affect_runtime.frontend import SAMPLE_RATE
from sdk.stubs import affect_pb2 as pb
from sdk.stubs.affect_pb2_grpc import AffectStub

CHUNK_S = 0.1

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("manifest", type=Path)
parser.add_argument("--streams", type=int, nargs="+", default=[32, 320])
parser.add_argument("--seconds", type=float, default=40)
args = parser.parse_args()
rng = np.random.default_rng(0)


def half_speech():
    parts = []
    for clip in rng.choice(select_some(read_clips([args.manifest]), "valid"), 60):
        audio = clip.audio()
        for end in sdk.StreamSession().run(audio):
            if isinstance(end, sdk.SpeechEnded) and end.reason != "not_speech":
                parts += [speech := audio[round(end.start * SAMPLE_RATE) : round(end.end * SAMPLE_RATE)], 0 * speech]
    data, size = (np.concatenate(parts).clip(-1, 1) * 32767).astype("<i2").tobytes(), round(2 * CHUNK_S * SAMPLE_RATE)
    return [pb.ListenRequest(audio=data[first : first + size]) for first in range(0, len(data) - size, size)]


async def call(stub, until, lags_s, counts):
    started, first = time.monotonic(), rng.integers(len(chunks))

    async def requests():
        yield pb.ListenRequest(config={"encoding": pb.ENCODING_PCM_S16LE, "sample_rate": SAMPLE_RATE})
        for number in range(math.floor((until - started) / CHUNK_S)):
            await asyncio.sleep(started + (number + 1) * CHUNK_S - time.monotonic())
            yield chunks[(first + number) % len(chunks)]

    async for response in stub.Listen(requests()):
        counts[kind := response.WhichOneof("event")] += 1
        if kind != "ready":
            lags_s.append(time.monotonic() - started - getattr(response, kind).at)


async def client(address, until, lags_s, refusals_s, counts):
    await asyncio.sleep(rng.random())
    async with grpc.aio.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        while (asked := time.monotonic()) < until - 1:
            try:
                return await call(AffectStub(channel), until, lags_s, counts)
            except grpc.aio.AioRpcError as error:
                counts[error.code().name] += 1
                refusals_s.append(time.monotonic() - asked)
                await asyncio.sleep(1)


async def measure(server, address, streams):
    lags_s, refusals_s, counts, memory = [], [], Counter(), []
    until = time.monotonic() + args.seconds
    clients = asyncio.gather(*(client(address, until, lags_s, refusals_s, counts) for _ in range(streams)))
    for _ in range(4):
        await asyncio.sleep(args.seconds / 4 - 0.1)
        memory.append(round(memory_mb("VmRSS", server.pid)))
    await clients
    p50, p99, worst = np.percentile(lags_s, [50, 99, 100]) * 1000
    print(f"{streams} clients: lag p50 {p50:.0f} ms, p99 {p99:.0f} ms, worst {worst:.0f} ms; server MB {memory}")
    print(f"  {dict(counts)}", f"refusal p99 {np.percentile(refusals_s, 99) * 1000:.0f} ms" if refusals_s else "")


print(describe("grpcio", "onnxruntime"))
chunks = half_speech()
with serving() as (server, address):
    print(f"idle server: {memory_mb('VmRSS', server.pid):.0f} MB")
    for streams in args.streams:
        asyncio.run(measure(server, address, streams))
