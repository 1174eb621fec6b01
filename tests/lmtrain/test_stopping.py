"""A signal stops a command and keeps the old output, wherever it lands."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest

from lmtrain.errors import InputError
from lmtrain.runtime.console import run_command
from lmtrain.runtime.files import write_all, write_text

INTERRUPT_IN_CALLBACK = """
import signal, sys
from numba.core.codegen import JITCodeLibrary as Library
from lmtrain.cli import main

original, calls = Library.{hook}, []
def hook(cls, *arguments):
    calls.append(cls)
    if len(calls) == 1:
        signal.raise_signal(signal.SIGINT)
    return original(*arguments)
Library.{hook} = classmethod(hook)
sys.exit(main(sys.argv[1:]))
"""


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def caught():
    with suppress(BaseException):
        ctrl_c()


def in_a_finaliser():
    type("Finalised", (), {"__del__": lambda self: ctrl_c()})()


def disguised():
    try:
        ctrl_c()
    except BaseException:
        raise InputError("this needs a module, which could not be imported") from None


@pytest.mark.parametrize("hook", ["_object_compiled_hook", "_object_getbuffer_hook"])
def test_ctrl_c_in_an_llvmlite_callback_of_a_cold_compile(write, tmp_path, hook):
    text, output = write(["red fox", "red owl"]), write("old model", "lm.arpa")
    script = INTERRUPT_IN_CALLBACK.format(hook=hook)
    result = subprocess.run(
        [sys.executable, "-c", script, "build", text, "-o", output],
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 130 and "Traceback" not in result.stderr
    assert output.read_text() == "old model"
    assert not list(tmp_path.glob(".partial*"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("interrupt", [ctrl_c, caught, in_a_finaliser, disguised])
def test_a_stop_that_is_swallowed_still_keeps_the_output(write, tmp_path, capsys, interrupt):
    output, handler = write("old"), signal.getsignal(signal.SIGINT)
    assert run_command("test", lambda: interrupt() or write_text(output, "new")) == 130
    assert output.read_text() == "old" and list(tmp_path.iterdir()) == [output]
    assert capsys.readouterr().err == "" and signal.getsignal(signal.SIGINT) == handler
    assert run_command("test", lambda: write_text(output, "new")) == 0


def test_a_stop_that_is_swallowed_ends_a_wait_but_not_the_clean_up():
    steps = []

    def command():
        try:
            caught()
            threading.Event().wait(60)
            steps.append("waited")
        finally:
            ctrl_c()
            time.sleep(0.1)
            steps.append("cleaned up")

    assert run_command("test", command) == 130
    assert steps == ["cleaned up"]


def test_a_stop_does_not_part_outputs_that_belong_together(write, monkeypatch):
    outputs, replace = [write("old", "a"), write("old", "b")], os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: replace(*paths) or ctrl_c())
    assert run_command("test", lambda: write_all(dict.fromkeys(outputs, "new"))) == 130
    assert [each.read_text() for each in outputs] == ["new", "new"]


@pytest.mark.parametrize("program", ["lmtrain", "rescore"])
def test_ctrl_c_while_a_program_starts(program):
    script = f"""
import signal, sys
from {program}.cli import main
def interrupt(event, arguments):
    if event == "import" and arguments[0].startswith("{program}.commands"):
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
sys.exit(main(["--help"]))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")
