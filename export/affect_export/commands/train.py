"""Train a belief model or the reinterpreter. The same command continues an interrupted run."""

import argparse
from pathlib import Path

import sdk
from affect_export.clips import read_clips
from affect_export.commands import add_labels, add_manifests, add_noise, require_toolchain, within
from affect_export.recipe import REINTERPRETER, SMALL
from sdk.options import add_switches, chosen_escalation

_BELIEF_ONLY = ("noise", "encoder_layers", "sampled_prefixes", "augment", "licence", "teacher")


def add_options(parser: argparse.ArgumentParser) -> None:
    add_manifests(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the checkpoint to write")
    add_labels(parser)
    add_noise(parser)
    parser.add_argument(
        "--base",
        help="builtin to adapt the built-in model; or a hub name or folder: Whisper for a new small model, Omni "
        f"for LoRA (default: {SMALL.base})",
    )
    parser.add_argument("--encoder-layers", type=within(int, 1), metavar="N", help="Whisper layers kept (default: 2)")
    parser.add_argument(
        "--sampled-prefixes",
        type=within(int, 0),
        metavar="N",
        help="prefixes drawn from each utterance; 0 is all (default: 8, or 0 for Omni)",
    )
    parser.add_argument(
        "--augment",
        action=argparse.BooleanOptionalAction,
        help="vary room, noise and microphone (default: on, or off for Omni)",
    )
    parser.add_argument("--teacher", metavar="FILE", help="from train-acoustic; the small model learns from it too")
    parser.add_argument("--epochs", type=within(int, 1), metavar="N")
    parser.add_argument("--batch-size", type=within(int, 1), metavar="N", help="utterances on each device")
    parser.add_argument("--learning-rate", type=within(float, 1e-9, 1), metavar="RATE")
    parser.add_argument("--seed", type=within(int, 0), metavar="N")
    parser.add_argument("--licence", metavar="TEXT", help="recorded in the checkpoint and its bundles")
    group = parser.add_argument_group("the service's reasoner")
    group.add_argument(
        "--reinterpreter",
        action="store_true",
        help=f"train its LoRA, also from the columns rationale and summary (default --base: {REINTERPRETER.base})",
    )
    group.add_argument("--model", metavar="DIR", help="the device's bundle, for its labels and belief trajectories")
    add_switches(group)


def run(args: argparse.Namespace) -> None:
    if args.reinterpreter:
        return _run_reinterpreter(args)
    if args.model or args.without:
        raise sdk.UsageError("--model and --without are for the reinterpreter. Add --reinterpreter.")
    clips, noise = read_clips(args.manifests), read_clips(args.noise)
    require_toolchain()
    from affect_export.train import default_recipe, train

    train(clips, args.out, default_recipe(args.base).changed(**vars(args)), noise)
    print(f"Wrote {args.out}. Next: affect-export bundle {args.out} --out BUNDLE")


def _run_reinterpreter(args: argparse.Namespace) -> None:
    if stray := [name for name in _BELIEF_ONLY if getattr(args, name)]:
        raise sdk.UsageError(f"--{stray[0].replace('_', '-')} is for belief models. Leave it out.")
    if args.model and args.labels:
        raise sdk.UsageError("The labels come from --model. Leave out --labels.")
    clips, model = read_clips(args.manifests), sdk.load_model(args.model) if args.model else None
    require_toolchain()
    from affect_export.train_reinterpreter import train_reinterpreter

    train_reinterpreter(clips, args.out, REINTERPRETER.changed(**vars(args)), chosen_escalation(args), model)
    print(f"Wrote {args.out}. Next: affect-serve --adapter {args.out}, or give it to vLLM.")
