"""The best distinct word strings of one lattice, under a model of any order."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from lmtrain.arrays import Array, Floats, Ints, Longs
from lmtrain.kernels.lattice_codes import DAMAGED, END, FULL
from lmtrain.kernels.native import call
from lmtrain.models.interface import ModelArrays
from rescore.search.lattices.graph import Lattice

MAX_ARCS = 10_000_000
MAX_ARCS_PER_LINK = 20
"""An exact search may expand a lattice to the larger of these two sizes."""

_GROWTH = 4
_NO_BEAM = 2**31


class DamagedModel(Exception):
    """The model gave a NaN."""


@dataclass(frozen=True)
class Guide:
    """A model and its weights, as `lmtrain.kernels.lattice.expand` takes them."""

    arrays: ModelArrays
    start: Ints
    spelling: Longs
    tokens: Ints
    """The model's ids for the lattices' word w are `tokens[spelling[w]:spelling[w + 1]]`."""
    gains: Floats
    """What each id of the model adds, followed by the weight of its log10 probabilities."""
    boundary: int = -1

    @classmethod
    def without_model(cls, words: int) -> "Guide":
        """No word has tokens, so no model is consulted and no node is split."""
        arrays = ModelArrays(np.zeros(0, np.uint8), np.zeros(0, np.int64))
        spelling, tokens = np.zeros(words + 1, np.int64), np.zeros(0, np.int32)
        return cls(arrays, np.zeros(1, np.int32), spelling, tokens, np.zeros(1))


@dataclass
class Strings:
    """Word strings, best first, with the sums along the best path of each."""

    texts: list[str] = field(default_factory=list)
    acoustic: list[float] = field(default_factory=list)
    lm: list[float] = field(default_factory=list)
    totals: list[float] = field(default_factory=list)
    beam: int | None = None
    """The beam, if it dropped anything."""


def best_strings(
    lattice: Lattice,
    words: list[str],
    scores: Floats,
    guide: Guide,
    count: int,
    beam: int | None = None,
) -> Strings:
    """The `count` best strings by the links' `scores` plus the guide's.

    Without a `beam` the search is exact if the expansion fits its limit. Otherwise the beam is
    the limit divided by the number of links, which is the widest that is sure to fit.
    """
    links = len(scores)
    limit = beam * links if beam else max(MAX_ARCS, MAX_ARCS_PER_LINK * links)
    room = min(limit, 32 * links if len(guide.tokens) else links)
    while (expansion := _expand(lattice, scores, guide, beam, room)) is None:
        if room == limit:
            beam = limit // links
        room = min(limit, _GROWTH * room)
    graph, final, pruned = expansion
    path_links, offsets, totals = _best_paths(lattice, graph, final, count)

    said = lattice.word[path_links]
    written = [words[word] for word in said[said > END].tolist()]
    bounds = np.searchsorted(np.flatnonzero(said > END), offsets).tolist()
    return Strings(
        [" ".join(written[start:end]) for start, end in pairwise(bounds)],
        np.add.reduceat(lattice.acoustic[path_links], offsets[:-1]).tolist(),
        np.add.reduceat(lattice.lm[path_links], offsets[:-1]).tolist(),
        totals.tolist(),
        beam if pruned else None,
    )


def _expand(
    lattice: Lattice, scores: Floats, guide: Guide, beam: int | None, room: int
) -> tuple[list[Array], int, bool] | None:
    """The states and arcs, the final state and whether any was dropped; None if `room` is short.

    Room that is never written takes no memory.
    """
    graph = [np.empty(room + 1, dtype) for dtype in "di"]
    graph += [np.empty(room, dtype) for dtype in "iiid"]
    width, dropped = len(guide.start), np.zeros(1, np.int64)
    final = call(
        "lattice.expand",
        *(*guide.arrays, guide.start, guide.spelling, guide.tokens, guide.boundary, guide.gains),
        *(lattice.entering, lattice.source, lattice.word, scores, min(beam or _NO_BEAM, _NO_BEAM)),
        *graph,
        np.empty(len(lattice.entering), np.int64),
        *(np.empty(size, np.int32) for size in ((room + 1) * (width + 1), 4 * room, width)),
        dropped,
    )
    if final == DAMAGED:
        raise DamagedModel
    return None if final == FULL else (graph, final, bool(dropped[0]))


def _best_paths(
    lattice: Lattice, graph: list[Array], final: int, count: int
) -> tuple[Ints, Longs, Floats]:
    """The paths' links, where each path starts among them, and the paths' scores."""
    best, arc_link = graph[0], graph[3]
    found, size, room = np.empty(count, np.int32), FULL, 1 << 10
    while size == FULL:
        room *= _GROWTH
        arc_of, rest_of, loss, string, heap = (np.empty(room, dtype) for dtype in "iidQi")
        items = arc_of, rest_of, loss, string, heap, np.zeros(2 * room, np.uint64)
        size = call("lattice.best_strings", *graph, final, lattice.word, *items, found)
    found, offsets = found[:size], np.empty(size + 1, np.int64)
    trace = "lattice.trace", arc_link, arc_of, rest_of, found, offsets
    links = np.empty(call(*trace, np.empty(0, np.int32)), np.int32)
    call(*trace, links)
    return links, offsets, best[final] - loss[found]
