import functools
import signal

import pytest
from hypothesis import HealthCheck, settings

import sdk
from support.audio import write_corpus

# A shell's background job ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=15, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def model():
    return sdk.load_model(device="cpu")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def random_checkpoint(tmp_path_factory):
    from support.checkpoints import write_random_checkpoint

    return write_random_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="session")
def random_bundle(random_checkpoint, tmp_path_factory):
    """fp32, uncalibrated, on the paper's schedule."""
    from affect_export.cli import main

    folder = tmp_path_factory.mktemp("bundle")
    assert main(["bundle", str(random_checkpoint), "--out", str(folder), "--precision", "fp32"]) == 0
    return folder


@pytest.fixture(scope="session")
def random_omni(tmp_path_factory):
    from support.checkpoints import write_hub_omni

    return write_hub_omni(tmp_path_factory.mktemp("omni"))


@pytest.fixture(scope="session")
def random_whisper(tmp_path_factory):
    from support.checkpoints import write_random_whisper

    return write_random_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(scope="session")
def random_bert(tmp_path_factory):
    from support.checkpoints import write_random_bert

    return write_random_bert(tmp_path_factory.mktemp("bert"))


def download_or_skip(name):
    """For the models that some mirrors lack."""
    from affect_runtime.errors import DataError
    from affect_service.pretrained import resolve

    try:
        resolve(name)
    except DataError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def voice_encoder():
    """The built-in head's, which is the largest model that the tests use."""
    from affect_service.acoustic import AcousticHead
    from affect_service.reasoners import BUILTIN_HEAD

    download_or_skip(AcousticHead.load(BUILTIN_HEAD).base)


@pytest.fixture(scope="session")
def seek_models(voice_encoder):
    from affect_service.seek.loading import _MODELS

    download_or_skip(_MODELS["sentences"][0])


@pytest.fixture(scope="session")
def outlier_omni(tmp_path_factory):
    from support.checkpoints import plant_outliers, write_hub_omni

    return write_hub_omni(tmp_path_factory.mktemp("outliers"), change=plant_outliers)


@pytest.fixture(scope="session")
def outlier_bundle(outlier_omni, corpus, tmp_path_factory):
    """From a precision to a bundle of `outlier_omni`. Copy it before changing it."""
    from support.commands import export

    @functools.cache
    def bundle(precision):
        folder = tmp_path_factory.mktemp(precision)
        assert export("bundle", outlier_omni, "--out", folder, "--precision", precision, "--sample", corpus) == 0
        return folder

    return bundle
