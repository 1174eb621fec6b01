"""Token sequences packed into prefix trees, so that a network reads each shared prefix once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass
class PrefixTree:
    """Nodes in depth-first order. A node is one input token, at the position `depths` gives."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)
    """The nodes of each sequence, by its index among those packed."""

    def attention(self, width: int) -> NDArray[np.bool_]:
        """A square mask in which each node sees itself and its ancestors."""
        mask = np.eye(width, dtype=bool)
        latest: dict[int, int] = {}
        for node, depth in enumerate(self.depths):
            if depth:
                mask[node] |= mask[latest[depth - 1]]
            latest[depth] = node
        return mask


def pack(sequences: Sequence[Sequence[int]], nodes: int) -> Iterator[PrefixTree]:
    """Pack sequences into trees of at most `nodes` nodes; a longer one gets a tree to itself.

    In sorted order, the longest prefix that a sequence shares is with the one before it.
    """
    tree = PrefixTree()
    previous: Sequence[int] = []
    path: list[int] = []
    for index in sorted(range(len(sequences)), key=lambda i: list(sequences[i])):
        sequence = sequences[index]
        shared = _common_prefix(previous, sequence)
        if tree.tokens and len(tree.tokens) + len(sequence) - shared > nodes:
            yield tree
            tree, shared = PrefixTree(), 0
        start = len(tree.tokens)
        tree.tokens.extend(sequence[shared:])
        tree.depths.extend(range(shared, len(sequence)))
        path = path[:shared] + list(range(start, len(tree.tokens)))
        tree.paths[index] = path
        previous = sequence
    if tree.paths:
        yield tree


def _common_prefix(first: Sequence[int], second: Sequence[int]) -> int:
    for length, (a, b) in enumerate(zip(first, second, strict=False)):
        if a != b:
            return length
    return min(len(first), len(second))
