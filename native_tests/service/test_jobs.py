"""Jobs on one server that stays up. Each test has a token of its own."""

import hashlib
import shutil
import stat
import threading
import time
from contextlib import contextmanager

import grpc
import pytest

import sdk
from affect_service.jobs import PIECE_BYTES
from sdk.stubs import jobs_pb2 as pb
from sdk.stubs.jobs_pb2_grpc import JobsStub
from support.escalating import a_case
from support.jobs import INDEXING, SEARCHING, Counter, evidence_of, stored_bytes, texts, write_video
from support.servers import PATIENCE_S, eventually, free_address

TOKENS = [f"0123456789abcdef-{number}" for number in range(30)]
_unused = iter(TOKENS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("jobs")


@pytest.fixture(scope="module")
def _counter(folder):
    return Counter(folder)


@pytest.fixture(scope="module")
def server(serve, folder, _counter):
    (folder / "tokens").write_text("".join(f"same-name {token}\n" for token in TOKENS))
    limits = ["--max-upload-gb", 0.01, "--quota-gb", 0.012, "--max-jobs", 3, "--index-threads", 2]
    places = ["--tokens", folder / "tokens", "--data-dir", folder / "data"]
    with serve(*places, *limits, program=_counter.program("serve")) as server:
        assert not (folder / "data").exists(), "nothing is written before the first job"
        yield server


@pytest.fixture
def counter(_counter):
    _counter.reset()
    return _counter


@pytest.fixture
def token():
    return next(_unused)


@pytest.fixture
def client(server, counter, token):
    with sdk.Client(server.address, token=token) as client:
        yield client
        for job in client.jobs():
            job.delete()


@pytest.fixture
def call(server, token):
    """With the bare stubs, as a client in another language would."""
    with grpc.insecure_channel(server.address) as channel:
        yield lambda name, request: getattr(JobsStub(channel), name)(
            request, metadata=[("authorization", f"Bearer {token}")], timeout=PATIENCE_S
        )


def file_of(data):
    return pb.File(sha256=hashlib.sha256(data).hexdigest(), size=len(data))


@contextmanager
def refused(code, words=""):
    with pytest.raises((grpc.RpcError, sdk.RemoteError)) as caught:
        yield
    error = caught.value
    found = (error.code, error.detail) if isinstance(error, sdk.RemoteError) else (error.code().name, error.details())
    assert (found[0].lower(), words in found[1]) == (code, True), found


def test_a_search_from_start_to_result(client, counter, folder, tmp_path):
    video = write_video(tmp_path / "long.wav", megabytes=9)
    counter.hold("part 2", "step b")
    job = client.seek(video, "où elle\0 craque", options=sdk.SeekOptions(["verify"], max_rounds=2))
    watch = client.job(job.id).watch()
    status = next(status for status in watch if status.indexed_s == 2)
    assert (status.state, status.duration_s, status.progress, status.result) == ("indexing", 4, 0.5, None)
    with refused("deadline_exceeded", "still indexing"):
        job.result(timeout_s=1)
    counter.release("part 2")
    assert next(status for status in watch if status.steps_done == 1).state == "searching"
    counter.release("step b")
    *_, last = watch
    result = job.result()
    assert (last.state, last.result, job.cancel()) == ("done", result, last)
    assert (result.found, result.start, result.end, result.emotion) == (True, 0.0, 2.5, "anger")
    assert result.rationale == "où elle\0 craque without ['verify'] in 2 [1]"
    assert texts(result) == evidence_of(video)
    assert counter.events == INDEXING + SEARCHING
    assert stat.S_IMODE((folder / "data").stat().st_mode) == 0o700


def test_a_further_query_sends_and_indexes_nothing(client, counter, video, tmp_path):
    first, sent = client.seek(video, "one"), []
    first.result()
    copy = shutil.copy(video, tmp_path / "another name.wav")
    second = client.seek(copy, "absent", on_upload=lambda *done: sent.append(done))
    assert (second.result().start, second.result().emotion, sent) == (None, None, [])
    assert counter.events == INDEXING + SEARCHING * 2
    (subtitles := tmp_path / "film.srt").write_text("written words")
    third = client.seek(video, "three", subtitles=subtitles)
    assert texts(third.result()) == evidence_of(video, "written words")
    assert [job.id for job in client.jobs()] == [first.id, second.id, third.id]


def test_progress_ends_with_a_failed_upload(server, tmp_path):
    client, calls = sdk.Client(server.address, token=next(_unused)), []

    def close_and_linger(*_):
        calls.append("began")
        client.close()
        time.sleep(0.2)
        calls.append("ended")

    with pytest.raises(sdk.RemoteError, match="cancelled"):
        client.seek(write_video(tmp_path / "long.wav", megabytes=2), "x", on_upload=close_and_linger)
    assert calls == ["began", "ended"]


def test_queries_at_once_share_an_index_and_hold_up_no_other_video(client, counter, video, tmp_path):
    client.seek(other := write_video(tmp_path / "other.wav", seed=1), "zero").result()
    counter.reset()
    counter.hold("part 1")
    jobs = [client.seek(video, query) for query in ("one", "two")]
    counter.reached("part 1")
    assert client.seek(other, "three").result().found
    assert [job.status().indexed_s for job in jobs] == [1, 1]
    counter.release("part 1")
    assert [texts(job.result()) for job in jobs] == [evidence_of(video)] * 2
    assert sorted(counter.events) == sorted(INDEXING + SEARCHING * 3)


def test_another_token_learns_nothing(server, call, counter, video):
    with sdk.Client(server.address, token=next(_unused)) as owner:
        job, file = owner.seek(video, "mine"), file_of(video.read_bytes())
        job.result()
        for name in ("GetJob", "CancelJob", "DeleteJob"):
            with refused("not_found"):
                call(name, pb.JobRequest(id=job.id))
        with refused("not_found"):
            list(call("WatchJob", pb.JobRequest(id=job.id)))
        assert call("ListJobs", pb.ListJobsRequest()).ids == []
        assert call("PrepareUpload", file) == pb.UploadState(received=0, complete=False)
        with refused("not_found"):
            call("StartJob", pb.StartJobRequest(video=file, query="theirs"))
        assert job.status().state == "done"
        job.delete()
    with sdk.Client(server.address) as stranger, refused("unauthenticated"):
        stranger.seek(video, "theirs")


def test_uploads_resume_and_are_checked(call, client, tmp_path):
    data = write_video(tmp_path / "long.wav", megabytes=5).read_bytes()
    file = file_of(data)

    def send(offset, payload):
        chunks = [pb.UploadChunk(data=payload[at : at + 1_000_003]) for at in range(0, len(payload), 1_000_003)]
        return call("Upload", iter([pb.UploadChunk(file=file, offset=offset), *chunks]))

    with refused("not_found", "PrepareUpload"):
        send(0, b"")
    call("PrepareUpload", file)
    with refused("data_loss", "SHA-256"):
        send(0, data[:-1] + bytes([data[-1] ^ 1]))
    assert call("PrepareUpload", file).received == 0
    assert send(0, data[:-1]) == pb.UploadState(received=PIECE_BYTES)
    for offset in (1, 2 * PIECE_BYTES):
        with refused("aborted", str(PIECE_BYTES)):
            send(offset, b"")
    with refused("invalid_argument", "longer"):
        send(PIECE_BYTES, data[PIECE_BYTES:] + b"!")
    assert send(PIECE_BYTES, data[PIECE_BYTES:]).complete
    assert send(0, bytes(len(data))).complete  # a checked file is never written again
    request = pb.StartJobRequest(video=file, query="once", request_id="7")
    assert call("StartJob", request).id == call("StartJob", request).id
    assert [texts(job.result()) for job in client.jobs()] == [evidence_of(tmp_path / "long.wav")]


def test_bad_requests(call, client, video, tmp_path):
    file = file_of(b"x")
    for bad in (pb.File(sha256="../" + "a" * 61, size=1), pb.File(sha256="a" * 64)):
        with refused("invalid_argument", "SHA-256"):
            call("PrepareUpload", bad)
    for code, fields in (
        ("invalid_argument", {"query": " "}),
        ("out_of_range", {"query": "x" * 501}),
        ("invalid_argument", {"query": "x", "without": ["luck"]}),
        ("invalid_argument", {"query": "x", "max_rounds": 0}),
    ):
        with refused(code):
            call("StartJob", pb.StartJobRequest(video=file, **fields))
    with refused("not_found"):
        client.job("\0").status()
    (tmp_path / "empty").touch()
    for path, words in ((tmp_path / "none", "Check the path"), (tmp_path, "regular"), (tmp_path / "empty", "empty")):
        with pytest.raises(sdk.MediaError, match=words):
            client.seek(path, "x")
    with sdk.Client(address := free_address()) as lost, refused("unavailable", address):
        lost.seek(video, "x")


def test_a_failure_is_its_own_job_s(client, server, folder, video, tmp_path):
    (corrupt := tmp_path / "corrupt.mp4").write_bytes(b"no video" * 999)
    (playlist := tmp_path / "list.txt").write_text(f"ffconcat version 1.0\nfile '{video}'\n")
    for path in (corrupt, playlist):
        with refused("invalid_argument", " the video: "):
            (job := client.seek(path, "anything")).result()
        assert job.status().state == "failed"
        assert str(folder) not in job.status().error.detail
    with refused("internal", "KeyError"):
        client.seek(video, "break on private words").result()
    assert client.seek(video, "more private words").result().found
    assert "private" not in server.log


def test_lost_storage_is_reported_and_sent_again(client, folder, video):
    client.seek(video, "one").result()
    for stored in (folder / "data" / "media").glob("*/*"):
        shutil.rmtree(stored)
    with refused("data_loss", "again"):
        client.seek(video, "two").result()
    assert texts(client.seek(video, "three").result()) == evidence_of(video)


def test_cancel_keeps_what_is_indexed(client, counter, video):
    counter.hold("part 2")
    job = client.seek(video, "one")
    counter.reached("part 2")
    assert job.cancel().state == "cancelled"
    counter.left("part 2")
    with refused("cancelled"):
        job.result()
    counter.release("part 2")
    assert texts(client.seek(video, "two").result()) == evidence_of(video)
    assert counter.events == INDEXING[:3] + INDEXING[2:] + SEARCHING


@pytest.mark.parametrize("moment", ["part 2", "step c", None])
def test_delete_leaves_no_trace(client, server, counter, folder, tmp_path, moment):
    video, logged = write_video(tmp_path / "film.wav", seed=77), len(server.log)
    (subtitles := tmp_path / "film.srt").write_text("secret words")
    counter.hold(moment)
    job = client.seek(video, "secret query", subtitles=subtitles)
    counter.reached(moment) if moment else job.result()
    secrets = [b"secret query", b"secret words", video.read_bytes()[-64:], evidence_of(video, "")[0].encode()]
    assert all(secret in stored_bytes(folder / "data") for secret in secrets)
    job.delete()
    if moment:
        counter.left(moment)
    assert [secret for secret in secrets if secret in stored_bytes(folder / "data")] == []
    for action in (job.status, job.result, job.cancel, job.delete):
        with refused("not_found"):
            action()
    assert "Traceback" not in server.log[logged:]


def test_delete_lets_another_job_finish_first(client, call, counter, video):
    counter.hold("part 2")
    first = client.seek(video, "one")
    counter.reached("part 2")
    second = client.seek(video, "two")
    first.delete()
    counter.left("part 2")
    counter.release("part 2")
    assert texts(second.result()) == evidence_of(video)
    assert counter.events.count("part 0") == 1

    def erased():  # this call, unlike PrepareUpload, does not count as a use
        try:
            return not call("Upload", iter([pb.UploadChunk(file=file_of(video.read_bytes()))]))
        except grpc.RpcError as error:
            return error.code() == grpc.StatusCode.NOT_FOUND

    eventually(erased)
    assert second.result().found


def test_live_reinterpretation_goes_first(client, counter, llm, video):
    llm.hold()
    live = threading.Thread(target=lambda: list(client.reinterpret(a_case(), PATIENCE_S)))
    live.start()
    eventually(lambda: llm.asked)
    job = client.seek(video, "later")
    eventually(lambda: job.status().state == "indexing")
    with refused("deadline_exceeded"):
        job.result(timeout_s=0.5)
    assert counter.events == []
    llm.release.set()
    live.join()
    assert job.result().found


def test_size_quota_and_job_limits(client, counter, video, tmp_path):
    """Last, as a worker may still record a step of the jobs that it leaves to be deleted."""
    sent = []
    with refused("out_of_range", "--max-upload-gb"):
        client.seek(write_video(tmp_path / "huge.wav", megabytes=11), "x", on_upload=lambda *done: sent.append(done))
    counter.hold("part 0")
    first, second = (write_video(tmp_path / f"{seed}.wav", seed, megabytes=7) for seed in (1, 2))
    job = client.seek(first, "x")
    with refused("resource_exhausted", "quota"):
        client.seek(second, "x", on_upload=lambda *done: sent.append(done))
    assert not sent
    job.delete()
    for _ in range(3):
        client.seek(second, "x")
    with refused("resource_exhausted", "3 open jobs"):
        client.seek(video, "x")
    assert client.info()["limits"]["quota_gb"] == 0.012
