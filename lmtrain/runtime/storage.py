"""Where stages leave their results: in memory while there is room, and in files after that."""

import os
import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Generic, TypeVar

import numpy as np
import psutil

from lmtrain.arrays import Ints, Longs

T = TypeVar("T")


@dataclass
class Stored(Generic[T]):
    """A handle that is cheap to send to a worker."""

    value: T | None = None
    path: str | None = None

    def load(self) -> T:
        if self.path is None:
            assert self.value is not None, "loaded after it was discarded"
            return self.value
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
            if rows.path is None:
                yield rows.load()[start:stop]
                continue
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


@dataclass
class Store:
    """Keeps values in memory until the process has grown to `resident_limit` bytes."""

    folder: str
    resident_limit: int

    def put(self, value: T) -> Stored[T]:
        if self._has_room():
            return Stored(value)
        with self._new_file() as stream:
            pickle.dump(value, stream, protocol=5)
        return Stored(path=stream.name)

    def send(self, rows: Ints, offsets: Longs) -> Parcel:
        if self._has_room():
            return Parcel(Stored(rows), rows.shape[1], offsets)
        with self._new_file() as stream:
            stream.write(rows.reshape(-1).data)
        return Parcel(Stored(path=stream.name), rows.shape[1], offsets)

    def _has_room(self) -> bool:
        return bool(psutil.Process().memory_info().rss < self.resident_limit)

    @contextmanager
    def _new_file(self) -> Iterator[IO[bytes]]:
        # A fresh name each time lets a cluster repeat a task whose worker died.
        try:
            with open(os.path.join(self.folder, uuid.uuid4().hex), "wb") as stream:
                yield stream
        except OSError as error:
            raise OSError(
                f"cannot spill to {os.path.dirname(self.folder)}: {error.strerror}; "
                "free some space, choose another --temp-dir or raise --memory"
            ) from error
