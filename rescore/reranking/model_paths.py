"""Naming models relative to a weights file, so that the two can be moved together."""

import os
import re
from pathlib import Path

from rescore.scorers import PLUGIN_SPEC

_OPTIONS = re.compile(r",\w+=")


def _split(spec: str) -> tuple[str, str, str]:
    """The plugin's prefix, the path and the options. Only the plugin knows a bare name."""
    match = None if os.path.exists(spec) else PLUGIN_SPEC.fullmatch(spec)
    if not match:
        return "", spec, ""
    path = _OPTIONS.split(match[2])[0]
    if not (os.path.isabs(path) or path.startswith(("./", "../"))):
        return spec, "", ""
    return f"{match[1]}:", path, match[2][len(path) :]


def relative_to(folder: str, spec: str) -> str:
    """`spec` as a file in `folder` should name it. `folder` has no symbolic links."""
    prefix, path, options = _split(spec)
    if not os.path.exists(path):
        return spec
    parent, name = os.path.split(os.path.abspath(path))
    # A link may lead out of the project, or into it. The shorter way is the one that stays inside.
    places = (os.path.join(each, name) for each in (parent, os.path.realpath(parent)))
    try:
        ways = [Path(os.path.relpath(place, folder)) for place in places]
    except ValueError:  # Windows has no relative path to another drive.
        return spec
    way = min(ways, key=lambda way: way.parts.count("..")).as_posix()
    if not way.startswith("../") and (prefix or PLUGIN_SPEC.fullmatch(way)):
        way = f"./{way}"
    return prefix + way + options


def found_from(folder: str, spec: str) -> str:
    """What a file in `folder` means by `spec`.

    The model is where the file says, or else beside the file, or else, as in version 1, relative
    to the working folder.
    """
    prefix, path, options = _split(spec)
    if not path:
        return spec
    places = [os.path.join(folder, path), os.path.join(folder, os.path.basename(path)), path]
    place = next(filter(os.path.exists, places), places[0])
    return prefix + os.path.abspath(place) + options


def is_missing(spec: str) -> bool:
    path = _split(spec)[1]
    return bool(path) and not os.path.exists(path)


def names_a_plugin(spec: str) -> bool:
    return bool(_split(spec)[0])
