"""Jobs outlive kills, upgrades and full disks."""

import os
import shutil
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psycopg
import pytest

import sdk
from affect_service.cli import main
from affect_service.jobs import PIECE_BYTES
from support.jobs import INDEXING, SEARCHING, evidence_of, postgres, texts, write_video
from support.servers import PATIENCE_S, eventually

FORMAT_1 = Path(__file__).with_name("job_store_1")


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "data" / "jobs.sqlite", timeout=PATIENCE_S)) as database, database:
        return database.execute(statement).fetchall()


def test_killed_during_upload_indexing_and_search(worker, counter, tmp_path):
    video, sent, killed = write_video(tmp_path / "long.wav", megabytes=10), [], threading.Event()

    def stall(done, _):
        sent.append(done)
        if done > 1.5 * PIECE_BYTES:
            killed.wait(PATIENCE_S)

    counter.hold("part 2", "step b")
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        stack.callback(killed.set)
        server = stack.enter_context(worker())
        client = stack.enter_context(sdk.Client(server.address))
        try:
            result = pool.submit(lambda: client.seek(video, "snaps", on_upload=stall).result(3 * PATIENCE_S))
            eventually(lambda: sent and sql(tmp_path, "SELECT received FROM affect_files") == [(PIECE_BYTES,)])
            server.kill()
            killed.set()
            for moment in ("part 2", "step b"):
                with worker(listen=server.address):
                    counter.reached(moment)
                counter.release(moment)
            assert sql(tmp_path, "SELECT DISTINCT serialization FROM operation_outputs WHERE output IS NOT NULL") == [
                ("portable_json",)
            ]
            with worker(listen=server.address):
                assert texts(result.result()) == evidence_of(video)
        finally:
            client.close()
    assert sent.count(sent[0]) == 1, "the first piece was sent once"
    assert counter.events == [*INDEXING[:3], *INDEXING[2:], "step a", "step b", "step b", "step c"]


def test_an_upgrade_or_a_new_model_mid_job(worker, counter, video):
    counter.hold("step b", "step d")
    with worker() as server, sdk.Client(server.address) as client:
        job = client.seek(video, "snaps")
        counter.reached("step b")
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(PATIENCE_S) == 0
        assert "Traceback" not in server.log
        counter.release("step b")
        with worker(listen=server.address, env=os.environ | {"COUNTING_STEPS": "c d"}):
            counter.reached("step d")
        assert counter.events == [*INDEXING, "step a", "step b", "step c", "step d"]
        counter.reset()
        with worker(listen=server.address, env=os.environ | {"COUNTING_NAME": "better"}):
            assert texts(job.result(PATIENCE_S)) == evidence_of(video)
    assert counter.events == INDEXING + SEARCHING, "nothing from the old models was used"


def test_a_store_of_format_1_opens(worker, counter, tmp_path):
    """Never write this store again: it stands for those that users have."""
    shutil.copytree(FORMAT_1 / "media", tmp_path / "data" / "media")
    with closing(sqlite3.connect(tmp_path / "data" / "jobs.sqlite")) as database:
        database.executescript((FORMAT_1 / "jobs.sql").read_text())
    with worker("--retention-days", 10**6) as server, sdk.Client(server.address) as client:
        done, searching, indexing = (job.result(PATIENCE_S) for job in client.jobs())
    assert [result.steps[0].outcome for result in (done, searching, indexing)] == ["a of one", "a of two", "a of three"]
    assert texts(done) == texts(searching) != texts(indexing)
    assert [event for event in counter.events if event in INDEXING] == ["part 2", "part 3"]


def test_a_job_that_keeps_killing_its_worker_and_then_expires(worker, counter, llm, video, tmp_path, capsys):
    counter.hold("part 1")
    with worker() as server, sdk.Client(server.address) as client:
        job = client.seek(video, "snaps")
        counter.reached("part 1")
        server.kill()
        sql(tmp_path, "UPDATE affect_jobs SET tries = 5")
        with worker("--retention-days", 2, listen=server.address):
            with pytest.raises(sdk.RemoteError, match=r"aborted.*5 times"):
                job.result(PATIENCE_S)
            running = client.seek(write_video(tmp_path / "other.wav", seed=1), "still wanted")
            counter.reached("part 1", times=2)
            sql(tmp_path, "UPDATE affect_files SET used_at = used_at - 3 * 86400")
            eventually(lambda: len(list((tmp_path / "data" / "media").glob("*/*"))) == 2)  # one video and its index
            assert job.status().state == "failed"
            sql(tmp_path, "UPDATE affect_jobs SET ended_at = ended_at - 3 * 86400")
            eventually(lambda: [job.id for job in client.jobs()] == [running.id])
            counter.release("part 1")
            assert running.result(PATIENCE_S).found
            eventually(lambda: not list((tmp_path / "data" / "media").glob("*/*")))
    sql(tmp_path, "UPDATE affect_store SET format = 2")
    assert main(["--url", llm.url, "--data-dir", str(tmp_path / "data"), "--listen", "127.0.0.1:0"]) == 1
    assert "Upgrade affect-sdk" in capsys.readouterr().err


