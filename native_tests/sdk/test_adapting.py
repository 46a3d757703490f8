"""What a session carries from one utterance to the next."""

import json
from dataclasses import replace

import sdk
from affect_runtime.tables import Tables
from sdk.cli import main
from sdk.options import DEMO
from support.audio import of_type, speech


def beliefs(session):
    return [decision.probabilities for decision in of_type(session.run(speech()), sdk.Decision)]


def test_only_later_utterances_are_adapted(model):
    adapted, plain = (beliefs(sdk.StreamSession(model, adapt=adapt)) for adapt in (True, False))
    assert adapted[0] == plain[0]
    assert adapted[1] != plain[1] and adapted[2] != plain[2]


def test_tracking_changes_no_decision(model):
    hasty = sdk.Costs(wait_per_s=1)
    resting, tracking = (sdk.StreamSession(model, costs=hasty, keep_tracking=keep) for keep in (False, True))
    assert beliefs(resting) == beliefs(tracking)


def test_reset_forgets_and_flush_does_not(model):
    session = sdk.StreamSession(model)
    first = beliefs(session)
    assert beliefs(session)[0] != first[0]
    session.reset()
    assert beliefs(session) == first


def test_a_bundle_calibrated_without_typical_scores_does_not_adapt(model, tmp_path):
    (path := tmp_path / "tables.npz").write_bytes(model.tables._replace(typical_scores=None).to_bytes())
    earlier = replace(model, tables=Tables.load(path))
    assert beliefs(sdk.StreamSession(earlier)) == beliefs(sdk.StreamSession(model, adapt=False))


def test_the_command_can_leave_it_out(model, capsys):
    assert main(["listen", "--demo", "--json", "--no-adapt", "--device", "cpu"]) == 0
    events = map(json.loads, capsys.readouterr().out.splitlines())
    plain = of_type(sdk.StreamSession(model, adapt=False).run(DEMO), sdk.Decision)
    assert [e["probabilities"] for e in events if e["type"] == "decision"] == [e.probabilities for e in plain]
