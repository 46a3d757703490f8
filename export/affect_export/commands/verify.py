"""Check a bundle's beliefs against its checkpoint, and fail outside the tolerance."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

import sdk
from affect_export.commands import add_adapter, print_json, require_toolchain, within
from sdk.cli import DEMO, add_model_options


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("--against", required=True, metavar="CHECKPOINT")
    add_adapter(parser)
    parser.add_argument(
        "--audio",
        nargs="+",
        type=Path,
        default=[DEMO],
        metavar="FILE",
        help="default: the synthesised sample",
    )
    parser.add_argument(
        "--tolerance",
        type=within(float, 0, 1),
        help="the largest error in a probability (default: by precision)",
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    model = sdk.load_model(args.bundle, args.device, args.threads)
    require_toolchain()
    from affect_export.checkpoint import Checkpoint
    from affect_export.verify import TOLERANCES, compare
    from affect_runtime.media import read_audio

    clips = [read_audio(path, end_s=model.manifest.schedule.cap_s) for path in args.audio]
    comparison = compare(model, Checkpoint(args.against, args.adapter, model.labels).reference(), clips)
    tolerance = TOLERANCES[model.manifest.precision] if args.tolerance is None else args.tolerance
    passed = comparison.largest_error <= tolerance
    print_json({"passed": passed, "device": model.device, "tolerance": tolerance, **asdict(comparison)})
    if not passed:
        print("The beliefs differ. Check --against, or export at a higher precision.", file=sys.stderr)
    return 0 if passed else 1
