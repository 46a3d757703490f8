"""Whatever the service does, every utterance gets exactly one decision."""

import signal

import pytest

import sdk
from support.audio import of_type, sentences, speech
from support.escalating import a_case
from support.servers import eventually, free_address


def outcomes(events):
    """Each escalated utterance's source, or the code of its fallback."""
    decisions = sorted(of_type(events, sdk.Decision), key=lambda event: event.utterance)
    assert [event.utterance for event in decisions] == [event.utterance for event in of_type(events, sdk.Escalated)]
    assert all((event.source == "fallback") == bool(event.reason) for event in decisions)
    return [event.reason.partition(":")[0] if event.reason else event.source for event in decisions]


def test_absent(unsure):
    events = list(sdk.StreamSession(unsure, remote=(address := free_address())).run(speech()))
    assert outcomes(events) == ["unavailable"] * 3
    for decision in of_type(events, sdk.Decision):
        belief = [event for event in of_type(events, sdk.Belief) if event.utterance == decision.utterance][-1]
        assert (decision.label, decision.probabilities) == (belief.label, belief.probabilities)
        assert f"affect-serve runs at {address}" in decision.reason


def test_killed_mid_call_then_restarted_then_frozen(unsure, serve, llm):
    llm.hold()
    with serve() as server:
        session = sdk.StreamSession(unsure, remote=server.address, escalation=sdk.Escalation(deadline_s=60))
        impatient = sdk.StreamSession(unsure, remote=server.address, escalation=sdk.Escalation(deadline_s=0.3))
        events = session.push(speech())
        eventually(lambda: len(llm.asked) == 3)
    assert outcomes(events + session.flush()) == ["unavailable"] * 3
    llm.reset()
    with serve(listen=server.address) as server:
        eventually(lambda: outcomes(list(session.run(sentences()[0]))) == ["remote"])
        server.process.send_signal(signal.SIGSTOP)
        assert outcomes(impatient.push(speech()) + impatient.close()) == ["deadline_exceeded"] * 3
        server.process.send_signal(signal.SIGCONT)
        eventually(lambda: outcomes(list(session.run(sentences()[0]))) == ["remote"])


def test_a_hung_reasoner_and_its_late_answers(unsure, server, client, llm):
    llm.hold()
    session = sdk.StreamSession(unsure, remote=client, escalation=sdk.Escalation(deadline_s=0.3))
    assert outcomes(session.push(speech()) + session.flush()) == ["deadline_exceeded"] * 3
    llm.release.set()
    eventually(lambda: server.metric("affect_in_use", resource="reinterpretations") == 0)
    assert session.close() == []


def test_the_clients_queue_is_bounded(unsure, client, llm):
    llm.hold()
    session = sdk.StreamSession(unsure, remote=client, escalation=sdk.Escalation(queue=2))
    events = session.push(speech())
    assert (session.pending, len(of_type(events, sdk.Decision))) == (2, 1)
    llm.release.set()
    assert outcomes(events + session.close()) == ["remote", "remote", "queue_full"]


def test_overloaded(unsure, serve, llm):
    llm.hold()
    with serve("--max-queue", 3) as server:
        first, second = (sdk.StreamSession(unsure, remote=server.address) for _ in range(2))
        events = first.push(speech())
        eventually(lambda: len(llm.asked) == 3)
        assert outcomes(list(second.run(speech()))) == ["resource_exhausted"] * 3
        llm.release.set()
        assert outcomes(events + first.flush()) == outcomes(list(second.run(speech()))) == ["remote"] * 3
        assert server.metric("affect_calls_total", method="Reinterpret", code="resource_exhausted") == 3


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (500, "unavailable"),
        (429, "resource_exhausted"),
        (400, "failed_precondition"),
        ([], "internal"),
        (["I think that it is joy."], "internal"),
        (['{"label": "', "elation", '"}'], "internal"),
        (['{"label": "', "jo"], "internal"),
        (["x" * 1000] * 30, "internal"),
    ],
)
def test_a_bad_answer_never_becomes_a_label(unsure, client, llm, reply, code):
    llm.script = lambda _: reply
    assert outcomes(list(sdk.StreamSession(unsure, remote=client).run(sentences()[0]))) == [code]


@pytest.mark.parametrize("rest", [', "rationale": "cut sh', ', "rationale": 3, "memory": ""}', "}"])
def test_a_label_stands_when_the_rest_is_bad(unsure, client, llm, rest):
    llm.script = lambda asked: [*asked.label_tokens(), rest]
    events = list(sdk.StreamSession(unsure, remote=client).run(sentences()[0]))
    assert (outcomes(events), of_type(events, sdk.Rationale)) == (["remote"], [])


def test_no_confidence_is_made_up(client, llm):
    llm.logprobs = False
    with pytest.raises(sdk.RemoteError, match="logprobs") as caught:
        list(client.reinterpret(a_case(), 30))
    assert not caught.value.retryable


def test_a_client_closed_under_its_session(unsure, client, llm):
    llm.hold()
    session = sdk.StreamSession(unsure, remote=client)
    events = session.push(speech())
    eventually(lambda: len(llm.asked) == 3)
    client.close()
    assert outcomes(events + session.push(speech()) + session.close()) == ["cancelled"] * 6
