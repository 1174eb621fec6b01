"""Telling whether a model file is the one that some other file was made for."""

import os

from isal.isal_zlib import crc32

from lmtrain.errors import InputError
from lmtrain.runtime.files import StrPath

_BLOCK, _BLOCKS = 1 << 16, 1024


def fingerprint(*paths: StrPath) -> str | None:
    """The size and a CRC-32 of the files as stored, or None if one is not a regular file.

    Of a file over 64 MiB, that much is read, evenly spread from its first byte to its last, so the
    check takes about 10 ms whatever the model. Other text or other settings change values
    throughout a model, or its size. Names and dates do not count. It detects mistakes, not forgery.
    """
    if not paths or not all(map(os.path.isfile, paths)):
        return None
    total = checksum = 0
    for path in paths:
        try:
            with open(path, "rb") as stream:
                size = os.fstat(stream.fileno()).st_size
                for start in _starts(size):
                    stream.seek(start)
                    checksum = crc32(stream.read(_BLOCK), checksum)
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}") from error
        total += size
    return f"{total}-{checksum:08x}"


def _starts(size: int) -> list[int]:
    if size <= _BLOCK * _BLOCKS:
        return list(range(0, size, _BLOCK))
    return [index * (size - _BLOCK) // (_BLOCKS - 1) for index in range(_BLOCKS)]
