"""What KenLM's binary layouts share: the header at the start and the words at the end."""

import mmap
import os
import struct
from collections.abc import Sequence

from lmtrain.errors import InputError
from lmtrain.runtime.files import KENLM_MAGIC, StrPath

PROBING, TRIE, QUANTIZED_TRIE = 0, 2, 3
PROBING_MULTIPLIER = 1.5

_SANITY = struct.pack(
    "<56s3f3IQ", KENLM_MAGIC + b" format version 5\n", 0, 1, -0.5, 1, 0xFFFFFFFF, 0, 1
)
_PARAMETERS = struct.Struct("<B3xfI?3xI")


def header(model_type: int, sizes: Sequence[int]) -> bytes:
    search_version = 0 if model_type == PROBING else 1
    parameters = _PARAMETERS.pack(len(sizes), PROBING_MULTIPLIER, model_type, True, search_version)
    data = _SANITY + parameters + struct.pack(f"<{len(sizes)}Q", *sizes)
    return data + bytes(-len(data) % 8)


def is_binary(path: StrPath) -> bool:
    """Whether a file is a KenLM binary."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        return stream.read(len(KENLM_MAGIC)) == KENLM_MAGIC


def binary_words(path: StrPath) -> list[str]:
    """The words at the end of a binary of any layout, in id order."""
    with open(path, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"<unk>\0")
        if len(data) < len(_SANITY) + _PARAMETERS.size:
            raise InputError(f"{path}: the KenLM binary is truncated")
        if not _PARAMETERS.unpack_from(data, len(_SANITY))[3]:
            raise InputError(f"{path}: the binary holds no words; convert the ARPA file again")
        # A later word may end in "<unk>"; the list starts where enough words follow.
        (unigrams,) = struct.unpack_from("<Q", data[: 1 << 8].ljust(1 << 8), 108)
        while start >= 0 and data[start:].count(0) < unigrams:
            start = data.rfind(b"<unk>\0", 0, start)
        if start < 0:
            raise InputError(f"{path}: the KenLM binary is truncated")
        return data[start:].decode(errors="replace").split("\0")[:-1]
