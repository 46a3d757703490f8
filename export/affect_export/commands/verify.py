"""Check a bundle's beliefs against its checkpoint, and fail outside the tolerance."""

import argparse
import random
import sys
from dataclasses import asdict
from pathlib import Path

import sdk
from affect_export.clips import read_clips, select_some
from affect_export.commands import add_adapter, print_json, require_toolchain, within
from affect_runtime.errors import DataError
from sdk.options import DEMO, add_model_options


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("--against", required=True, metavar="CHECKPOINT")
    add_adapter(parser)
    audio = parser.add_mutually_exclusive_group()
    audio.add_argument("--clips", type=Path, metavar="MANIFEST", help="use the speech in its valid rows")
    audio.add_argument(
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
        help="the error allowed in a probability (default: by precision)",
    )
    parser.add_argument(
        "--max-clips", type=within(int, 1), default=20, metavar="N", help="drawn from --clips (default: %(default)s)"
    )
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    model = sdk.load_model(args.bundle, args.device, args.threads)
    require_toolchain()
    from affect_export.checkpoint import Checkpoint
    from affect_export.utterances import load_utterances
    from affect_export.verify import compare, run_bundle, run_reference, tolerance
    from affect_runtime.media import read_audio

    manifest, device = model.manifest, model.device
    checkpoint = Checkpoint(args.against, args.adapter, manifest.labels)
    if (checkpoint.architecture, checkpoint.task.has_veto) != (manifest.architecture, manifest.veto):
        raise DataError(f"{args.bundle} has another shape than {args.against}. Pass the checkpoint it came from.")
    if args.clips:
        rows = select_some(read_clips([args.clips]), "valid")
        clips = load_utterances(random.Random(0).sample(rows, min(args.max_clips, len(rows))))
    else:
        clips = [read_audio(path, end_s=manifest.schedule.cap_s) for path in args.audio]
    allowed = tolerance(model) if args.tolerance is None else args.tolerance
    ours = run_bundle(model, clips)
    del model  # at 3B, there may not be room for both
    comparison = compare(ours, run_reference(manifest, checkpoint.reference(), clips))
    passed = comparison.within(allowed, manifest.precision)
    print_json({"passed": passed, "device": device, "tolerance": allowed, **asdict(comparison)})
    if not passed:
        print("The beliefs differ. Check --against, or export at a higher precision.", file=sys.stderr)
    return 0 if passed else 1
