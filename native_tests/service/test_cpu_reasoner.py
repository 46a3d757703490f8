"""The default reasoner, with its real weights from the hub."""

import numpy as np
import pytest

import sdk
from affect_service.reasoners.cpu import fuse
from affect_service.reasoners.prosody import measure
from sdk.case import Step
from support.audio import RATE, of_type, sentences, silence
from support.escalating import a_case, grey, write_film
from support.servers import Server


@pytest.fixture(scope="module")
def client(voice_encoder):
    with Server("--reasoner", "cpu") as server, sdk.Client(server.address) as client:
        yield client


def test_a_film_gets_decisions_and_rationales_that_quote_it(unsure, client, tmp_path):
    session = sdk.StreamSession(unsure, remote=client, escalation=sdk.Escalation(deadline_s=120))
    events = list(session.run(write_film(tmp_path / "film.mkv", sentences()[0])))
    (decision,), (rationale,) = of_type(events, sdk.Decision), of_type(events, sdk.Rationale)
    assert decision.source == "remote"
    assert all(phrase in rationale.text for phrase in ("voice model hears", "device heard", "Hz", "check in"))


def test_the_built_in_model_was_calibrated_on_this_reasoner(model, client):
    assert client.info()["reasoner"] == model.manifest.calibration.second_model


def test_words_and_context_are_reported_and_do_not_move_the_label(client):
    (alone,) = client.reinterpret(a_case(wants_rationale=False, wants_memory=False), 120)
    context = {"transcript": "I am furious", "speaker": "Ana", "memory": "a\nb\nc\nd", "frames": [grey(0)]}
    judgement, explanation = client.reinterpret(a_case(previous_audio=a_case().audio / 10, **context), 120)
    assert judgement == alone
    assert '"I am furious"' in explanation.rationale
    assert "20 dB louder" in explanation.rationale
    assert explanation.memory == f"b\nc\nd\nAna ({judgement.label}): I am furious"


def test_labels_that_it_never_learnt(client):
    case = a_case(labels=("Anger", "joy", "bored"), trajectory=[Step(1, [0.3, 0.3, 0.4])], transcript="hm")
    judgement, explanation = client.reinterpret(case, 120)
    assert judgement.probabilities["bored"] == pytest.approx(0.4, abs=1e-4)
    assert "only the device can judge bored" in explanation.rationale
    with pytest.raises(sdk.RemoteError, match=r"failed_precondition.*train-acoustic"):
        list(client.reinterpret(a_case(labels=("high", "low")), 120))


def test_either_belief_can_win_the_fusion():
    assert fuse("ab", {"a": 0.9, "b": 0.1}, [0.4, 0.6]).argmax() == 0
    assert fuse("ab", {"a": 0.55, "b": 0.45}, [0.0, 1.0]).argmax() == 1
    assert fuse("ab", {"a": 0.5, "b": 0.5}, None).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("pitch_hz", [85, 160, 400])
def test_pitch_is_measured_only_where_there_is_one(pitch_hz):
    time_s = np.arange(RATE) / RATE
    voice = sum(np.sin(2 * np.pi * pitch_hz * n * time_s) / n for n in range(1, 8)).astype(np.float32) / 10
    assert measure(voice).pitch_hz == pytest.approx(pitch_hz, rel=0.02)
    assert measure(np.random.default_rng(0).standard_normal(RATE, np.float32)).pitch_hz is None
    assert measure(silence(0.05)).pitch_hz is None
