"""Logits on disk: a folder of ID.npy, one such file, or an .npz. Nothing is ever unpickled."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np

from lmtrain.arrays import Array
from lmtrain.errors import InputError
from lmtrain.runtime.files import StrPath
from rescore.formats.source import clean_id

_DAMAGE = (OSError, ValueError, EOFError, MemoryError, RuntimeError, SyntaxError, TokenError)


class SavedArrays(Mapping[str, Array]):
    """Arrays by utterance id. Each is read when it is asked for."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not self.path.exists():
            raise InputError(f"{path}: no such file or folder")
        self._is_folder = self.path.is_dir()
        self._is_archive = not self._is_folder and self.path.suffix.lower() == ".npz"
        self._archive: zipfile.ZipFile | None = None
        self._opened_by = 0
        if self._is_archive:
            with _reading(path):
                names = [name for name in self._opened().namelist() if name.endswith(".npy")]
        else:
            names = _npy_names(self.path) if self._is_folder else [self.path.name]
        self._names: dict[str, str] = {}
        for name in names:
            if (other := self._names.setdefault(_id_of(name), name)) != name:
                raise InputError(f"{path}: {other!r} and {name!r} give the same id; rename one")
        if not names:
            raise InputError(f"{path}: holds no logits; save each utterance's as ID.npy")

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_archive": None}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Array:
        with _reading(self.place(name)), self._open(name) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    def file(self, name: str) -> Path:
        return self.path / self._names[name] if self._is_folder else self.path

    def place(self, name: str) -> str:
        """Where an array is, for a message."""
        return f"{self.path}[{name}]" if self._is_archive else str(self.file(name))

    def _open(self, name: str) -> IO[bytes]:
        if self._is_archive:
            return self._opened().open(self._names[name])
        return self.file(name).open("rb")

    def _opened(self) -> zipfile.ZipFile:
        """Listing an archive again for each array would take quadratic time."""
        if self._archive is None or self._opened_by != os.getpid():
            self._archive, self._opened_by = zipfile.ZipFile(self.path), os.getpid()
        return self._archive


def is_logits(path: StrPath) -> bool:
    """Whether this is an .npy or .npz file, or a folder with .npy files."""
    path = Path(path)
    return bool(_npy_names(path)) if path.is_dir() else path.suffix.lower() in (".npy", ".npz")


def file_name(utterance: str) -> str:
    """An id may be a path, so its slashes and a leading dot are escaped as in a URL."""
    return re.sub(r"^\.|[/\\]", lambda found: f"%{ord(found[0]):X}", utterance) + ".npy"


def _id_of(name: str) -> str:
    stem = os.fsencode(name).decode(errors="replace").rpartition(".")[0] or name
    return clean_id(re.sub("%(2E|2F|5C)", lambda found: chr(int(found[1], 16)), stem))


def _npy_names(folder: Path) -> list[str]:
    """Without hidden files, such as those that macOS leaves beside each copy."""
    return sorted(file.name for file in folder.glob("*.npy") if not file.name.startswith("."))


@contextmanager
def _reading(place: StrPath) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        if "pickle" in str(error):
            cause = "it holds Python objects, which are never loaded"
        raise InputError(
            f"{place}: cannot read it: {cause}; save one array of floats for each utterance, "
            "with numpy.save or numpy.savez"
        ) from None
