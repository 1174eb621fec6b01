import errno
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest.mock import Mock

import oracle
import psutil
import pytest

import lmtrain
from lmtrain import Export, InputError
from lmtrain.runtime import files, resources, scratch, storage

METHODS = [("kneser-ney", "probing"), ("good-turing+hls", "trie"), ("leave-one-out", "probing")]


def built(text, folder, method, layout, **options):
    outputs = [folder / "lm.arpa.gz", folder / "lm.bin"]
    lmtrain.build(text, outputs, order=4, method=method, export=Export(layout), **options)
    return [path.read_bytes() for path in outputs]


@pytest.fixture
def spill(tmp_path):
    (tmp_path / "spill").mkdir()
    return tmp_path / "spill"


@pytest.mark.parametrize(("method", "layout"), METHODS)
def test_threads_and_spilling_do_not_change_a_byte(
    write, small_shards, tmp_path, spill, monkeypatch, method, layout
):
    text = write(oracle.random_text(0, 600))
    expected = built(text, tmp_path, method, layout, threads=1)
    assert built(text, tmp_path, method, layout, threads=5) == expected
    monkeypatch.setattr(storage.Store, "_has_room", lambda self: False)
    with lmtrain.count(text, temp_dir=spill):
        assert len(list(spill.glob("*/*"))) > 10
    assert built(text, tmp_path, method, layout, temp_dir=spill) == expected
    assert not list(spill.iterdir())


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as own:
        yield own


@pytest.mark.parametrize(("method", "layout"), METHODS)
def test_dask_does_not_change_a_byte(write, tmp_path, spill, cluster, monkeypatch, method, layout):
    monkeypatch.setattr("lmtrain.runtime.partition.MIN_SHARD_SIZE", 500)
    monkeypatch.setattr("lmtrain.runtime.partition.SHARD_SIZE_FACTOR", 1)
    text = write(oracle.random_text(0, 600))
    remote = built(
        text, tmp_path, method, layout, scheduler=cluster.scheduler_address, temp_dir=spill
    )
    assert remote == built(text, tmp_path, method, layout)
    assert not list(spill.iterdir())


def test_a_worker_killed_mid_run_changes_nothing(write, small_shards, tmp_path, spill, cluster):
    text, victim = write(oracle.random_text(0, 600)), next(iter(cluster.workers.values())).pid
    killed = threading.Event()

    def kill_once_busy():
        deadline = time.monotonic() + 60
        while len(list(spill.glob("*/*"))) < 60 and time.monotonic() < deadline:
            time.sleep(0.002)
        os.kill(victim, signal.SIGKILL)
        killed.set()

    threading.Thread(target=kill_once_busy, daemon=True).start()
    remote = built(text, tmp_path, *METHODS[1], scheduler=cluster.scheduler_address, temp_dir=spill)
    assert killed.is_set()
    assert remote == built(text, tmp_path, *METHODS[1])


def command(text, output, spill, *more):
    return [
        sys.executable,
        "-m",
        "lmtrain",
        "build",
        text,
        "-o",
        output,
        "--temp-dir",
        spill,
        *more,
    ]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind(write, tmp_path, spill, stop):
    output = write("old model", "lm.bin")
    process = subprocess.Popen(
        command("-", output, spill), stdin=subprocess.PIPE, stderr=subprocess.PIPE
    )
    process.stdin.write(b"a b c\n" * 1_000_000)
    assert list(spill.iterdir())
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + stop
    assert output.read_text() == "old model"
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["lm.bin", "spill"]


def test_a_full_disk_leaves_nothing_behind(write, tmp_path, spill):
    text, output = write(oracle.random_text(0, 3000)), write("old model", "lm.arpa")
    lmtrain.build(text, tmp_path / "warm.arpa")
    result = subprocess.run(
        command(text, output, spill),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and "lm.arpa: cannot write it" in result.stderr
    assert output.read_text() == "old model"
    assert {path.name for path in tmp_path.rglob("*")} == {
        "lm.arpa",
        "spill",
        "text.txt",
        "warm.arpa",
    }


def test_sizes():
    assert [resources.parse_size(size) for size in (5, "2K", "1.5g", "3MiB")] == [
        5,
        2048,
        3 << 29,
        3 << 20,
    ]
    with pytest.raises(InputError, match="such as 512M"):
        resources.parse_size("lots")


def test_container_limits_count(tmp_path, monkeypatch):
    (tmp_path / "pod/job").mkdir(parents=True)
    for name, content in {
        "cgroup": "0::/pod/job",
        "pod/memory.max": str(300 << 20),
        "pod/memory.stat": f"anon {100 << 20}\nfile {150 << 20}",
        "pod/job/memory.max": "max",
        "pod/job/cpu.max": "50000 100000",
    }.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "cgroup")
    own = resources.psutil.Process().memory_info().rss
    assert resources.available_memory() - own == pytest.approx(200 << 20, rel=0.05)
    assert resources.available_cores() == 1


