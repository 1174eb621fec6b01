"""sclite's markup for references that can be said in several ways: `{ a / b / @ }` and `(uh)`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from lmtrain.errors import InputError

MAX_NESTING = 50

_MARKUP = re.compile(r"[{}]|(?<!\S)(?:\([^()\s]+\)|@)(?!\S)")
# A word in braces without a slash, such as {cough}, is a noise label.
_TOKEN = re.compile(r"\{[\w-]+\}|[{}/]|[^\s{}/]+")
_TOKEN_OUTSIDE = re.compile(r"\{[\w-]+\}|[{}]|[^\s{}]+")
_OPTIONAL = re.compile(r"\(([^()]+)\)")


@dataclass(frozen=True)
class Optional:
    """Words that count as correct when they are left out."""

    text: str


@dataclass(frozen=True)
class Choice:
    branches: list["Network"]


Network = list[str | Optional | Choice]
"""Stretches of plain text, optional words and choices, in order."""


class MarkedUp(str):
    """A reference with markup. As a string it is the first choices, optional words included."""

    markup: str
    network: Network


def parse_markup(text: str) -> str:
    """Text in trn's or stm's notation, as a `MarkedUp` if it holds any markup."""
    if not _MARKUP.search(text):
        return text
    (network,), _ = _branches(text, 0, 0)
    plain = " ".join(_first_choices(network))
    if all(isinstance(item, str) for item in network):
        return plain
    found = MarkedUp(plain)
    found.markup, found.network = text, network
    return found


def _branches(text: str, at: int, depth: int) -> tuple[list[Network], int]:
    """Read up to the closing brace or, at depth 0, to the end. Also returns where that is."""
    if depth > MAX_NESTING:
        raise InputError(f"the braces are nested over {MAX_NESTING} deep; simplify them")
    branches: list[Network] = [[]]
    while found := (_TOKEN if depth else _TOKEN_OUTSIDE).search(text, at):
        token, at = found[0], found.end()
        if token == "}":
            break
        if token == "{":
            inner, at = _branches(text, at, depth + 1)
            branches[-1].append(Choice(inner))
        elif token == "/" and depth:
            branches.append([])
        elif optional := _OPTIONAL.fullmatch(token):
            branches[-1].append(Optional(optional[1]))
        elif token != "@":
            branches[-1].append(token)
    if bool(found) != bool(depth):
        raise InputError("the braces do not pair up; write choices as `{ a / b }`")
    return list(map(_join_words, branches)), at


def _join_words(items: Network) -> Network:
    joined: Network = []
    for plain, run in groupby(items, key=lambda item: isinstance(item, str)):
        items_run = list(run)
        joined += [" ".join(map(str, items_run))] if plain else items_run
    return joined


def _first_choices(network: Network) -> Iterator[str]:
    for item in network:
        if isinstance(item, Choice):
            yield from _first_choices(item.branches[0])
        else:
            yield item if isinstance(item, str) else item.text


def rewrite_network(network: Network, rewrite: Callable[[str], str]) -> Network:
    """The same network, with `rewrite` applied to each stretch of text."""
    return [
        Choice([rewrite_network(branch, rewrite) for branch in item.branches])
        if isinstance(item, Choice)
        else Optional(rewrite(item.text))
        if isinstance(item, Optional)
        else rewrite(item)
        for item in network
    ]
