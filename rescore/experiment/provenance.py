"""What is needed to repeat a comparison: its inputs' hashes and the versions in use."""

import hashlib
import os
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from lmtrain.errors import InputError
from lmtrain.runtime.files import StrPath
from rescore.report.comparison import Input

_PACKAGES = ("lmtrain", "numpy", "numba", "scipy", "kenlm", "jiwer")


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def describe(role: str, path: StrPath) -> Input:
    """Hash a file as stored, or a folder's names and files. A pipe or a plugin has no hash."""
    digest = None
    if os.path.isfile(path):
        digest = _sha256(Path(path))
    elif os.path.isdir(path):
        files = sorted(file for file in Path(path).rglob("*") if file.is_file())
        listing = (f"{_sha256(file)}  {file.relative_to(path).as_posix()}\n" for file in files)
        digest = hashlib.sha256(os.fsencode("".join(listing))).hexdigest()
    return Input(role, os.fspath(path), digest)


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error