def test_two_workers_on_postgres(worker, counter, video, tmp_path):
    with postgres() as (url, restart), ExitStack() as stack:
        options = ["--database", url, "--storage", f"file://{tmp_path}/shared", "--worker-timeout-s", 4]
        with ThreadPoolExecutor() as pool:  # both find the database empty
            starting = [pool.submit(worker, *options) for _ in range(2)]
        workers = {server.process.pid: server for server in (stack.enter_context(one.result()) for one in starting)}
        clients = {pid: stack.enter_context(sdk.Client(server.address)) for pid, server in workers.items()}
        videos, front = [video, write_video(tmp_path / "other.wav", seed=1)], next(iter(clients.values()))
        counter.hold("part 2")
        ids = [front.seek(one, "secret query").id for one in videos]
        victim = counter.reached("part 2", times=2)
        assert {pid for pid, _ in counter.records} == set(workers), "each took one of the two"
        workers[victim].kill()
        (survivor,) = (client for pid, client in clients.items() if pid != victim)
        counter.release("part 2")
        assert [texts(survivor.job(one).result(PATIENCE_S)) for one in ids] == list(map(evidence_of, videos))
        assert sorted(counter.events) == sorted([*INDEXING * 2, "part 2", *SEARCHING * 2])

        counter.reset()
        counter.hold("step b")
        job = survivor.seek(video, "secret query")
        counter.reached("step b")
        restart()
        counter.release("step b")
        assert job.result(PATIENCE_S).found
        for job in survivor.jobs():
            job.delete()
        with psycopg.connect(url) as database:
            for table in ("affect_jobs", "affect_files", "affect_parts", "dbos.operation_outputs"):
                assert database.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
        assert not list((tmp_path / "shared").glob("*/*"))
    assert not (tmp_path / "data").exists()


def test_storage_that_is_not_a_folder(worker, video):
    with worker("--storage", "memory://affect") as server, sdk.Client(server.address) as client:
        job = client.seek(video, "snaps")
        assert texts(job.result(PATIENCE_S)) == evidence_of(video)
        job.delete()


def test_a_full_disk(worker, counter, video, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    # In a mount namespace of the server's own, so that the small disk ends with it.
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=48m tmpfs "$0" && exec "$@"', str(disk)]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], check=False).returncode:
        pytest.skip("this machine does not allow a private tmpfs")
    program = [*mounted, *counter.program("serve")]
    with worker("--data-dir", disk / "data", program=program) as server, sdk.Client(server.address) as client:
        inside = Path(f"/proc/{server.process.pid}/root{disk}")

        def fill(*_):
            with suppress(OSError), (inside / "filler").open("ab", buffering=0) as filler:
                while True:
                    filler.write(bytes(1 << 16))

        def full():
            return pytest.raises(sdk.RemoteError, match=r"resource_exhausted.*disk is full")

        with full():
            client.seek(write_video(tmp_path / "huge.wav", megabytes=20), "x", on_upload=lambda *_: pytest.fail("sent"))
        with full():
            client.seek(write_video(tmp_path / "long.wav", megabytes=9), "x", on_upload=fill)
        (inside / "filler").unlink()
        for moment in ("part 2", "step b"):
            counter.reset()
            counter.hold(moment)
            job = client.seek(video, "snaps")
            counter.reached(moment)
            eventually((inside / "data" / "ballast").exists)
            fill()
            counter.release(moment)
            with full():
                job.result(PATIENCE_S)
            assert job.status().state == "failed"
            assert client.info()["labels"]
            (inside / "filler").unlink()
        assert texts(client.seek(video, "snaps").result(PATIENCE_S)) == evidence_of(video)


def test_a_data_folder_that_cannot_be_made_stops_only_jobs(worker, video, tmp_path):
    (tmp_path / "data").touch()
    with worker() as server, sdk.Client(server.address) as client:
        with pytest.raises(sdk.RemoteError, match="storage") as caught:
            client.seek(video, "snaps")
        assert str(tmp_path) not in str(caught.value)
        assert "--data-dir" in server.log
        (tmp_path / "data").unlink()
        assert client.seek(video, "snaps").result(PATIENCE_S).found
