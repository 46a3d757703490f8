"""Times a bundle's steps over a 10 s utterance against stock transformers recomputing each prefix.

    python benchmarks/omni_step.py BUNDLE [--against CHECKPOINT] [--device auto] [--threads N]

It uses the GPU if the bundle's back end does: stock is then bf16, and the floor is the time to read the
weights once at that GPU's measured bandwidth. On a CPU stock is fp32. Stock is given the same features,
with no padding to 300 s and logits for the last position only.
"""

import argparse
import gc
import time
from pathlib import Path

import numpy as np
from machine import describe, memory_mb

import sdk
from affect_runtime.frontend import clip_power, log_mel
from affect_runtime.media import read_audio
from affect_runtime.ticks import TICK_FRAMES
from affect_runtime.tracker import Tracker, read_logits
from affect_runtime.weights import Weights
from sdk.cli import DEMO, add_model_options

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("bundle", type=Path)
parser.add_argument("--against", metavar="CHECKPOINT")
parser.add_argument("--repeats", type=int, help="default: 20 on a GPU, 1 on a CPU")
add_model_options(parser)
args = parser.parse_args()

POWER = clip_power(np.tile(read_audio(DEMO, 0.4), 2))[:1600]


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def follow(model, lengths):
    """Seconds and belief for each step of one utterance."""
    tracker = Tracker(model.manifest, model.backend)
    tracker.append(POWER[: lengths[-1]])
    return [timed(lambda frames: tracker.read(frames).probabilities, frames) for frames in lengths]


def late_against_early(model):
    """The steps at 3.5 s and 15.5 s both encode 1.5 s of an open block, so they can be repeated in turn."""
    trackers = {350: Tracker(model.manifest, model.backend), 1550: Tracker(model.manifest, model.backend)}
    for frames, tracker in trackers.items():
        tracker.append(POWER[:frames])
        tracker.read(frames - 100)
    return np.median([[timed(tracker.read, frames)[0] for frames, tracker in trackers.items()] for _ in range(5)], 0)


def bandwidth_floor_s(torch):
    source = torch.empty(2**29, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)

    def copy():
        target.copy_(source)
        torch.cuda.synchronize()

    bytes_per_s = 2 * source.nbytes / min(timed(copy)[0] for _ in range(10))
    return Weights(args.bundle).path.stat().st_size / bytes_per_s


model = sdk.load_model(args.bundle, args.device, args.threads)
manifest, on_gpu = model.manifest, model.device != "cpu"
lengths = [ticks * TICK_FRAMES for ticks in manifest.schedule.prefixes(100)]
repeats = args.repeats or (20 if on_gpu else 1)
print(f"{describe('onnxruntime')}, {args.threads} threads\n{model}")
print(f"bundle: {sum(path.stat().st_size for path in args.bundle.iterdir()) / 1e9:.2f} GB")
follow(model, lengths[:1])
runs = [follow(model, lengths) for _ in range(repeats)]
ours_s = np.median([[seconds for seconds, _ in run] for run in runs], 0)
print(f"ours:   {ours_s.sum():.3f} s for {len(lengths)} steps, median {1000 * np.median(ours_s):.1f} ms")
early_s, late_s = late_against_early(model)
print(f"steps:  {1000 * early_s:.1f} ms at 3.5 s, {1000 * late_s:.1f} ms at 15.5 s ({late_s / early_s - 1:+.1%})")
print(f"memory: {memory_mb() / 1000:.2f} GB at its peak on the host, loading included", flush=True)

if args.against:
    del model
    gc.collect()
    import torch

    from affect_export.checkpoint import Checkpoint

    torch.set_num_threads(args.threads)
    stock = Checkpoint(args.against, labels=manifest.labels).reference(torch.bfloat16 if on_gpu else torch.float32)
    stock.to("cuda" if on_gpu else "cpu")

    @torch.inference_mode()
    def recompute(frames):
        features = manifest.front_end.features(log_mel(POWER[:frames], manifest.front_end.mels))
        return read_logits(stock([features])[0].cpu().numpy(), manifest).probabilities

    print(describe("torch", "transformers"))
    recompute(lengths[0])
    stock_runs = [[timed(recompute, frames) for frames in lengths] for _ in range(repeats)]
    stock_s = np.median([[seconds for seconds, _ in run] for run in stock_runs], 0)
    error = max(np.abs(ours - theirs).max() for (_, ours), (_, theirs) in zip(runs[0], stock_runs[0], strict=True))
    print(f"stock:  {stock_s.sum():.3f} s, median {1000 * np.median(stock_s):.1f} ms")
    print(f"ratio:  {stock_s.sum() / ours_s.sum():.1f} times as fast, with beliefs within {error:.4f}")
    if on_gpu:
        floor_s, gpu = bandwidth_floor_s(torch), torch.cuda.get_device_name()
        print(f"floor:  {1000 * floor_s:.2f} ms on {gpu}; ours is {np.median(ours_s) / floor_s:.1f} times it")
