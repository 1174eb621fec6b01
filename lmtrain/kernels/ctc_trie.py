"""Tries of code points, for a lexicon and for hotwords.

Node 0 is the root, and a child is numbered after its parent. `edges[node]` packs its parent and
its letter. `slots` is a hash table of nodes by edge, whose size is a power of two.
"""

import numpy as np

from lmtrain.arrays import Floats, Ints, Longs, Singles
from lmtrain.kernels.ctc_table import LETTER_BITS
from lmtrain.kernels.jit import helper, kernel


@helper
def first_slot(key: int, size: int) -> int:
    mixed = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64(mixed >> np.uint64(33))) & (size - 1)


@helper
def _slot(edges: Longs, slots: Ints, edge: int) -> int:
    slot = first_slot(edge, len(slots))
    while slots[slot] and edges[slots[slot]] != edge:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@helper
def child(edges: Longs, slots: Ints, node: int, letter: int) -> int:
    """0 if there is none."""
    return int(np.int64(slots[_slot(edges, slots, node << LETTER_BITS | letter)]))


@helper
def follow(edges: Longs, slots: Ints, fallback: Ints, node: int, letter: int) -> int:
    """Aho and Corasick's step: the node of the longest ending that is in the trie."""
    found = child(edges, slots, node, letter)
    while node and not found:
        node = int(np.int64(fallback[node]))
        found = child(edges, slots, node, letter)
    return found


@kernel
def insert(letters: Ints, offsets: Longs, edges: Longs, slots: Ints, ends: Ints) -> int:
    """Add each string, and write the node at which it ends. Returns the number of nodes."""
    size = 1
    for string in range(len(ends)):
        node = 0
        for at in range(offsets[string], offsets[string + 1]):
            edge = node << LETTER_BITS | letters[at]
            slot = _slot(edges, slots, edge)
            if not slots[slot]:
                slots[slot], edges[size] = size, edge
                size += 1
            node = int(np.int64(slots[slot]))
        ends[string] = node
    return size


@kernel
def smear(edges: Longs, values: Singles) -> int:
    """Give each node the largest value at or below it."""
    for node in range(len(values) - 1, 0, -1):
        parent = edges[node] >> LETTER_BITS
        values[parent] = max(values[parent], values[node])
    return 0


@kernel
def link(
    edges: Longs, slots: Ints, depths: Ints, order: Longs, fallback: Ints, earned: Singles,
    promised: Singles,
) -> int:  # fmt: skip
    """Find each node's longest proper ending. `order` has the nodes by depth.

    A node then earns what all of its endings earn, and promises the most that any of them does.
    """
    for node in order:
        if depths[node] > 1:
            parent, letter = edges[node] >> LETTER_BITS, edges[node] & ((1 << LETTER_BITS) - 1)
            ending = follow(edges, slots, fallback, int(np.int64(fallback[parent])), letter)
            fallback[node] = ending
            earned[node] += earned[ending]
            promised[node] = max(promised[node], promised[ending])
    return 0


@kernel
def measure(edges: Longs, depths: Ints) -> int:
    for node in range(1, len(depths)):
        depths[node] = depths[edges[node] >> LETTER_BITS] + 1
    return 0


@kernel
def earnings(
    edges: Longs, slots: Ints, fallback: Ints, earned: Singles, letters: Ints, offsets: Longs,
    totals: Floats,
) -> int:  # fmt: skip
    """Add up what each string earns at every place in it."""
    for string in range(len(totals)):
        node = 0
        for at in range(offsets[string], offsets[string + 1]):
            node = follow(edges, slots, fallback, node, int(np.int64(letters[at])))
            totals[string] += earned[node]
    return 0
