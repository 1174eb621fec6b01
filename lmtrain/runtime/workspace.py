"""Runs stage functions on threads or on a Dask cluster, within a memory budget."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Self, TypeVar

from lmtrain.errors import InputError, require
from lmtrain.runtime.console import progress
from lmtrain.runtime.files import StrPath
from lmtrain.runtime.resources import available_cores, available_memory, parse_size
from lmtrain.runtime.storage import Store

T = TypeVar("T")

MB = 1 << 20
INTERPRETER_BYTES = 190 * MB
"""Python, numpy and numba with the kernels loaded."""

Task = tuple[int, Callable[[], T]]
"""An upper estimate of the bytes that a call needs, and the call."""


class Workspace:
    """The executor, the store and the budget that one job's stages share.

    Beyond what is reserved, half of the budget is for running tasks. Stored results may fill
    most of the other half before they spill; the rest allows for fragmentation.
    """

    def __init__(
        self,
        memory: int | str | None = None,
        threads: int | None = None,
        temp_dir: StrPath | None = None,
        scheduler: str | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"--threads {threads}: give 1 or more")
        self.memory = int(0.8 * available_memory()) if memory is None else parse_size(memory)
        self.threads = threads or available_cores()
        self._reserved = INTERPRETER_BYTES
        self._largest_task = 0
        self._local = scheduler is None
        with ExitStack() as stack:
            self.store = Store(_make_folder(temp_dir), 0)
            stack.callback(_remove_folder, self.store.folder)
            self.expect(32 * MB)
            if scheduler is None:
                self._slots = self.threads
                self._executor: Executor = ThreadPoolExecutor(self._slots)
                stack.callback(self._executor.shutdown, cancel_futures=True)
            else:
                self._executor, self._slots = _connect(scheduler, self.store.folder, stack)
            self._cleanup = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    def expect(self, task_bytes: int, held_bytes: int = 0) -> None:
        """Make room for a task of this size, and for more that the driver holds from now on."""
        self._reserved += held_bytes
        task_bytes = self._largest_task = max(task_bytes, self._largest_task)
        needed = self._reserved + (task_bytes if self._local else 0)
        if needed > self.memory:
            raise InputError(
                f"{self.memory // MB} MB of memory is too little for this job; "
                f"set --memory to {needed * 11 // 10 // MB + 1}M or more"
            )
        spare = self.memory - self._reserved
        self._working = max(spare // 2, task_bytes)
        if self._local:
            self.store.resident_limit = self._reserved + int(0.7 * (spare - self._working))

    def run(self, tasks: Iterable[Task[T]], label: str, total: int | None = None) -> Iterable[T]:
        """Yield the results in the order of the tasks, which keeps every output reproducible."""
        if isinstance(tasks, list):
            total = len(tasks)
        return progress(self._results(tasks), label, total)

    def _results(self, tasks: Iterable[Task[T]]) -> Iterator[T]:
        running: deque[tuple[int, Future[T]]] = deque()
        for cost, call in tasks:
            while running and self._is_full([cost for cost, _ in running], cost):
                yield running.popleft()[1].result()
            running.append((cost, self._executor.submit(call)))
        while running:
            yield running.popleft()[1].result()

    def _is_full(self, costs: list[int], cost: int) -> bool:
        over_budget = self._local and sum(costs) + cost > self._working
        return over_budget or len(costs) >= 2 * self._slots + 1


def _make_folder(parent: StrPath | None) -> str:
    try:
        return os.path.abspath(tempfile.mkdtemp(prefix="lmtrain-", dir=parent))
    except OSError as error:
        raise InputError(f"--temp-dir {parent}: cannot use it: {error.strerror}") from error


def _remove_folder(folder: str) -> None:
    # Renaming first stops remote tasks that are still running from adding files.
    if os.path.isdir(folder):
        os.rename(folder, folder + "-done")
        shutil.rmtree(folder + "-done", ignore_errors=True)


def _connect(address: str, folder: str, stack: ExitStack) -> tuple[Any, int]:
    distributed = require("distributed", "dask")
    try:
        client = stack.enter_context(distributed.Client(address, set_as_default=False, timeout=15))
        client.wait_for_workers(1, timeout=120)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: cannot use the cluster: {error}") from error
    if not all(client.run(os.access, folder, os.W_OK, on_error="ignore").values()):
        raise InputError(
            f"not every worker can write to {folder}; give --temp-dir a folder that all share"
        )
    return client.get_executor(pure=False), sum(client.nthreads().values())
