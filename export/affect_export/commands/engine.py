"""Build a bundle's TensorRT engines for this machine's GPU, and check them. Needs no torch."""

import argparse
from pathlib import Path

from affect_runtime.backends import obstacle
from affect_runtime.errors import BackendError


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE")
    parser.add_argument("--force", action="store_true", help="also build engines that are current")


def run(args: argparse.Namespace) -> None:
    if reason := obstacle("tensorrt"):
        raise BackendError(f"Engines are built on the GPU that will run them. {reason}")
    from affect_export.engines import build_engines

    engines, error = build_engines(args.bundle, args.force)
    print(f"The engines in {engines.folder} match the bundle's stored beliefs within {error:.1e}.")
