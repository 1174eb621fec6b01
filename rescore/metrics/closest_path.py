"""The way through a reference's alternatives that is closest to a hypothesis.

This is the edit-distance recursion, one row at a time. A row holds, for each prefix of the
hypothesis, the least cost of aligning it with the reference so far. After a choice, the row is
the minimum over its branches. The choices are then settled from last to first, each by joining the
row that enters it with the row of the settled rest, computed backwards.

A cost is errors × `_ERROR` plus a tie-break that follows sclite's weights: a substitution is
dearer than an insertion, and leaving out an optional word is dearer still.
"""

from collections.abc import Iterable

import numpy as np

from lmtrain.arrays import Longs
from rescore.text.alternatives import Choice, Network, Optional
from rescore.text.tokens import split_words

_ERROR = 1 << 24
_SUBSTITUTION, _FORGIVEN = _ERROR + 1, 2


def closest_path(network: Network, hypothesis: str) -> tuple[str, int]:
    """The reference with the fewest errors, and how many optional words it leaves out."""
    search = _Search(split_words(hypothesis))
    search.settle(network, search.insertions, search.insertions)
    return " ".join(reversed(search.path)), search.forgiven


class _Search:
    def __init__(self, words: list[str]) -> None:
        self.numbers = {word: number for number, word in enumerate(words)}
        self.heard = np.array([self.numbers[word] for word in words], dtype=np.int64)
        self.insertions = _ERROR * np.arange(len(words) + 1)
        self.path: list[str] = []
        """The settled words, last first."""
        self.forgiven = 0

    def advance(self, row: Longs, words: Iterable[str], heard: Longs) -> Longs:
        for word in words:
            faced = row[:-1] + _SUBSTITUTION * (heard != self.numbers.get(word, -1))
            row = row + _ERROR
            np.minimum(row[1:], faced, out=row[1:])
            row = np.minimum.accumulate(row - self.insertions) + self.insertions
        return row

    def forward(self, row: Longs, network: Network) -> Longs:
        for item in network:
            if isinstance(item, Choice):
                row = np.minimum.reduce([self.forward(row, branch) for branch in item.branches])
            elif isinstance(item, Optional):
                for word in split_words(item.text):
                    row = np.minimum(row + _FORGIVEN, self.advance(row, [word], self.heard))
            else:
                row = self.advance(row, split_words(item), self.heard)
        return row

    def settle(self, network: Network, entry: Longs, rest: Longs) -> Longs:
        """Add the network's best words to `path`. Returns `rest`, extended backwards over them."""
        items = [part for item in network for part in _one_word_each(item)]
        entries = [entry]
        for item in items[:-1]:
            entries.append(self.forward(entries[-1], [item]))
        for item, row in zip(reversed(items), reversed(entries), strict=False):
            if isinstance(item, Choice):
                costs = [_joined(self.forward(row, branch), rest) for branch in item.branches]
                rest = self.settle(item.branches[costs.index(min(costs))], row, rest)
                continue
            words = split_words(item if isinstance(item, str) else item.text)[::-1]
            said = self.advance(rest, words, self.heard[::-1])
            if isinstance(item, Optional) and _joined(row, rest) + _FORGIVEN < _joined(row, said):
                self.forgiven += 1
            else:
                self.path += words
                rest = said
        return rest


def _one_word_each(item: str | Optional | Choice) -> Network:
    return list(map(Optional, split_words(item.text))) if isinstance(item, Optional) else [item]


def _joined(before: Longs, after: Longs) -> int:
    return int((before + after[::-1]).min())
