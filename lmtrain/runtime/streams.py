"""Outputs that are written into and never replaced: standard output, pipes and devices."""

import os
import re
import sys
from typing import IO

from lmtrain.errors import InputError

STANDARD_OUTPUT = 1

_STANDARD_NAMES = {"/dev/stdout": STANDARD_OUTPUT, "/dev/stderr": 2}
_NUMBERED = re.compile(r"/(?:dev|proc/self)/fd/([0-9]{1,9})")
_MAX_LINKS = 40


def descriptor_of(path: str | os.PathLike[str]) -> int | None:
    """The open file that `-`, `/dev/stdout`, `/dev/fd/N` or a link to one of them stands for."""
    if path == "-":
        return STANDARD_OUTPUT
    name = os.path.abspath(path)
    for _ in range(_MAX_LINKS):
        if numbered := _NUMBERED.fullmatch(name):
            return int(numbered[1])
        if name in _STANDARD_NAMES or not os.path.islink(name):
            break
        name = os.path.normpath(os.path.join(os.path.dirname(name), os.readlink(name)))
    return _STANDARD_NAMES.get(name)


def is_stream(path: str | os.PathLike[str]) -> bool:
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or descriptor_of(path) is not None


def open_stream(path: str | os.PathLike[str]) -> IO[bytes]:
    """A descriptor is used as the shell opened it. Opening it by name would undo a `>>`."""
    descriptor = descriptor_of(path)
    sys.stdout.flush()
    try:
        return open(path, "wb") if descriptor is None else open(descriptor, "wb", closefd=False)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from error
