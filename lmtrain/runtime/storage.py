"""Where stages leave their results: in memory while there is room, and in files after that."""

import os
import pickle
import threading
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, Generic, TypeVar

import numpy as np

from lmtrain.arrays import Ints, Longs
from lmtrain.runtime.resources import resident_memory

T = TypeVar("T")

_Writer = Callable[[Any, IO[bytes]], None]


@dataclass
class Stored(Generic[T]):
    """A handle that is cheap to send to a worker."""

    value: T | None = None
    path: str | None = None

    def load(self) -> T:
        if (kept := self.value) is not None:
            return kept
        assert self.path is not None, "loaded after it was discarded"
        with open(self.path, "rb") as stream:
            value: T = pickle.load(stream)
        return value

    def discard(self) -> None:
        if self.path is not None:
            os.unlink(self.path)
        self.value = self.path = None


@dataclass
class Parcel:
    """Rows on their way from one task to many: receiver i gets `offsets[i]:offsets[i + 1]`."""

    rows: Stored[Ints]
    width: int
    offsets: Longs


@dataclass
class Inbox:
    """One receiver's share of every parcel, in the order of the senders."""

    pieces: list[tuple[Stored[Ints], int, int]]
    width: int

    def __len__(self) -> int:
        return sum(stop - start for _, start, stop in self.pieces)

    def __iter__(self) -> Iterator[Ints]:
        for rows, start, stop in self.pieces:
            if (kept := rows.value) is not None:
                yield kept[start:stop]
                continue
            assert rows.path is not None, "loaded after it was discarded"
            piece = np.empty((stop - start, self.width), np.int32)
            with open(rows.path, "rb") as stream:
                stream.seek(4 * self.width * start)
                if stream.readinto(piece.data) != piece.nbytes:
                    raise OSError(f"{rows.path}: a temporary file was cut short")
            yield piece

    def load(self) -> Ints:
        return np.concatenate([np.empty((0, self.width), np.int32), *self])


def inbox(parcels: Sequence[Parcel], receiver: int) -> Inbox:
    bounds = (parcel.offsets[receiver : receiver + 2].tolist() for parcel in parcels)
    pieces = [(parcel.rows, a, b) for parcel, (a, b) in zip(parcels, bounds, strict=True) if b > a]
    return Inbox(pieces, parcels[0].width)


def discard_parcels(parcels: Sequence[Parcel]) -> None:
    for parcel in parcels:
        parcel.rows.discard()


class Store:
    """Keeps values in memory within a limit, and moves them to files if the limit falls."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._most_kept = self._most_resident = self._kept_bytes = 0
        self._kept: list[tuple[weakref.ref[Stored[Any]], int, _Writer]] = []
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[str]]:
        # On a cluster's worker, everything goes through the folder.
        return Store, (self.folder,)

    def limit(self, kept_bytes: int, resident_bytes: int) -> None:
        """Keep this much at most, and nothing new while the process is larger than that."""
        with self._lock:
            self._most_kept, self._most_resident = kept_bytes, resident_bytes
            if self._kept_bytes > kept_bytes:
                self._forget_discarded()
            while self._kept_bytes > kept_bytes:
                reference, size, write = self._kept.pop()
                self._kept_bytes -= size
                if (stored := reference()) and stored.value is not None:
                    self._spill(stored, write)

    def put(self, value: T) -> Stored[T]:
        return self._place(value, _write_pickle)

    def send(self, rows: Ints, offsets: Longs) -> Parcel:
        return Parcel(self._place(rows, _write_rows), rows.shape[1], offsets)

    def _place(self, value: T, write: _Writer) -> Stored[T]:
        stored = Stored(value)
        if not (self._has_room() and self._keep(stored, _size_of(value), write)):
            self._spill(stored, write)
        return stored

    def _has_room(self) -> bool:
        return resident_memory() < self._most_resident

    def _keep(self, stored: Stored[T], size: int, write: _Writer) -> bool:
        with self._lock:
            if self._kept_bytes + size > self._most_kept:
                self._forget_discarded()
            if self._kept_bytes + size > self._most_kept:
                return False
            self._kept.append((weakref.ref(stored), size, write))
            self._kept_bytes += size
            return True

    def _forget_discarded(self) -> None:
        self._kept = [
            entry for entry in self._kept if (stored := entry[0]()) and stored.value is not None
        ]
        self._kept_bytes = sum(size for _, size, _ in self._kept)

    def _spill(self, stored: Stored[T], write: _Writer) -> None:
        # A fresh name each time lets a cluster repeat a task whose worker died.
        path = os.path.join(self.folder, uuid.uuid4().hex)
        try:
            with open(path, "wb") as stream:
                write(stored.value, stream)
        except OSError as error:
            raise OSError(
                f"cannot spill to {os.path.dirname(self.folder)}: {error.strerror}; "
                "free some space, choose another --temp-dir or raise --memory"
            ) from error
        # In this order, since a running task may be about to load it.
        stored.path = path
        stored.value = None


def _write_pickle(value: object, stream: IO[bytes]) -> None:
    pickle.dump(value, stream, protocol=5)


def _write_rows(rows: Ints, stream: IO[bytes]) -> None:
    stream.write(rows.reshape(-1).data)


def _size_of(value: object) -> int:
    """Pickling finds a value's arrays without copying them."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)
