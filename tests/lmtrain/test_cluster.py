"""Dask clusters that grow, lose their workers or stop. Each is a process of the test's own."""

import itertools
import logging
import os
import subprocess
import sys
from functools import partial

import pytest

from lmtrain import InputError
from lmtrain.runtime import cluster
from lmtrain.runtime.workspace import Workspace

# Each line that it reads is a number of workers to have. It stops when its input ends.
CLUSTER = """
import sys, distributed
own = distributed.LocalCluster(
    n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1",
    dashboard_address=None, scheduler_kwargs={"dashboard": False},
)
print(own.scheduler_address, flush=True)
for line in sys.stdin:
    own.scale(int(line))
    own.sync(own._correct_state)
    print(len(own.workers), flush=True)
own.close()
"""


class Remote:
    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()

    def scale(self, workers):
        print(workers, file=self.process.stdin, flush=True)
        assert int(self.process.stdout.readline()) == workers


@pytest.fixture
def remote(monkeypatch):
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 4)
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 0.5)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], text=True, **pipes) as process:
        yield Remote(process)
        process.kill()


def endless_results(space):
    """For each result, how many tasks had been handed out beyond it."""
    latest = 0

    def tasks():
        nonlocal latest
        for latest in itertools.count():
            yield 0, partial(int, latest)

    for result in space.run(tasks(), "test"):
        yield latest - result


def test_workers_that_join_later_are_used(remote, tmp_path):
    with Workspace(temp_dir=tmp_path, scheduler=remote.address) as space:
        ahead = endless_results(space)
        assert max(itertools.islice(ahead, 10)) == 3
        remote.scale(4)
        assert 9 in itertools.islice(ahead, 500)


def test_a_late_worker_must_see_the_folder(remote, tmp_path):
    with Workspace(temp_dir=tmp_path, scheduler=remote.address) as space:
        os.rmdir(space.store.folder)
        remote.scale(2)
        with pytest.raises(InputError, match="not every worker can write"):
            list(itertools.islice(endless_results(space), 500))


def test_losing_every_worker_gives_a_message(remote, tmp_path):
    with Workspace(temp_dir=tmp_path, scheduler=remote.address) as space:
        results = endless_results(space)
        next(results)
        remote.scale(0)
        with pytest.raises(InputError, match="every worker has died or left"):
            list(results)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", ["closed", "killed"])
def test_a_cluster_that_stops_gives_a_message(remote, tmp_path, monkeypatch, caplog, how):
    monkeypatch.setattr(cluster, "NO_WORKER_SECONDS", 60)
    monkeypatch.setattr(logging.getLogger("distributed.client"), "handlers", [caplog.handler])
    caplog.set_level(logging.WARNING)
    with Workspace(temp_dir=tmp_path, scheduler=remote.address) as space:
        results = endless_results(space)
        next(results)
        remote.process.kill() if how == "killed" else remote.process.stdin.close()
        with pytest.raises(InputError, match="the cluster stopped"):
            list(results)
    assert not list(tmp_path.iterdir()) and "Traceback" not in caplog.text


def test_a_task_s_own_error_is_not_blamed_on_the_cluster(remote, tmp_path):
    space = Workspace(temp_dir=tmp_path, scheduler=remote.address)
    with space, pytest.raises(FileNotFoundError):
        list(space.run([(0, partial(os.stat, tmp_path / "missing"))], "test"))
