"""One module a subcommand, each with `add_options` and `run`, and the options that they share."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from affect_export.recipe import TRACE_LABELS
from affect_runtime.errors import require

_Number = TypeVar("_Number", int, float)


def within(kind: type[_Number], low: float, high: float = float("inf")) -> Callable[[str], _Number]:
    def number(text: str) -> _Number:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")
        return value

    return number


def add_manifests(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "manifests",
        nargs="+",
        type=Path,
        metavar="MANIFEST",
        help="a CSV (path, label, speaker, split), or the folder of MELD or MER2024",
    )


def add_labels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        type=lambda text: TRACE_LABELS if text == "trace" else tuple(label.strip() for label in text.split(",")),
        metavar="A,B,...",
        help="the label set, or 'trace' for the paper's seven; rows with other labels are left out",
    )


def add_adapter(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--adapter", metavar="DIR", help="a PEFT LoRA adapter for an Omni CHECKPOINT")


def add_noise(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--noise",
        action="append",
        default=[],
        type=Path,
        required=required,
        metavar="MANIFEST",
        help="sounds that are not speech, to mix in and to learn to ignore",
    )


def require_toolchain() -> None:
    for module in ("torch", "transformers", "onnx", "peft", "sklearn", "tqdm"):
        require(module, "cpu,export")
    logging = require("transformers", "cpu,export").logging
    logging.set_verbosity_error()
    logging.disable_progress_bar()


def print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(fields, indent=1))
