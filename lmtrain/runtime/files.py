"""Reading possibly compressed inputs, and writing outputs whole or not at all."""

import codecs
import lzma
import os
import sys
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from isal.isal_zlib import error as IsalError
from xopen import xopen

from lmtrain.errors import InputError

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

StrPath = str | os.PathLike[str]

KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
"""How a KenLM binary starts."""

_READ_ERRORS: tuple[Any, ...] = (
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    IsalError,
    ZstdError,
)


@contextmanager
def open_input(path: StrPath) -> Iterator[IO[bytes]]:
    """Open a plain or compressed file, or standard input for `-`. Only read in the block."""
    try:
        opened = nullcontext(sys.stdin.buffer) if path == "-" else xopen(path, "rb", threads=0)
        with opened as stream:
            yield stream
    except _READ_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"truncated or damaged ({error})"
        raise InputError(f"{path}: cannot read it: {cause}") from error


def check_encoding(encoding: str) -> str:
    """Return the canonical name of a text encoding."""
    try:
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a text encoding that Python knows") from error
    return codecs.lookup(encoding).name


def decode(data: bytes, path: StrPath, encoding: str = "utf-8", first_line: int = 1) -> str:
    """Decode bytes that start at `first_line` of `path`, naming the position of any fault."""
    try:
        text = data.decode(check_encoding(encoding))
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        column = error.start - data.rfind(b"\n", 0, error.start)
        raise InputError(
            f"{path}:{line}: byte {column} of the line (0x{data[error.start]:02x}) is not "
            f"{encoding}; save the file as UTF-8 or name its encoding with --encoding"
        ) from error
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise InputError(
            f"{path}:{line}: holds a NUL character, so it is binary or UTF-16; "
            "save the file as UTF-8 or name its encoding with --encoding"
        )
    return text


def read_text(path: StrPath, encoding: str = "utf-8") -> str:
    """Read a whole text file, with LF line ends and no byte-order mark.

    Split the result with `split("\\n")`: `splitlines` also breaks at characters inside lines.
    """
    with open_input(path) as stream:
        data = stream.read()
    text = decode(data, path, encoding).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_outputs(outputs: Iterable[StrPath], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work, an output that cannot be written or is one of the inputs."""
    existing = [path for path in inputs if path is not None and os.path.exists(path)]
    for output in outputs:
        if os.path.isdir(output):
            raise InputError(f"{output}: is a folder; give a file name")
        if os.path.exists(output) and any(os.path.samefile(output, path) for path in existing):
            raise InputError(f"{output}: is also an input; choose another output name")
        folder = next(each for each in Path(os.path.realpath(output)).parents if each.exists())
        if not folder.is_dir():
            raise InputError(f"{folder}: is a file, where the output needs a folder")
        if not os.access(folder, os.W_OK):
            raise InputError(f"{output}: cannot write it: {folder} is not writable")


@contextmanager
def atomic_output(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds.

    The scratch name ends like the target's, so writers can pick a format from it.
    """
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is not a regular file; choose another output name")
    scratch = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{Path(path).name[-200:]}")
    try:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch.touch()
        except OSError as error:
            raise InputError(f"{path}: cannot write it: {error.strerror}") from error
        yield scratch
        os.replace(scratch, target)
    finally:
        if os.path.exists(scratch):
            scratch.unlink()


def write_bytes(path: StrPath, blocks: Iterable[bytes]) -> None:
    """Write atomically, compressed if the name says so."""
    with atomic_output(path) as scratch, xopen(scratch, "wb", threads=0) as stream:
        stream.writelines(blocks)


def write_text(path: StrPath, text: str) -> None:
    write_bytes(path, [text.encode()])


def write_all(contents: Mapping[Path, str | bytes]) -> None:
    """Write several files, none of which appears until all are whole."""
    with ExitStack() as stack:
        for path, data in contents.items():
            # A file name that is not Unicode, quoted in a report, cannot be encoded as it is.
            encoded = data if isinstance(data, bytes) else data.encode(errors="replace")
            stack.enter_context(atomic_output(path)).write_bytes(encoded)
