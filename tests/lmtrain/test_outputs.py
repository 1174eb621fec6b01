"""What `-o` does to an existing file, to standard output and to a pipe."""

import gzip
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import rescore.cli
from lmtrain.cli import main
from lmtrain.errors import InputError
from lmtrain.runtime.files import atomic_output, check_outputs, write_text

ON_WINDOWS = """
import errno, sys
from lmtrain.runtime.console import run_command
def command():
    print("left in the buffer")
    raise OSError({arguments})
sys.platform = "win32"
sys.exit(run_command("test", command))
"""


@pytest.fixture
def text(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(["red fox", "red owl"]).name


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def write_through_scratch(path, content):
    with atomic_output(path) as scratch:
        write_text(scratch, content)


@pytest.mark.parametrize("old", [0o600, 0o664, 0o444])
def test_an_output_keeps_its_mode(cli, write, text, old):
    outputs = [write("old", name) for name in ("lm.arpa.gz", "lm.bin", "lm.vocab", "counts")]
    for each in outputs:
        each.chmod(old)
    assert cli("build", text, *(f"-o{each}" for each in outputs[:3]), "-o", "new.arpa")[0] == 0
    assert cli("count", text, "-o", outputs[3])[0] == 0
    assert all(mode(each) == old and each.read_bytes() != b"old" for each in outputs)
    assert mode("new.arpa") == mode(text)


def test_a_private_output_is_private_while_it_is_written(write):
    (output := write("old")).chmod(0o600)
    with atomic_output(output) as scratch:
        assert mode(scratch) == 0o600


def test_a_dash_is_standard_output_and_holds_only_the_counts(text, tmp_path, capfd):
    assert main(["count", text, "-o", "counts"]) == 0
    summary = capfd.readouterr().out
    assert main(["count", text, "-o", "-"]) == 0
    assert capfd.readouterr() == ((tmp_path / "counts").read_text(), summary)
    assert sorted(os.listdir()) == ["counts", text]


def test_dev_stdout_appends_where_the_shell_does(cli, write, text, tmp_path):
    log = write("earlier\n", "log")
    with log.open("a") as stream:
        command = [sys.executable, "-c", "from lmtrain.cli import main; main()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run(
            [*command, "count", text, "-o", "/dev/stdout"], stdout=stream, env=environment
        )
    cli("count", text, "-o", "counts")
    assert log.read_text() == "earlier\n" + (tmp_path / "counts").read_text()


@pytest.mark.parametrize("writer", [write_text, write_through_scratch])
def test_descriptors_and_pipes_are_written_into(write, tmp_path, writer):
    log, link, pipe = write("one ", "log"), tmp_path / "link", tmp_path / "pipe.gz"
    with log.open("a") as stream:
        link.symlink_to(f"/dev/fd/{stream.fileno()}")
        writer(link, "two")
        with pytest.raises(InputError, match="also an input"):
            check_outputs([link], [log])
    assert log.read_text() == "one two"
    with pytest.raises(InputError, match="not open"):
        check_outputs([link], [])
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as executor:
        written = executor.submit(writer, pipe, "three")
        assert gzip.decompress(pipe.read_bytes()) == b"three"
        written.result()
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("program", "arguments", "message"),
    [
        (main, "build text.txt", "the name picks the format"),
        (rescore.cli.main, "convert text.txt", "the name must end in"),
        (rescore.cli.main, "run text.txt --mbr", "give it a folder"),
        (rescore.cli.main, "wer text.txt text.txt", "give it a folder"),
        (rescore.cli.main, "demo", "give it a folder"),
    ],
)
def test_a_dash_is_refused_where_a_name_is_needed(text, capsys, program, arguments, message):
    assert program([*arguments.split(), "-o", "-"]) == 2
    assert message in capsys.readouterr().err
    assert os.listdir() == [text]


@pytest.mark.parametrize(
    ("arguments", "to_pipe", "status"),
    [
        ("errno.EPIPE, 'Broken pipe'", True, 141),
        ("errno.EINVAL, 'Invalid argument'", True, 141),
        ("errno.EINVAL, 'Invalid argument', 'what?.txt'", True, 2),
        ("errno.EINVAL, 'Invalid argument'", False, 2),
    ],
)
def test_a_closed_pipe_on_windows_ends_quietly(arguments, to_pipe, status):
    result = subprocess.run(
        [sys.executable, "-c", ON_WINDOWS.format(arguments=arguments)],
        stdout=subprocess.PIPE if to_pipe else subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    assert result.returncode == status
    assert bool(result.stderr) == (status == 2)
