"""Keeping finished utterances, so that a run repeats none of them."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from lmtrain.errors import InputError
from lmtrain.runtime.files import StrPath, open_input, write_text
from rescore.harness.job import Job, Record
from rescore.harness.utterances import Utterance


class Journal:
    """Records are appended to OUTPUT.partial, which `finish` turns into the output.

    A record, there or in an earlier output, is reused only if its `fingerprint` shows the same
    audio and the same settings.
    """

    def __init__(self, output: StrPath, job: Job) -> None:
        self._output = output
        self.path = Path(f"{os.fspath(output)}.partial")
        self._digests: dict[str, str] = {}
        self._job = self._describe(job)
        self._earlier: dict[str, dict[str, Record]] = {}
        for record in (*_read_records(output), *_read_records(self.path)):
            self._earlier.setdefault(record["id"], {})[record["fingerprint"]] = record
        self._done: dict[str, Record] = {}

    def resume(self, utterance: Utterance) -> bool:
        """Take over an earlier record of the utterance, if there is a valid one."""
        earlier = self._earlier.get(utterance.id)
        if earlier and (record := earlier.get(self._fingerprint(utterance))):
            self._done[utterance.id] = record
        return utterance.id in self._done

    def add(self, utterance: Utterance, record: Record) -> None:
        self._done[utterance.id] = record = record | {"fingerprint": self._fingerprint(utterance)}
        with self.path.open("ab") as stream:
            # The line break comes first, to part this from a line that a crash cut short.
            stream.write(b"\n" + orjson.dumps(record))

    def finish(self, utterances: list[Utterance]) -> list[Record]:
        """Write the output in the order of the input."""
        records = []
        for utterance in utterances:
            if record := self._done.get(utterance.id):
                record.pop("ref", None)
                records.append(record if utterance.ref is None else record | {"ref": utterance.ref})
        write_text(self._output, "".join(f"{orjson.dumps(each).decode()}\n" for each in records))
        self.path.unlink(missing_ok=True)
        return records

    def _describe(self, job: Job) -> str:
        settings = job.settings.given()
        for name in settings.keys() & {"lm", "dictionary"}:
            settings[name] = self._digest(settings[name])
        if os.path.isdir(settings.get("model", "")):
            files = sorted(path for path in Path(settings["model"]).iterdir() if path.is_file())
            settings["model"] = [self._digest(str(path)) for path in files]
        return repr((job.decoder, job.nbest, job.policy, settings))

    def _fingerprint(self, utterance: Utterance) -> str:
        parts = (self._job, self._digest(utterance.path), utterance.offset, utterance.duration)
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def _digest(self, path: str) -> str:
        """A file that cannot be read has none; the worker that needs it will say why."""
        if path not in self._digests and os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as stream:
                self._digests[path] = hashlib.file_digest(stream, "sha256").hexdigest()
        return self._digests.get(path, "")


def _read_records(path: StrPath) -> Iterator[Record]:
    """Skip whatever is not a whole record of ours: that utterance is decoded again."""
    if not os.path.isfile(path):
        return
    with suppress(InputError), open_input(path) as stream:
        for line in stream:
            with suppress(orjson.JSONDecodeError):
                match record := orjson.loads(line):
                    case {"id": str(), "hyps": [_, *_], "fingerprint": str()}:
                        yield record
