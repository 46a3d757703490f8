"""From `calibrate` to sessions with goals, and to `evaluate`. The truth is whatever the model says at the end."""

import json
import shutil
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

import sdk
from affect_export.calibrate import out_of_fold_traces
from affect_export.clips import Clip, read_clips
from affect_export.evaluate import as_conversations, stream_clips
from affect_export.recipe import SMALL
from affect_export.strategies import Replays
from affect_export.tempering import Tempering
from affect_export.traces import record_traces, uncalibrated
from affect_runtime.budget import BURST
from affect_runtime.errors import DataError, RemoteError
from affect_runtime.familiarity import sound_statistics
from affect_runtime.frontend import clip_power, log_mel
from affect_runtime.policy import Prices
from support.audio import RATE, of_type, sentences, silence, speech, write_audio, write_corpus
from support.commands import export
from support.fixtures import FORMAT_1


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    old = sdk.load_model(FORMAT_1, "cpu")
    path = write_corpus(tmp_path_factory.mktemp("corpus"), old.labels, (("valid", 4),))
    rows = ["path,label,speaker,split,sex"]
    for trace in record_traces(old, read_clips([path])):
        clip, label = trace.heard.clip, old.labels[trace.moments[-1].beliefs[-1].argmax()]
        rows.append(f"{clip.path.name},{label},{clip.speaker},valid,{'fm'[clip.speaker < 'valid2']}")
    path.write_text("\n".join(rows))
    return path


@pytest.fixture(scope="module")
def calibrated(manifest, tmp_path_factory):
    bundle = shutil.copytree(FORMAT_1, tmp_path_factory.mktemp("calibrated") / "bundle")
    assert export("calibrate", bundle, manifest, "--device", "cpu") == 0
    return sdk.load_model(bundle, "cpu")


def evaluate(capsys, model, manifest, *options):
    capsys.readouterr()
    assert export("evaluate", manifest, "--split", "valid", "--model", model.path, "--device", "cpu", *options) == 0
    return json.loads(capsys.readouterr().out)


def test_calibrating_again_upgrades_a_bundle_and_leaves_nothing_old(calibrated):
    assert json.loads((calibrated.path / "manifest.json").read_text())["format"] == 2
    assert {path.name for path in calibrated.path.iterdir()} == {"manifest.json", *calibrated.manifest.checksums}
    assert len(list(calibrated.path.glob("reliability-*"))) == 1


def test_folds_are_refused_for_a_small_model_trained_in_the_old_way(corpus, random_whisper):
    model = sdk.load_model(FORMAT_1, "cpu")
    recipe = asdict(replace(SMALL, base=str(random_whisper), labels=model.labels))
    old = replace(model, manifest=replace(model.manifest, provenance={"recipe": recipe}))
    clips = [replace(clip, label=old.labels[0]) for clip in read_clips([corpus])]
    with pytest.raises(DataError, match="earlier release"):
        out_of_fold_traces(old, clips, None, 2, [])


def test_sessions_decide_as_soon_as_asked(calibrated, manifest, capsys):
    soonest_s, latest_s = (calibrated.tables.rehearsal.replay(Prices(cost, None)).elapsed_s.mean() for cost in (1, 0))
    assert latest_s - soonest_s > 0.3
    for within_s in (soonest_s + 0.1, latest_s - 0.1):
        figures = evaluate(capsys, calibrated, manifest, "--within", within_s)
        assert within_s - 0.15 < figures["decision_s"] < within_s + 0.04
    with pytest.raises(sdk.UsageError, match=r"cannot decide within 0\.2 s"):
        sdk.StreamSession(calibrated, goals=sdk.Goals(within_s=0.2))


