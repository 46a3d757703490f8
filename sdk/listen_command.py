"""`affect listen`."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import sdk
from sdk.command import report
from sdk.display import open_display
from sdk.listen_outputs import Outputs, add_outputs
from sdk.options import DEMO, add_listening_options, add_remote_options, chosen_escalation, chosen_goals, open_client
from sdk.sources import Source


def add_listen(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="audio or video; - is standard input")
    parser.add_argument(
        "--mic", nargs="?", const="", metavar="DEVICE", help="record until Ctrl-C; an index or part of a name"
    )
    parser.add_argument("--demo", action="store_true", help="listen to the synthesised sample")
    parser.add_argument("--model", metavar="DIR", help="a bundle (default: the built-in model)")
    parser.add_argument("--json", action="store_true", help="print every event as a line of JSON")
    parser.add_argument("--keep-tracking", action="store_true", help="go on with beliefs after a decision")
    parser.add_argument("--no-adapt", action="store_true", help="judge each utterance without regard to earlier ones")
    parser.add_argument("--raw", type=int, metavar="RATE", help="standard input is bare 16-bit PCM at this rate")
    parser.add_argument("--channels", type=int, default=1, metavar="N", help="of --raw input (default: 1)")
    parser.add_argument("--thin", action="store_true", help="run no model here: stream all the audio to --remote")
    add_outputs(parser)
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
    if len(args.files) > 1 and (args.report or args.vtt):
        parser.error("--report and --vtt follow one recording: give one file")
    status, outputs = 0, Outputs(args)
    with open_client(args) as client:
        hear = _hearing(args, client)
        try:
            with open_display(args.json) as display:
                for name in args.files or ["demo" if args.demo else "microphone"]:
                    try:
                        source = _source(name, args)
                        display.follow(name, outputs.keep(name, source, hear(source)))
                    except (sdk.MediaError, sdk.AudioError) as error:
                        report("affect", error)  # the other files still get their results
                        status = 1
        finally:
            outputs.write()
    return status


def _hearing(args: argparse.Namespace, client: sdk.Client | None) -> Callable[[Source], Iterator[sdk.Event]]:
    options: dict[str, Any] = {
        "sample_rate": 16_000 if args.raw is None else args.raw,
        "channels": args.channels,
        "escalation": chosen_escalation(args, deadline_s=args.deadline),
        "costs": sdk.Costs(args.wait_cost, args.remote_cost),
        "goals": chosen_goals(args),
        "keep_tracking": args.keep_tracking,
        "adapt": not args.no_adapt,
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

        def stop(number: int, _frame: object) -> None:
            signal.signal(number, signal.default_int_handler)
            microphone.stop()  # the utterance in progress still gets its decision

        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGTERM, stop)  # how `timeout` and systemd end a recording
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
