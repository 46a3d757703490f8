import pytest

import sdk
from support.escalating import write_unsure_bundle
from support.servers import ScriptedModel, Server


@pytest.fixture(autouse=True)
def _no_ambient_credentials(monkeypatch):
    for name in ("AFFECT_TOKEN", "AFFECT_CA_FILE", "AFFECT_REASONER_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def unsure(tmp_path_factory):
    return sdk.load_model(write_unsure_bundle(tmp_path_factory.mktemp("unsure")), "cpu")


@pytest.fixture(scope="session")
def _llm():
    with ScriptedModel() as llm:
        yield llm


@pytest.fixture
def llm(_llm):
    yield _llm
    _llm.reset()


@pytest.fixture(scope="session")
def serve(_llm, unsure):
    """Starts a server whose reasoner is the scripted model, and whose own model always escalates."""

    def start(*options, **settings):
        shared = ["--url", _llm.url, "--reasoner-model", "scripted", "--model", unsure.path, "--device", "cpu"]
        return Server(*shared, *options, **settings)

    return start


@pytest.fixture(scope="session")
def _server(serve):
    with serve() as server:
        yield server


@pytest.fixture
def server(_server, llm):
    return _server


@pytest.fixture
def client(server):
    with sdk.Client(server.address) as client:
        yield client
