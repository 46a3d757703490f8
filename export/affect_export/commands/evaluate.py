"""Score a bundle by streaming labelled clips through a session."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import sdk
from affect_export.clips import Clip, read_clips, select, select_some, speaker_digests
from affect_export.commands import add_manifests, print_json, require_toolchain, within
from affect_runtime.errors import require
from sdk.options import add_listening_options, add_remote_options, chosen_escalation, chosen_goals, open_client

_SNR_DB = 10.0


def add_options(parser: argparse.ArgumentParser) -> None:
    add_manifests(parser)
    parser.add_argument("--model", metavar="DIR", help="a bundle (default: the built-in model)")
    parser.add_argument("--split", choices=("train", "valid", "test"), default="test", help="default: %(default)s")
    parser.add_argument(
        "--conversation",
        choices=("speaker", "label", "all"),
        help="let one session adapt to each speaker's clips, to those of one label, or to all (default: none adapts)",
    )
    parser.add_argument("--tables", action="store_true", help="add the paper's tables, from a second pass")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write those tables and plots here as well")
    parser.add_argument("--record", metavar="NAME", help="keep the figures in the bundle's manifest under this name")
    add_listening_options(parser)
    group = parser.add_argument_group("channel", "Changes to each clip, in this order.")
    group.add_argument("--reverb", type=within(float, 0.1, 1.5), metavar="SECONDS", help="a room with this RT60")
    group.add_argument("--noise", type=Path, metavar="MANIFEST", help="add noise from its test rows")
    group.add_argument("--snr-db", type=within(float, -20, 60), metavar="DB", help=f"of --noise (default: {_SNR_DB:g})")
    group.add_argument("--telephone", action="store_true", help="300 to 3,400 Hz, through G.711 at 8 kHz")
    group.add_argument("--gain-db", type=within(float, -90, 90), metavar="DB", help="change the level")
    add_remote_options(parser, "escalate unsure utterances to this affect-serve")
    parser.add_argument("--always", action="store_true", help="escalate every utterance to --remote")


def run(args: argparse.Namespace) -> None:
    _check(args)
    from affect_export.evaluate import AlwaysReinterpret, as_conversations, stream_clips
    from affect_export.outcomes import Scores

    model = sdk.load_model(args.model, args.device, args.threads, detector=args.detector)
    clips, manifest = read_clips(args.manifests), model.manifest
    rows, noted = _through_channel(select_some(clips, args.split, model.labels), args)
    if args.conversation:
        if not model.new_adaptation():
            raise sdk.UsageError("This bundle does not adapt. Calibrate it on ten or more clips of every label.")
        rows, noted = as_conversations(rows, args.conversation), noted | {"conversation": args.conversation}
    costs, goals = sdk.Costs(args.wait_cost, args.remote_cost), chosen_goals(args)
    escalation = chosen_escalation(args, deadline_s=args.deadline, wait=True)
    alone, as_run = (model.plan(costs, goals, remote).prices for remote in (False, bool(args.remote)))
    with open_client(args) as client:
        reasoner = {"reasoner": client.info()["reasoner"]} if client else {}
        followed = replace(model, policy=AlwaysReinterpret()) if args.always else model
        options: dict[str, Any] = {
            "escalation": escalation,
            "costs": costs,
            "goals": goals,
            "adapt": bool(args.conversation),
        }
        new_session = partial(sdk.StreamSession, followed, remote=client, **options)
        outcomes, real_time_factor = stream_clips(new_session, rows, in_context=client is not None)
        scores = Scores(outcomes)
        kept = scores.summary(remote=client is not None) | reasoner | noted
        kept |= {
            "clips_with_other_labels": len(select(clips, args.split)) - len(rows),
            "speakers_heard_in_training": len(
                set(speaker_digests(rows)) & set(manifest.provenance.get("speakers", []))
            ),
        }
        figures = kept | {"real_time_factor": round(real_time_factor, 4)}  # a fact about this machine, not the bundle
        if args.tables or args.report:
            from affect_export.report import Report
            from affect_export.second_model import remote_second_model

            second = remote_second_model(client, model.labels, escalation) if client else None
            strategy = "always_reinterpret" if args.always else "trace" if client else "adaptive_commit"
            report = Report(model, scores, strategy, second, (alone, as_run))
            figures |= report.tables()
    print_json(figures)
    if args.report:
        report.write(args.report, figures)
    if args.record:
        replace(manifest, quality=manifest.quality | {args.record: kept}).save(model.path)


def _check(args: argparse.Namespace) -> None:
    """Before the slow work."""
    if args.record and not args.model:
        raise sdk.UsageError("--record changes a bundle. Name it with --model.")
    if args.always and not args.remote:
        raise sdk.UsageError("--always needs a service. Give --remote HOST:PORT.")
    if args.conversation and (args.tables or args.report):
        raise sdk.UsageError("The paper's tables judge each clip alone. Leave out --conversation.")
    if args.snr_db is not None and not args.noise:
        raise sdk.UsageError("--snr-db needs recordings of noise. Give --noise MANIFEST.")
    for module in ("tqdm", "scipy"):
        require(module, "cpu,export")
    if args.tables or args.report:
        require_toolchain()
        require("matplotlib", "cpu,export")
    if args.report:
        try:
            args.report.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise sdk.UsageError(f"Cannot make {args.report}: {error.strerror}. Give --report a folder.") from error


def _through_channel(rows: list[Clip], args: argparse.Namespace) -> tuple[list[Clip], dict[str, Any]]:
    """The changed rows, and a note of the changes."""
    from affect_export.channels import Channel, changed, read_noises

    given = {"reverb_s": args.reverb, "telephone": args.telephone, "gain_db": args.gain_db}
    settings = {name: value for name, value in given.items() if value}
    noises = read_noises(select_some(read_clips([args.noise]), "test")) if args.noise else []
    if noises:
        settings["snr_db"] = _SNR_DB if args.snr_db is None else args.snr_db
    return (changed(rows, Channel(noises=noises, **settings)), {"channel": settings}) if settings else (rows, {})
