"""A Dask cluster as an executor, whose workers may come and go."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from lmtrain.errors import InputError, require
from lmtrain.runtime.console import notes

T = TypeVar("T")

CONNECT_SECONDS = 15
FIRST_WORKER_SECONDS = 120
"""A batch queue may be slow to start the first worker."""
NO_WORKER_SECONDS = 30
"""Long enough for Dask to restart a worker that died."""
POLL_SECONDS = 1.0


class Cluster:
    """Every worker must be able to write to `folder`."""

    def __init__(self, address: str, folder: str) -> None:
        self._dask = require("distributed", "dask")
        self._address, self._folder = address, folder
        self._threads: dict[str, int] = {}
        self._polled = self._last_staffed = -float("inf")
        try:
            self._client = self._dask.Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise self._error(f"cannot use the cluster: {error}") from error

    def wait_for_a_worker(self) -> None:
        with self._watched():
            try:
                self._client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
            except TimeoutError as error:
                raise self._error(
                    f"no worker joined in {FIRST_WORKER_SECONDS} s; start one with: "
                    f"dask worker {self._address}"
                ) from error
        self._last_staffed = time.monotonic()
        self._poll()

    def close(self) -> None:
        # Closing while the client looks for a lost scheduler would log a traceback.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    def slots(self) -> int:
        """How many tasks the workers of the moment can run at once."""
        self._poll()
        return max(sum(self._threads.values()), 1)

    def submit(self, call: Callable[[], T]) -> Callable[[], T]:
        """Returns what waits for the result. Until then, the result stays on its worker."""
        with self._watched():
            return partial(self._result, self._client.submit(call, pure=False))

    def _result(self, remote: Any) -> Any:
        # Dask would wait for ever for another worker, so it waits in a thread that can be left.
        fetched: Future[Any] = Future()
        threading.Thread(target=_fetch, args=(remote, fetched), daemon=True).start()
        while not wait([fetched], POLL_SECONDS).done:
            self._poll()
        with self._watched():
            return fetched.result()

    def _poll(self) -> None:
        now = time.monotonic()
        if now - self._polled < POLL_SECONDS:
            return
        with self._watched():
            threads = self._client.nthreads()
            if joined := sorted(threads.keys() - self._threads.keys()):
                self._check_access(joined)
        if threads or self._threads:
            self._last_staffed = now
        if self._threads and not threads:
            notes.info(f"the cluster has no worker left; waiting {NO_WORKER_SECONDS} s for one")
        self._threads, self._polled = threads, now
        if now - self._last_staffed > NO_WORKER_SECONDS:
            raise self._error(
                f"every worker has died or left, and none joined in {NO_WORKER_SECONDS} s; "
                "their logs say why"
            )

    def _check_access(self, workers: list[str]) -> None:
        can = self._client.run(os.access, self._folder, os.W_OK, workers=workers, on_error="ignore")
        if not all(can.values()):
            raise InputError(
                f"not every worker can write to {self._folder}; "
                "give --temp-dir a folder that all share"
            )

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """Put the cluster's failures into words. A task's own errors pass through."""
        try:
            yield
        except InputError:
            raise
        except self._dask.KilledWorker as error:
            raise self._error(
                "one task killed each worker that tried it; if their logs say that memory ran out, "
                "raise their --memory-limit"
            ) from error
        except Exception as error:
            # Which error a lost scheduler causes depends on the call and on the moment.
            lost = isinstance(error, CancelledError | self._dask.comm.CommClosedError)
            if lost or not self._is_running():
                raise self._error("the cluster stopped, or the connection was lost") from error
            # A task may fail on a new worker before a poll has seen that worker.
            self._check_access(list(self._client.nthreads()))
            raise

    def _is_running(self) -> bool:
        try:
            return self._client.status == "running" and self._client.nthreads() is not None
        except Exception:
            return False

    def _error(self, cause: str) -> InputError:
        return InputError(f"--scheduler {self._address}: {cause}")


def _fetch(remote: Any, fetched: Future[Any]) -> None:
    try:
        fetched.set_result(remote.result())
    except BaseException as error:
        fetched.set_exception(error if isinstance(error, Exception) else CancelledError())
