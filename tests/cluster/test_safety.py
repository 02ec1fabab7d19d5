"""What goes wrong on a cluster is explained, and what is private stays so."""

import ipaddress
import socket
import subprocess
import sys

import dask
import psutil
import pytest
from support.prefect_server import eventually
from support.project import Project

from dq.cluster import scheduler, sealing, workers
from dq.core.errors import ConfigError, DqError

SECRET = "4111-1111"


@pytest.mark.slow
def test_values_stay_out_of_dasks_logs(cluster):
    def fail(item):
        raise ValueError(item)

    with pytest.raises(ValueError, match=SECRET):
        list(cluster.map(fail, [SECRET]))
    with pytest.raises(ValueError, match=SECRET):
        cluster.shuffle(lambda item: [(0, item)], [SECRET] * 2, (2, fail))
    client = cluster.client
    logs = repr([client.get_worker_logs(), client.get_scheduler_logs(), client.get_events()])
    assert "Compute Failed" in logs and SECRET not in logs


@pytest.mark.slow
def test_workers_are_not_sent_the_alerts_secrets(tmp_path, cluster, in_pieces, monkeypatch):
    top = {"notify": [{"webhook": f"http://127.0.0.1/{SECRET}"}], "dask": cluster.address}
    project, sent, pickled = Project(tmp_path, top=top, key="x"), [], sealing.pickled
    monkeypatch.setattr(sealing, "pickled", lambda value: sent.append(pickled(value)) or sent[-1])
    project.deliver("2026-01-01", "x\n1\n")
    assert project.run()[0].outcome == "published"
    assert sent and not any(SECRET.encode() in content for content in sent)


@pytest.mark.slow
def test_a_local_cluster_listens_on_loopback_only(cluster):
    processes = [
        psutil.Process(),
        *map(psutil.Process, cluster.client.run(lambda: __import__("os").getpid()).values()),
    ]
    listening = [c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert listening and all(ipaddress.ip_address(ip).is_loopback for ip in listening)


@pytest.mark.slow
def test_workers_of_another_version_are_refused(cluster, monkeypatch):
    monkeypatch.setattr(sealing, "build", lambda: "dq-gate 0.0")
    with pytest.raises(ConfigError, match="mixes dq-gate 0.0 with"):
        list(cluster.map(abs, [1]))


@pytest.mark.slow
@pytest.mark.parametrize("count", [0, 1], ids=["none", "paused"])
def test_a_cluster_without_workers_is_an_error(tmp_path, in_pieces, monkeypatch, count):
    monkeypatch.setattr(workers, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(workers, "POLLS_WITHOUT_WORKERS", 2)
    limits = {"distributed.worker.memory.terminate": False}  # So that it only pauses.
    with dask.config.set(limits), scheduler.local_cluster(count, memory_limit="10MB") as deserted:
        eventually(lambda: not deserted.scheduler.running)
        project = Project(tmp_path, dask=deserted.scheduler_address)
        project.deliver("2026-01-01", "x\n1\n")
        [attempt] = project.run()
    assert attempt.outcome == "error" and "no worker" in attempt.causes[0].message


def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        project = Project(tmp_path, dask=f"tcp://127.0.0.1:{closed.getsockname()[1]}")
        project.deliver("2026-01-01", "x\n1\n")
        with pytest.raises(DqError, match=r"dq.yaml:3:5: no Dask scheduler answers at tcp"):
            project.run()
        assert project.reprocess("2026-01-01").outcome == "error"


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    project = Project(tmp_path, top={"dask": "local"})
    project.deliver("2026-01-01", "x\n1\n")
    with pytest.raises(ConfigError, match=r"pip install 'dq-gate\[dask\]'"):
        project.run()


def test_one_machine_imports_nothing_of_the_cluster(tmp_path):
    project = Project(tmp_path, 'IsUnique "x"', {"dask": "local"}, dask="off", key="x")
    project.deliver("2026-01-01", "x\n1\n")
    script = f"""if True:
        import sys
        from dq import config, pipeline
        print(pipeline.run_dataset(config.load({str(project.path)!r}).dataset("d"))[0].outcome)
        print([m for m in sys.modules if m.startswith(("dask", "distributed", "cloudpickle", "dq.cluster"))])"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["published", "[]"], done.stderr