@pytest.mark.parametrize("mount", ["cpu,cpuacct", "cpu"])
@pytest.mark.parametrize(("quota", "cores"), [(250_000, 3), (-1, 16)])
def test_a_version_1_cpu_quota_counts(tmp_path, monkeypatch, mount, quota, cores):
    # In a container, the process's own group is mounted as the root.
    (tmp_path / mount).mkdir()
    (tmp_path / "cgroup").write_text("5:cpuset:/\n4:cpu,cpuacct:/docker/job\n")
    (tmp_path / mount / "cpu.cfs_quota_us").write_text(f"{quota}\n")
    (tmp_path / mount / "cpu.cfs_period_us").write_text("100000\n")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    assert resources.available_cores() == cores


def test_a_launcher_is_measured_with_the_python_that_it_starts(monkeypatch):
    def process(rss, children=()):
        return Mock(**{"memory_info.return_value.rss": rss, "children.return_value": children})

    gone = Mock(**{"memory_info.side_effect": psutil.NoSuchProcess(3)})
    monkeypatch.setattr(psutil, "Process", {1: process(4, [process(900), gone])}.get)
    assert resources.memory_with_children(1) == 904


def test_a_file_that_is_still_open_is_deleted_at_exit(tmp_path, monkeypatch):
    at_exit = Mock()
    with monkeypatch.context() as windows, scratch.scratch_folder(tmp_path) as folder:
        Path(folder, "lm.bin").touch()
        windows.setattr(scratch.atexit, "register", at_exit)
        for name in ("rename", "unlink"):
            windows.setattr(os, name, Mock(side_effect=PermissionError(errno.EACCES, "in use")))
    assert os.listdir(folder) == ["lm.bin"]
    (remove, *arguments), keywords = at_exit.call_args
    remove(*arguments, **keywords)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """A machine whose `$TMPDIR` is in memory. Returns the folders that get a spill file."""
    for name in ("memory", "var", "out"):
        (tmp_path / name).mkdir()
    mounts = [Mock(mountpoint="/", fstype="ext4")]
    mounts.append(Mock(mountpoint=os.path.realpath(tmp_path / "memory"), fstype="tmpfs"))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "memory"))
    monkeypatch.setattr(scratch, "_LARGE_TEMPORARY_FILES", str(tmp_path / "var"))
    used = set()
    monkeypatch.setattr(
        storage.Store, "_has_room", lambda store: used.add(Path(store.folder).parent.name)
    )
    return used


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("build -o out/lm.arpa", "out"),
        ("count -o out/new/counts", "out"),
        ("build -o out/lm.arpa --temp-dir memory", "memory"),
        ("build -o memory/lm.arpa", "var"),
        ("count -o -", "var"),
        ("stats", "var"),
    ],
)
def test_spill_goes_beside_the_output_and_never_to_memory(
    cli, write, tmp_path, monkeypatch, folders, arguments, expected
):
    monkeypatch.chdir(tmp_path)
    assert cli(*arguments.split(), write(oracle.random_text(0, 50)))[0] == 0
    assert folders == {expected}
    assert not list(tmp_path.rglob("lmtrain-*"))


def test_a_stream_is_prepared_on_a_disk(folders, capfd):
    with files.atomic_output("-") as partial:
        assert partial.parent.name == "var"
        partial.write_text("whole")
    assert capfd.readouterr().out == "whole" and not partial.exists()


def test_without_an_output_a_tmpdir_on_disk_is_used(write, tmp_path, monkeypatch, folders):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "out"))
    with lmtrain.count(write(["a b"])):
        assert folders == {"out"}
