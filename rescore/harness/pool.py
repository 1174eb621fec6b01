"""Recognisers in processes of their own: they use all cores, and a crash costs one utterance."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from lmtrain.errors import InputError
from lmtrain.runtime.console import notes
from lmtrain.runtime.resources import available_memory, memory_with_children
from rescore.harness.job import Job, Record
from rescore.harness.utterances import Utterance

Outcome = tuple[Utterance, Record | InputError]

_WORKING_MEMORY = 2  # a decoding worker's memory, as a multiple of a loaded, idle one's


def transcribe_all(job: Job, utterances: list[Utterance], cores: int) -> Generator[Outcome]:
    """Yield each utterance as it finishes. Closing the generator stops the workers."""
    if not utterances:
        return
    on_cpu = job.settings.device in (None, "cpu")
    count = min(cores, len(utterances)) if on_cpu else 1
    with tempfile.TemporaryDirectory(prefix="rescore-") as scratch:
        workers = [_Worker(job, cores // count, scratch) for _ in range(count)]
        executor = ThreadPoolExecutor(count)
        try:
            # One starts alone, so that a download, a note or a fault in the settings comes once.
            for level, message in workers[0].start():
                notes.log(level, "%s", message)
            room = available_memory() // (_WORKING_MEMORY * workers[0].memory())
            idle: SimpleQueue[_Worker] = SimpleQueue()
            for worker in workers[: max(room, 1)]:
                idle.put(worker)
            futures = (executor.submit(_on_idle_worker, idle, each) for each in utterances)
            for future in as_completed(futures):
                yield future.result()
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.close()


def _on_idle_worker(idle: "SimpleQueue[_Worker]", utterance: Utterance) -> Outcome:
    worker = idle.get()
    try:
        return utterance, worker.transcribe(utterance)
    finally:
        idle.put(worker)


class _Worker:
    def __init__(self, job: Job, threads: int, scratch: str) -> None:
        self._job = job
        self._environment = os.environ | {
            "OMP_NUM_THREADS": str(threads),
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "TMPDIR": scratch,  # a killed worker cannot remove its own files
        }
        self._process: Any = None
        self._closed = False
        self._lock = threading.Lock()

    def start(self) -> list[tuple[int, str]]:
        """Load the recogniser, and return the notes that it made."""
        command = [sys.executable, "-P", "-m", "rescore.harness.worker"]
        with self._lock:
            if self._closed:
                raise InputError("decoding was stopped")
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
            )
        reply = self._ask(self._job, f"the {self._job.decoder} decoder could not start")
        if isinstance(reply, InputError):
            raise reply
        return reply

    def memory(self) -> int:
        return memory_with_children(self._process.pid)

    def transcribe(self, utterance: Utterance) -> Record | InputError:
        if self._process is None or self._process.poll() is not None:
            self.start()
        return self._ask(utterance, utterance.path)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._process is not None:
            self._stop()

    def _ask(self, request: Job | Utterance, context: str) -> Any:
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return InputError(f"{context}: the decoder's process died with status {self._stop()}")

    def _stop(self) -> int:
        self._process.kill()
        with suppress(OSError):  # a closed pipe is EPIPE, or EINVAL on Windows
            self._process.stdin.close()
        self._process.stdout.close()
        return self._process.wait()
