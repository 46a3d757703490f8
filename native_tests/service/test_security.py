import os

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

import sdk
from affect_service.cli import main
from affect_service.server import safe_endpoint
from support.audio import of_type, speech
from support.escalating import a_case, grey, write_film

TOKEN, OTHER = "kiosk-0123456789abcdef", "robot-0123456789abcdef"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("keys"), trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    files = {"ca": authority.cert_pem, "stranger": trustme.CA().cert_pem, "key": issued.private_key_pem}
    for name, blob in (files | {"cert": issued.cert_chain_pems[0]}).items():
        blob.write_to_path(folder / name)
    (folder / "tokens").write_text(f"\ufeff# clients\r\nkiosk {TOKEN}\r\n\r\nrobot\t{OTHER}\r\n", "utf-8")
    return folder


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def guarded(serve, keys, home):
    secrets = {"AFFECT_REASONER_KEY": "upstream-secret", "OPENAI_API_KEY": "another-secret"}
    environment = os.environ | secrets | {"HOME": str(home), "TMPDIR": str(home)}
    options = ["--tls-cert", keys / "cert", "--tls-key", keys / "key", "--tokens", keys / "tokens"]
    with serve(*options, cwd=home, env=environment) as server:
        yield server


@pytest.mark.parametrize(
    ("token", "trusted", "outcome"),
    [
        (TOKEN, "ca", "remote"),
        (OTHER, "ca", "remote"),
        (TOKEN + "0", "ca", "unauthenticated"),
        (None, "ca", "unauthenticated"),
        (TOKEN, "stranger", "unavailable"),
        (TOKEN, None, "unavailable"),
    ],
)
def test_tokens_and_certificates(unsure, guarded, keys, llm, monkeypatch, token, trusted, outcome):
    monkeypatch.setenv("AFFECT_TOKEN", token or "")
    monkeypatch.setenv("AFFECT_CA_FILE", str(keys / trusted) if trusted else "")
    decisions = of_type(sdk.StreamSession(unsure, remote=guarded.address).run(speech()), sdk.Decision)
    assert [(decision.reason or decision.source).partition(":")[0] for decision in decisions] == [outcome] * 3
    assert len(llm.asked) == 3 * (outcome == "remote")


def test_only_the_health_check_needs_no_token(guarded, keys):
    with grpc.secure_channel(guarded.address, grpc.ssl_channel_credentials((keys / "ca").read_bytes())) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service="affect.v1.Affect"))
    assert answer.status == answer.SERVING
    with sdk.Client(guarded.address, ca_file=keys / "ca") as client:
        for call in (client.info, lambda: list(client.listen(speech()))):
            with pytest.raises(sdk.RemoteError, match="unauthenticated"):
                call()


def test_nothing_private_reaches_the_log_or_the_disk(guarded, keys, home, llm, tmp_path):
    before = set(home.rglob("*"))
    case = a_case(transcript="private words", speaker="private name", memory="private past", frames=[grey(9)])
    with sdk.Client(guarded.address, token=TOKEN, ca_file=keys / "ca") as client:
        assert len(list(client.reinterpret(case, 30))) == 2
        assert of_type(client.listen(write_film(tmp_path / "film.mkv"), escalation=sdk.Escalation()), sdk.Rationale)
        for llm.script in (lambda _: 400, lambda asked: [asked.text]):
            with pytest.raises(sdk.RemoteError) as caught:
                list(client.reinterpret(case, 30))
            assert "private" not in str(caught.value)
    assert llm.asked[0].headers["Authorization"] == "Bearer upstream-secret"
    assert "kiosk Reinterpret ok" in guarded.log
    assert not any(word in guarded.log for word in ("private", "rationale 0", "0123456789abcdef", "-secret"))
    assert set(home.rglob("*")) == before


def test_other_machines_need_tls_and_tokens(keys):
    """Nothing is bound or dialled here."""
    cert, key, tokens = (keys / name for name in ("cert", "key", "tokens"))
    for address in ("0.0.0.0:1", "[::]:1", "localhost.invalid:1", "127.0.0.1.invalid:1"):
        for partial in ((None, None, None), (cert, key, None), (None, None, tokens)):
            with pytest.raises(sdk.UsageError, match="--insecure"):
                safe_endpoint(address, *partial, insecure=False)
        assert safe_endpoint(address, cert, key, tokens, insecure=False).credentials
        assert not safe_endpoint(address, None, None, None, insecure=True).credentials
        with pytest.raises(sdk.UsageError, match="TLS and a token"):
            sdk.Client(address)
    for address in ("localhost:1", "[::1]:1", "127.0.0.2:1"):
        assert not safe_endpoint(address, None, None, None, insecure=False).tokens


@pytest.mark.parametrize(("insecure", "tls"), [(False, True), (True, False)])
def test_a_client_uses_tls_for_other_machines(monkeypatch, insecure, tls):
    opened = []
    monkeypatch.setattr("sdk.channel.Channel", lambda *args: opened.append(args))
    sdk.Client("gpu.invalid:1", token=TOKEN, insecure=insecure)
    assert opened == [(("gpu.invalid", 1), TOKEN, tls, None)]


@pytest.mark.parametrize(
    ("tokens", "message"),
    [("", "no token"), ("kiosk short", "line 1"), (TOKEN, "line 1"), (f"a {TOKEN}\nb {TOKEN}", "its own")],
)
def test_a_bad_token_file_is_named_but_not_quoted(tmp_path, capsys, tokens, message):
    (tmp_path / "tokens").write_text(tokens)
    assert main(["--tokens", str(tmp_path / "tokens")]) == 1
    error = capsys.readouterr().err
    assert message in error
    assert TOKEN not in error


def test_bad_settings_stop_the_server_before_it_listens(keys, server, llm, capsys):
    mistakes = {
        "go together": ["--tls-cert", keys / "cert"],
        "Cannot use": ["--tls-cert", keys / "ca", "--tls-key", keys / "key"],
        "above 0": ["--max-streams", 0],
        "needs --url": ["--reasoner", "openai"],
        "only for --reasoner omni": ["--url", llm.url, "--adapter", "folder"],
        "Cannot listen": ["--url", llm.url, "--listen", server.address],
    }
    for message, options in mistakes.items():
        assert main(list(map(str, options))) == 1
        assert message in capsys.readouterr().err
