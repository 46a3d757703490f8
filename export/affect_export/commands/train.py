"""Train a belief model. The same command continues an interrupted run."""

import argparse
from dataclasses import replace
from pathlib import Path

from affect_export.clips import read_clips
from affect_export.commands import add_labels, add_manifests, add_noise, require_toolchain, within


def add_options(parser: argparse.ArgumentParser) -> None:
    add_manifests(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the checkpoint to write")
    add_labels(parser)
    add_noise(parser)
    parser.add_argument(
        "--base", help="a Whisper model, by hub name or folder (default: openai/whisper-base)"
    )
    parser.add_argument(
        "--encoder-layers", type=within(int, 1), metavar="N", help="Whisper layers kept (default: 2)"
    )
    parser.add_argument(
        "--sampled-prefixes",
        type=within(int, 0),
        metavar="N",
        help="prefixes drawn from each utterance in an epoch; 0 is all (default: 1)",
    )
    parser.add_argument(
        "--no-augment", dest="augment", action="store_false", default=None, help="use clips as recorded"
    )
    parser.add_argument("--epochs", type=within(int, 1), metavar="N")
    parser.add_argument("--batch-size", type=within(int, 1), metavar="N", help="utterances on each device")
    parser.add_argument("--learning-rate", type=within(float, 1e-9, 1), metavar="RATE")
    parser.add_argument("--seed", type=within(int, 0), metavar="N")
    parser.add_argument("--licence", metavar="TEXT", help="recorded in the checkpoint and its bundles")


def run(args: argparse.Namespace) -> None:
    clips, noise = read_clips(args.manifests), read_clips(args.noise)
    require_toolchain()
    from affect_export.train import Recipe, train

    given = {name: value for name, value in vars(args).items() if value is not None}
    recipe = Recipe()
    optimisation = replace(
        recipe.optimisation, **{name: given[name] for name in vars(recipe.optimisation) if name in given}
    )
    recipe = replace(
        recipe, optimisation=optimisation, **{name: given[name] for name in vars(recipe) if name in given}
    )
    train(clips, args.out, recipe, noise)
    print(f"Wrote {args.out}. Next: affect-export bundle {args.out} --out BUNDLE")
