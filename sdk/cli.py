"""The `affect` command."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import sdk
from sdk.command import report, run_command
from sdk.display import open_display
from sdk.doctor import examine
from sdk.sources import Source

DEMO = Path(__file__).with_name("demo.opus")

_SWITCHES = ("previous", "frames", "memory", "rationale")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="affect", description="Hear emotion in speech as it arrives.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_listen(commands.add_parser("listen", help="follow files, standard input or a microphone"))
    doctor = commands.add_parser("doctor", help="check back ends, microphones and speed")
    doctor.add_argument("--model", metavar="DIR", help="a bundle (default: the built-in model)")
    add_model_options(doctor)
    doctor.set_defaults(run=lambda args: examine(args.model, args.device, args.threads, DEMO))
    return run_command(parser, argv)


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="the back end (default: auto)")
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="CPU threads for the model (default: 1)")


def add_listening_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument("--detector", metavar="FILE", help="a Silero VAD ONNX file, in place of the bundle's detector")
    parser.add_argument(
        "--wait-cost",
        type=float,
        default=sdk.Costs.wait_per_s,
        metavar="COST",
        help="a second's wait, in wrong decisions; more decides sooner (default: %(default)s)",
    )
    parser.add_argument(
        "--remote-cost",
        type=float,
        default=sdk.Costs.remote,
        metavar="COST",
        help="an escalation, in wrong decisions; more escalates less (default: %(default)s)",
    )


def add_remote_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    group = parser.add_argument_group("service", "Its token is read from the variable AFFECT_TOKEN.")
    group.add_argument("--remote", metavar="HOST:PORT", help=purpose)
    group.add_argument("--ca-file", metavar="FILE", help="trust this PEM certificate, and use TLS even on loopback")
    group.add_argument("--insecure", action="store_true", help="allow another machine without TLS or a token")
    group.add_argument(
        "--deadline",
        type=float,
        default=sdk.Escalation.deadline_s,
        metavar="SECONDS",
        help="for each escalation (default: %(default)s)",
    )
    add_switches(group)


def add_switches(parser: argparse._ActionsContainer) -> None:
    def switches(text: str) -> list[str]:
        if not set(names := text.split(",")) <= set(_SWITCHES):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(_SWITCHES)}")
        return names

    parser.add_argument(
        "--without",
        type=switches,
        action="extend",
        default=[],
        metavar="A,B",
        help=f"leave out of reinterpretation any of: {', '.join(_SWITCHES)}",
    )


def chosen_escalation(args: argparse.Namespace, **options: Any) -> sdk.Escalation:
    return sdk.Escalation(**dict.fromkeys(args.without, False) | options)


def open_client(args: argparse.Namespace) -> AbstractContextManager[sdk.Client | None]:
    if args.remote is None:
        return nullcontext()
    return sdk.Client(args.remote, ca_file=args.ca_file, insecure=args.insecure)


def _add_listen(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="audio or video; - is standard input")
    parser.add_argument(
        "--mic", nargs="?", const="", metavar="DEVICE", help="record until Ctrl-C; an index or part of a name"
    )
    parser.add_argument("--demo", action="store_true", help="listen to the synthesised sample")
    parser.add_argument("--model", metavar="DIR", help="a bundle (default: the built-in model)")
    parser.add_argument("--json", action="store_true", help="print every event as a line of JSON")
    parser.add_argument("--keep-tracking", action="store_true", help="go on with beliefs after a decision")
    parser.add_argument("--raw", type=int, metavar="RATE", help="standard input is bare 16-bit PCM at this rate")
    parser.add_argument("--channels", type=int, default=1, metavar="N", help="of --raw input (default: 1)")
    parser.add_argument("--thin", action="store_true", help="run no model here: stream all the audio to --remote")
    add_listening_options(parser)
    add_remote_options(parser, "escalate unsure utterances to this affect-serve")
    parser.set_defaults(run=partial(_listen, parser))


def _listen(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if bool(args.files) + args.demo + (args.mic is not None) != 1:
        parser.error("give files, - for standard input, --mic or --demo")
    if args.raw is not None and args.files != ["-"]:
        parser.error("--raw reads standard input: give - as the only file")
    if args.thin and (args.remote is None or args.model or args.detector):
        parser.error("--thin uses the server's model: give --remote, and no --model or --detector")
    status = 0
    with open_client(args) as client:
        hear = _hearing(args, client)
        with open_display(args.json) as display:
            for name in args.files or ["demo" if args.demo else "microphone"]:
                try:
                    display.follow(name, hear(_source(name, args)))
                except (sdk.MediaError, sdk.AudioError) as error:
                    report("affect", error)  # the other files still get their results
                    status = 1
    return status


def _hearing(args: argparse.Namespace, client: sdk.Client | None) -> Callable[[Source], Iterator[sdk.Event]]:
    options: dict[str, Any] = {
        "sample_rate": 16_000 if args.raw is None else args.raw,
        "channels": args.channels,
        "escalation": chosen_escalation(args, deadline_s=args.deadline),
        "costs": sdk.Costs(args.wait_cost, args.remote_cost),
        "keep_tracking": args.keep_tracking,
    }
    if client and args.thin:
        return partial(client.listen, **options)
    model = sdk.load_model(args.model, args.device, args.threads, detector=args.detector)
    if args.model or model.device != "cpu":
        print(f"affect: {model}", file=sys.stderr)

    def hear(source: Source) -> Iterator[sdk.Event]:
        with sdk.StreamSession(model, remote=client, **options) as session:
            yield from session.run(source)

    return hear


def _source(name: str, args: argparse.Namespace) -> Source:
    if args.demo:
        return DEMO
    if args.mic is not None:
        microphone = sdk.Microphone(int(args.mic) if args.mic.isdigit() else args.mic or None)

        def stop(*_: object) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            microphone.stop()  # the utterance in progress still gets its decision

        signal.signal(signal.SIGINT, stop)
        print(f"Listening to {microphone.name} at {microphone.sample_rate} Hz. Ctrl-C stops.", file=sys.stderr)
        return microphone
    if name != "-":
        return name
    if sys.stdin is None:
        raise sdk.MediaError("Standard input is closed. Pipe audio into it, or name a file.")
    # Unbuffered, so that a live pipe is heard as it arrives.
    stdin = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115
    stdin.name = "standard input"
    return stdin if args.raw is None else iter(partial(stdin.read, 1 << 16), b"")
