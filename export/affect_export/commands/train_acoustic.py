"""Train the larger whole-utterance model that gives second opinions."""

import argparse
from pathlib import Path

from affect_export.clips import read_clips
from affect_export.commands import add_labels, add_manifests, add_noise, require_toolchain, within


def add_options(parser: argparse.ArgumentParser) -> None:
    add_manifests(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the head to write, as safetensors")
    add_labels(parser)
    add_noise(parser)
    parser.add_argument(
        "--base", default="facebook/w2v-bert-2.0", help="a w2v-BERT or Whisper encoder (default: %(default)s)"
    )
    parser.add_argument("--encoder-layers", type=within(int, 1), default=10, metavar="N", help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    clips, noise = read_clips(args.manifests), read_clips(args.noise)
    require_toolchain()
    from affect_export.train_acoustic import train_acoustic
    from affect_export.train_loop import refuse_overwrite

    refuse_overwrite(args.out)
    train_acoustic(clips, args.base, args.encoder_layers, args.labels, noise).save(args.out)
    print(f"Wrote {args.out}.")
