"""Train a belief model. The same command continues an interrupted run."""

import argparse
from pathlib import Path

from affect_export.clips import read_clips
from affect_export.commands import add_labels, add_manifests, add_noise, require_toolchain, within


def add_options(parser: argparse.ArgumentParser) -> None:
    add_manifests(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the checkpoint to write")
    add_labels(parser)
    add_noise(parser)
    parser.add_argument(
        "--base",
        help="Whisper for a small model, or Qwen2.5-Omni for LoRA; a hub name or folder (default: openai/whisper-base)",
    )
    parser.add_argument("--encoder-layers", type=within(int, 1), metavar="N", help="Whisper layers kept (default: 2)")
    parser.add_argument(
        "--sampled-prefixes",
        type=within(int, 0),
        metavar="N",
        help="prefixes drawn from each utterance in an epoch; 0 is all (default: 1, or 0 for Omni)",
    )
    parser.add_argument(
        "--augment",
        action=argparse.BooleanOptionalAction,
        help="vary voice, room and microphone (default: on, or off for Omni)",
    )
    parser.add_argument("--epochs", type=within(int, 1), metavar="N")
    parser.add_argument("--batch-size", type=within(int, 1), metavar="N", help="utterances on each device")
    parser.add_argument("--learning-rate", type=within(float, 1e-9, 1), metavar="RATE")
    parser.add_argument("--seed", type=within(int, 0), metavar="N")
    parser.add_argument("--licence", metavar="TEXT", help="recorded in the checkpoint and its bundles")


def run(args: argparse.Namespace) -> None:
    clips, noise = read_clips(args.manifests), read_clips(args.noise)
    require_toolchain()
    from affect_export.train import default_recipe, train

    train(clips, args.out, default_recipe(args.base).changed(**vars(args)), noise)
    print(f"Wrote {args.out}. Next: affect-export bundle {args.out} --out BUNDLE")