def test_reliable_follows_the_error_rate_that_the_tables_can_show(calibrated, manifest):
    rehearsal = calibrated.tables.rehearsal
    wrong = np.broadcast_to(np.arange(len(rehearsal.risk))[:, None] % 4 == 0, rehearsal.risk.shape)
    model = replace(calibrated, tables=calibrated.tables._replace(rehearsal=rehearsal._replace(wrong=wrong)))

    def reliable(error):
        clips, goals = read_clips([manifest])[:9], sdk.Goals(reliable_error=error)
        return sum(
            outcome.reliable for outcome in stream_clips(lambda: sdk.StreamSession(model, goals=goals), clips)[0]
        )

    assert reliable(None) == 0 < reliable(0.45)
    with pytest.raises(sdk.UsageError, match="cannot show"):
        reliable(0.1)


def test_unfamiliar_sound_lowers_confidence_at_any_level(calibrated):
    familiarity = calibrated.tables.familiarity._replace(softenings=np.array([1, 3], np.float32))
    wary = replace(calibrated, tables=calibrated.tables._replace(familiarity=familiarity))
    blind = replace(wary, tables=wary.tables._replace(familiarity=familiarity._replace(softenings=np.ones(2))))
    usual = sentences()[0][: 3 * RATE // 2] + 1e-3 * np.random.default_rng(0).standard_normal(3 * RATE // 2)
    strange = usual + 0.1 * np.sin(np.arange(len(usual)) * 2)

    def confidence(model, samples):
        session = sdk.StreamSession(model, manual=True, costs=sdk.Costs(0))
        return of_type([*session.begin(), *session.run(samples.astype(np.float32))], sdk.Decision)[0].confidence

    assert confidence(wary, strange) < confidence(blind, strange) - 0.01
    loud, quiet, other = (sound_statistics(log_mel(clip_power(x), 80)) for x in (usual, usual / 30, strange))
    np.testing.assert_allclose(quiet, loud, atol=1e-3)
    assert familiarity.distance(other) > familiarity.distance(loud) + 0.5


def test_a_session_tempers_beliefs_as_calibration_did(calibrated, manifest):
    familiarity = calibrated.tables.familiarity._replace(distances=np.array([-2, 2]), softenings=np.array([1, 4]))
    model = replace(calibrated, tables=calibrated.tables._replace(familiarity=familiarity))
    fitted, clips = model.manifest.calibration, read_clips([manifest])[:6]
    tempering = Tempering(fitted.temperature, fitted.length_exponent, familiarity)
    for live, raw in zip(record_traces(model, clips), record_traces(uncalibrated(model), clips), strict=True):
        moments = tempering.apply(raw).moments
        np.testing.assert_allclose(live.moments[-1].beliefs, moments[-1].beliefs, atol=1e-4)
        assert [m.patience for m in live.moments] == pytest.approx([m.patience for m in moments], abs=1e-3)
        assert live.moments[0].patience > 1


def test_chunking_changes_nothing(calibrated):
    whole, pieces = (list(sdk.StreamSession(calibrated).run(x)) for x in (speech(), np.array_split(speech(), 777)))
    assert len(of_type(whole, sdk.Decision)) == 3
    assert whole == pieces


class Absent:
    def reinterpret(self, case, deadline_s):
        raise RemoteError("unavailable", "There is no service.")


def test_a_long_hard_session_keeps_to_its_share(calibrated):
    class Unsure:
        def judge(self, moment, prices):
            verdict = calibrated.policy.judge(moment, prices._replace(wait_per_s=0, remote=None))
            return verdict._replace(action="reinterpret") if moment.ended and prices.remote is not None else verdict

    session = sdk.StreamSession(replace(calibrated, policy=Unsure()), remote=Absent(), goals=sdk.Goals(escalate=0.25))
    events = list(session.run(np.tile(np.concatenate([sentences()[0][:RATE], silence(0.8)]), 40)))
    assert len(of_type(events, sdk.Decision)) == 40
    assert 10 <= len(of_type(events, sdk.Escalated)) <= 10 + BURST


def test_replays_are_what_sessions_do(calibrated, manifest):
    costs = sdk.Costs(0.1)
    streamed, _ = stream_clips(lambda: sdk.StreamSession(calibrated, costs=costs), read_clips([manifest]))
    replays = Replays(calibrated, streamed, None)
    played = replays.play(replays.policy(calibrated.plan(costs, sdk.Goals(), False).prices))
    assert played.label.tolist() == [outcome.label for outcome in streamed]
    assert played.elapsed_s == pytest.approx([outcome.elapsed_s for outcome in streamed])


def test_a_report_has_tables_and_plots(calibrated, manifest, tmp_path, capsys):
    figures = evaluate(capsys, calibrated, manifest, "--report", tmp_path)
    early, full, adaptive = figures["strategies"].values()
    assert early["decision_ratio"] <= adaptive["decision_ratio"] <= full["decision_ratio"]
    assert (full["accuracy"], adaptive["accuracy"]) == (100, figures["accuracy"])
    assert figures["trade_offs"]["lost_by_deciding_early"] == pytest.approx(100 - figures["accuracy"], abs=0.01)
    assert sum(part["clips"] for part in figures["by_sex"].values()) == figures["clips"]
    assert {path.name for path in tmp_path.iterdir()} == {"report.md", "confusion.png", "calibration.png"}
    assert f"| early commit | {early['accuracy']:g}" in (tmp_path / "report.md").read_text()


def test_only_a_conversation_adapts(manifest, model, capsys):
    alone, together = (evaluate(capsys, model, manifest, *options) for options in ([], ["--conversation", "speaker"]))
    assert (together["conversation"], together["clips"]) == ("speaker", alone["clips"])
    assert together["calibration_error"] != alone["calibration_error"]
    assert export("evaluate", manifest, "--conversation", "all", "--tables") == 1


@pytest.mark.parametrize(("by", "count"), [("speaker", 4), ("label", 8), ("all", 1)])
def test_a_conversation_is_of_neighbouring_rows(by, count):
    clips = [Clip(Path(str(number)), "ab"[number % 2], "stuv"[number // 6]) for number in range(24)]
    rows = as_conversations(clips, by)
    assert len(list(groupby(row.columns["dialogue"] for row in rows))) == count
    assert set(rows) == set(clips) and rows != clips


def test_typical_scores_need_enough_of_every_label(calibrated, model):
    assert calibrated.tables.typical_scores is None
    assert model.tables.typical_scores.argmax(1).tolist() == list(range(len(model.labels)))


def test_a_channel_changes_the_clips_and_takes_only_unseen_noise(calibrated, manifest, tmp_path, capsys):
    write_audio(tmp_path / "hum.wav", np.sin(np.arange(RATE) / 9) / 9)
    (noise := tmp_path / "noise.csv").write_text("path,label,split\nhum.wav,hum,train\n")
    assert export("evaluate", manifest, "--split", "valid", "--noise", noise) == 1
    assert "No row has the split 'test'" in capsys.readouterr().err
    noise.write_text("path,label,split\nhum.wav,hum,test\n")
    figures = evaluate(capsys, calibrated, manifest, "--noise", noise, "--reverb", 0.2, "--telephone", "--wait-cost", 0)
    assert figures["channel"] == {"reverb_s": 0.2, "snr_db": 10, "telephone": True}
    assert figures["accuracy"] < 100


def test_clips_without_speech_still_get_a_report(calibrated, tmp_path, capsys):
    write_audio(tmp_path / "quiet.wav", silence(1))
    (table := tmp_path / "quiet.csv").write_text("path,label,split\nquiet.wav,joy,valid\n")
    figures = evaluate(capsys, calibrated, table, "--report", tmp_path / "out")
    assert (figures["speech_found"], figures["uar"], figures["calibration_error"]) == (0, 0, None)
    assert (tmp_path / "out" / "confusion.png").exists()
