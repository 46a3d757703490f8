"""Export a checkpoint as a bundle that a session can load."""

import argparse
from pathlib import Path

from affect_export.commands import add_adapter, add_labels, require_toolchain
from affect_runtime.bundle import BUILTIN, DETECTOR_FILE


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT", help="from `train`, or an Omni hub name or folder")
    add_adapter(parser)
    add_labels(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--precision", choices=("fp32", "int8"), default="int8", help="default: %(default)s")
    parser.add_argument(
        "--detector",
        type=Path,
        default=BUILTIN / DETECTOR_FILE,
        metavar="FILE",
        help="default: the built-in one",
    )


def run(args: argparse.Namespace) -> None:
    require_toolchain()
    from affect_export.bundling import write_bundle
    from affect_export.checkpoint import Checkpoint

    write_bundle(Checkpoint(args.checkpoint, args.adapter, args.labels), args.out, args.precision, args.detector)
    print(f"Wrote {args.out}, uncalibrated. Next: affect-export calibrate {args.out} MANIFEST")
