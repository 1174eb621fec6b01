"""Stopping on a signal by unwinding the stack, so that clean-up code runs.

Raising in the handler is not enough. Python drops an exception that is raised in a C library's
callback or in a finaliser, and a library may catch it. So the signal is remembered, and is sent
again until the program has stopped.
"""

import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_REPEAT_SECONDS = 0.02


class _Stop(SystemExit):
    """Unwinds the stack. `except Exception` lets it pass."""


class _Listener:
    def __init__(self) -> None:
        self.number = 0
        """Of the first signal that came."""
        self.held = False
        self._finished = threading.Event()
        self._repeater = threading.Thread(target=self._repeat, daemon=True)

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        first = not self.number
        if first:
            self.number = number
            self._repeater.start()
        cleaning_up = not first and sys.exception() is not None
        if not (self.held or cleaning_up or _within_llvm(frame)):
            self.check()

    def check(self) -> None:
        if self.number:
            raise _Stop(128 + self.number)

    def finish(self) -> None:
        self._finished.set()
        if self._repeater.is_alive():
            self._repeater.join()

    def _repeat(self) -> None:
        while not self._finished.wait(_REPEAT_SECONDS):
            if sys.platform == "win32":
                signal.raise_signal(self.number)
            else:  # Only a signal to the main thread itself ends a wait there.
                signal.pthread_kill(threading.main_thread().ident or 0, self.number)


_listeners: list[_Listener] = []


def run_stoppable(command: Callable[[], int]) -> int:
    """The command's exit status, or 128 plus the number of a signal that came while it ran."""
    listener, report = _Listener(), sys.unraisablehook
    previous = {each: signal.getsignal(each) for each in _stopping_signals()}
    sys.unraisablehook = lambda dropped: None if listener.number else report(dropped)
    _listeners.append(listener)
    try:
        try:
            for each in previous:
                signal.signal(each, listener.on_signal)
            status = command()
        finally:
            listener.held = True
    except BaseException:
        if not listener.number:  # Otherwise it is the stop, or what a library made of it.
            raise
    finally:
        listener.finish()
        _listeners.pop()
        sys.unraisablehook = report
        for each, action in previous.items():
            signal.signal(each, action)
    return 128 + listener.number if listener.number else status


def check_stop() -> None:
    """Stop here if a signal has come."""
    for listener in _listeners:
        listener.check()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Run a short block whole or, once a signal has come, not at all."""
    listener = _listeners[-1] if _listeners else _Listener()
    listener.held = True
    try:
        listener.check()
        yield
    finally:
        listener.held = False


def _stopping_signals() -> list[signal.Signals]:
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # nohup works by leaving SIGHUP ignored.
    return [s for s in known if s.name != "SIGHUP" or signal.getsignal(s) != signal.SIG_IGN]


def _within_llvm(frame: FrameType | None) -> bool:
    """An exception there can leave LLVM with half of a callback's answer, or with its lock held."""
    callers = traceback.walk_stack(frame) if frame else ()
    return any(
        each.f_globals.get("__name__", "").startswith("llvmlite.binding") for each, _ in callers
    )
