"""Folders for temporary files that may be too large for memory."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil

from lmtrain.errors import InputError
from lmtrain.runtime.streams import is_stream

_IN_MEMORY = ("tmpfs", "ramfs", "devtmpfs")
_LARGE_TEMPORARY_FILES = "/var/tmp"


def scratch_parent(*outputs: str | os.PathLike[str]) -> str:
    """The first writable folder on a disk of: the outputs', `$TMPDIR`, `/var/tmp`, the cache.

    Standard output, a pipe and a device have no folder. Without any disk, the first will do.
    """
    folders = [
        next((str(each) for each in Path(os.path.realpath(path)).parents if each.exists()), "")
        for path in outputs
        if not is_stream(path)
    ]
    folders += [tempfile.gettempdir(), _LARGE_TEMPORARY_FILES, platformdirs.user_cache_dir()]
    usable = [each for each in folders if os.path.isdir(each) and os.access(each, os.W_OK)]
    return next((each for each in usable if not _is_in_memory(each)), usable[0])


def _is_in_memory(folder: str) -> bool:
    kinds = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    path = Path(os.path.realpath(folder))
    return next((kinds[each] for each in (path, *path.parents) if each in kinds), "") in _IN_MEMORY


@contextmanager
def scratch_folder(parent: str | os.PathLike[str] | None = None) -> Iterator[str]:
    """A new folder, by default in `scratch_parent()`, that goes when the block ends.

    Windows cannot delete a file that is open or mapped. Such a one is tried again at exit.
    """
    parent = scratch_parent() if parent is None else parent
    try:
        folder = os.path.abspath(tempfile.mkdtemp(prefix="lmtrain-", dir=parent))
    except OSError as error:
        raise InputError(
            f"{parent}: cannot keep temporary files there: {error.strerror}; "
            "choose another --temp-dir"
        ) from error
    try:
        yield folder
    finally:
        # Renaming first stops remote tasks that are still running from adding files.
        with suppress(OSError):
            os.rename(folder, folder + "-done")
            folder += "-done"
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.exists(folder):
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
