"""The edit distances between the hypotheses of one list, in time about linear in their length."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from lmtrain.arrays import Longs
from rescore.metrics.edits import pairwise_distances

PIECE = 256
"""Long hypotheses are cut about this often, in tokens."""
_LONG = 4 * PIECE
_MARGIN = 8
"""A cut is judged by the edits within this many tokens of it."""


def list_distances(tokens: Sequence[Sequence[str]]) -> Longs:
    """Shape (hypotheses, hypotheses): the edit distance between every two.

    Long hypotheses are each aligned with the first, and cut where they agree with it most. The
    distances of the pieces are summed. That is exact if each pair's best alignment passes through
    the cuts, as it does where hypotheses share a stretch of words, and otherwise a little high.
    """
    if len(tokens[0]) <= _LONG:
        return pairwise_distances(tokens)
    ids: dict[str, int] = {}
    rows = [[ids.setdefault(token, len(ids)) for token in row] for row in tokens]
    places, matched = zip(*(_align(rows[0], row) for row in rows), strict=True)
    agreement = np.convolve(np.sum(matched, axis=0), np.ones(2 * _MARGIN), "same")
    cuts = [
        start + int(agreement[start : start + PIECE // 2].argmax())
        for start in range(PIECE, len(rows[0]), PIECE)
    ]
    pieces = [
        [row[start:end] for start, end in pairwise([0, *place[cuts].tolist(), len(row)])]
        for row, place in zip(tokens, places, strict=True)
    ]
    return np.sum([pairwise_distances(column) for column in zip(*pieces, strict=True)], axis=0)


def _align(first: list[int], other: list[int]) -> tuple[Longs, Longs]:
    """For each token of `first`: its place in `other`, and 1 if it is there unchanged."""
    places, matched = np.zeros((2, len(first)), dtype=np.int64)
    # With a hint, only a band around the diagonal is searched.
    for kind, start, end, at, _ in Levenshtein.opcodes(first, other, score_hint=64).as_list():
        places[start:end] = at if kind == "delete" else np.arange(at, at + end - start)
        matched[start:end] = kind == "equal"
    return places, matched
