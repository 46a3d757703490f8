"""Export a checkpoint as a bundle that a session can load."""

import argparse
from pathlib import Path

from affect_export.clips import read_clips, select_some
from affect_export.commands import add_adapter, add_labels, require_toolchain, within
from affect_runtime.bundle import BUILTIN, DETECTOR_FILE
from affect_runtime.errors import UsageError


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="from `train`, or an Omni hub name or folder")
    add_adapter(parser)
    add_labels(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--precision", choices=("fp32", "fp16", "int8", "int4"), default="int8", help="default: %(default)s"
    )
    parser.add_argument(
        "--detector",
        type=Path,
        default=BUILTIN / DETECTOR_FILE,
        metavar="FILE",
        help="default: the built-in one",
    )
    parser.add_argument(
        "--sample",
        action="append",
        default=[],
        type=Path,
        metavar="MANIFEST",
        help="quantisation listens to its train rows; int4 needs it",
    )
    parser.add_argument(
        "--sample-seconds",
        type=within(float, 1, 600),
        default=120,
        metavar="S",
        help="how much of them (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    if args.precision == "int4" and not args.sample:
        raise UsageError("int4 is rounded to suit real speech. Pass a manifest of it with --sample.")
    clips = select_some(read_clips(args.sample), "train") if args.sample else []
    require_toolchain()
    from affect_export.bundling import write_bundle
    from affect_export.checkpoint import Checkpoint

    write_bundle(
        Checkpoint(args.checkpoint, args.adapter, args.labels),
        args.out,
        args.precision,
        args.detector,
        clips,
        args.sample_seconds,
    )
    print(f"Wrote {args.out}, uncalibrated. Next: affect-export calibrate {args.out} MANIFEST")
