"""A recogniser's process: pickled requests on standard input, replies on standard output."""

import logging
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

from lmtrain.console import notes
from lmtrain.errors import InputError


def serve() -> None:
    """Reply to the job with the notes from starting up, then to each utterance with its record.

    The reply to a request that failed is an InputError.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    replies = open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
    os.dup2(2, 1)  # whatever a library prints must not mix with the replies
    log = BufferingHandler(sys.maxsize)
    notes.addHandler(log)
    notes.setLevel(logging.INFO)

    job = pickle.load(sys.stdin.buffer)
    decoder = _attempt(job.open_decoder, f"the {job.decoder} decoder could not start")
    if isinstance(decoder, InputError):
        pickle.dump(decoder, replies)
        return
    pickle.dump([(record.levelno, record.getMessage()) for record in log.buffer], replies)
    while True:
        utterance = pickle.load(sys.stdin.buffer)
        transcribe = partial(job.transcribe, decoder, utterance)
        pickle.dump(_attempt(transcribe, f"{utterance.path}: the decoder failed"), replies)


def _attempt(action: Callable[[], Any], context: str) -> Any:
    try:
        return action()
    except InputError as error:
        return error
    except Exception as error:  # a recogniser is other people's code, and may raise anything
        return InputError(f"{context}: {type(error).__name__}: {error}")


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):  # the parent has gone
        serve()
