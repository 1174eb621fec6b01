"""Sharing a long Python loop among the cores. Threads would all wait for the interpreter."""

import contextlib
import multiprocessing
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar

from lmtrain.runtime.console import progress

T = TypeVar("T")

MAX_PROCESSES = 8
MIN_BLOCKS = 4
"""A process is worth starting for this many blocks."""


def map_blocks(work: Callable[[slice], T], count: int, size: int, label: str) -> list[T]:
    """`work` on each slice of `size` items, in order. A block should take about 50 ms.

    Forked processes inherit the texts and the model without copying them, so `work` must have
    no side effects that matter and must not use a library that keeps threads.
    """
    blocks = [slice(start, start + size) for start in range(0, count, size)]
    if len(blocks) <= 1:
        return [work(block) for block in blocks]
    shares = _processes(len(blocks))
    helpers = [_fork(work, blocks[share::shares]) for share in range(1, shares)]
    try:
        results = [[work(block) for block in progress(blocks[::shares], label)]]
        for share, (_, pipe) in enumerate(helpers, 1):
            try:
                results.append(pipe.recv())
            except (EOFError, OSError):
                # It was killed or it failed. Doing its share here finishes or shows the error.
                results.append([work(block) for block in blocks[share::shares]])
    finally:
        for process, pipe in helpers:
            process.kill()
            process.join()
            pipe.close()
    return [results[number % shares][number // shares] for number in range(len(blocks))]


def _processes(blocks: int) -> int:
    # Forking is unsafe on macOS, absent on Windows and forbidden to a daemonic process.
    if (
        blocks < 2 * MIN_BLOCKS
        or sys.platform != "linux"
        or multiprocessing.current_process().daemon
    ):
        return 1
    from lmtrain.runtime.resources import available_cores

    return min(available_cores(), MAX_PROCESSES, blocks // MIN_BLOCKS)


def _fork(
    work: Callable[[slice], T], blocks: list[slice]
) -> tuple[multiprocessing.process.BaseProcess, Connection]:
    context = multiprocessing.get_context("fork")
    reader, writer = context.Pipe(duplex=False)

    def serve() -> None:
        reader.close()  # So that sending fails, and does not wait, if the parent is gone.
        with contextlib.suppress(Exception, KeyboardInterrupt):
            writer.send([work(block) for block in blocks])

    process = context.Process(target=serve, daemon=True)
    process.start()
    writer.close()
    return process, reader
