"""A recogniser's process: pickled requests on standard input, replies on standard output."""

import logging
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from logging.handlers import BufferingHandler
from typing import IO, Any

from lmtrain.errors import InputError
from lmtrain.runtime.console import notes


def replies(requests: IO[bytes]) -> Iterator[Any]:
    """Reply to the job with the notes from starting up, then to each utterance with its record.

    The reply to a request that failed is an InputError.
    """
    job = pickle.load(requests)
    log = BufferingHandler(sys.maxsize)
    notes.addHandler(log)
    notes.setLevel(logging.INFO)
    decoder = _attempt(job.open_decoder, f"the {job.decoder} decoder could not start")
    notes.removeHandler(log)
    if isinstance(decoder, InputError):
        yield decoder
        return
    yield [(record.levelno, record.getMessage()) for record in log.buffer]
    while True:
        utterance = pickle.load(requests)
        transcribe = partial(job.transcribe, decoder, utterance)
        yield _attempt(transcribe, f"{utterance.path}: the decoder failed")


def _attempt(action: Callable[[], Any], context: str) -> Any:
    try:
        return action()
    except InputError as error:
        return InputError(str(error))  # a subclass may not survive pickling
    except Exception as error:  # a recogniser is other people's code, and may raise anything
        return InputError(f"{context}: {type(error).__name__}: {error}")


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    parent_gone = suppress(EOFError, OSError)  # a closed pipe is EPIPE, or EINVAL on Windows
    with parent_gone, open(os.dup(1), "wb") as parent:
        os.dup2(2, 1)  # whatever a library prints must not mix with the replies
        for reply in replies(sys.stdin.buffer):
            pickle.dump(reply, parent)
            parent.flush()


if __name__ == "__main__":
    serve()
