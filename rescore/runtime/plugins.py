"""Formats, scorers, decoders and normalisers, found through entry points, built in or not."""

import functools
from typing import TYPE_CHECKING, Any, Literal

from lmtrain.errors import InputError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Kind = Literal["formats", "scorers", "decoders", "normalizers"]


@functools.cache
def _entry_points(kind: Kind) -> dict[str, list["EntryPoint"]]:
    from importlib.metadata import entry_points

    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=f"rescore.{kind}"):
        found.setdefault(entry.name, []).append(entry)
    return found


def names(kind: Kind) -> list[str]:
    """The installed plugins of one kind, sorted. Nothing is imported."""
    return sorted(_entry_points(kind))


def load(kind: Kind, name: str) -> Any:
    """Import the object that the entry point `name` of group `rescore.<kind>` refers to."""
    noun = kind.removesuffix("s")
    entries = _entry_points(kind).get(name)
    if not entries:
        raise InputError(f"there is no {noun} {name!r}; installed: {', '.join(names(kind))}")
    targets = sorted({entry.value for entry in entries})
    if len(targets) > 1:
        raise InputError(
            f"the {noun} name {name!r} is claimed by {' and '.join(targets)}; uninstall one"
        )
    try:
        return entries[0].load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"the {noun} {name!r} ({targets[0]}) could not be loaded: {error}; "
            "reinstall or remove the package that provides it"
        ) from error
