"""What both commands share: notes, progress bars and exit statuses."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import TypeVar

from lmtrain.errors import InputError

T = TypeVar("T")

notes = logging.getLogger("lmtrain")
"""Notes are logged at INFO and doubts at WARNING. The commands print both to standard error."""


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a bar on a terminal once the loop has run for a second."""
    if not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1, leave=False)


def run_command(program: str, command: Callable[[], int | None]) -> int:
    """Run a command and return its exit status. Signals unwind it, so clean-up code runs."""

    def stop(number: int, frame: FrameType | None) -> None:
        # A second signal must not interrupt the clean-up.
        for each in stopping:
            signal.signal(each, signal.SIG_IGN)
        raise SystemExit(128 + number)

    names = ("SIGINT", "SIGTERM", "SIGHUP")
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # nohup works by leaving SIGHUP ignored.
    stopping = [s for s in known if s.name != "SIGHUP" or signal.getsignal(s) != signal.SIG_IGN]
    previous = {each: signal.signal(each, stop) for each in stopping}
    # Importing numba makes many objects and no garbage; looking for some costs a tenth of a second.
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show α.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{program}: %(message)s"))
    level = notes.level
    notes.addHandler(handler)
    notes.setLevel(logging.INFO)
    try:
        status = command() or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"{program}: error: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print(f"{program}: error: out of memory", file=sys.stderr)
        return 2
    finally:
        gc.set_threshold(*thresholds)
        notes.removeHandler(handler)
        notes.setLevel(level)
        for each, action in previous.items():
            signal.signal(each, action)
