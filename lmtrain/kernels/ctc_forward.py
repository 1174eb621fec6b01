"""The CTC forward algorithm for a text, over every string of tokens that writes it.

The text has a space after each word. An arc is a token that leads from one place in the text to
another, so a repeated word boundary is a loop. With b(q) the mass in a blank at place q,

    b'(q) = p(blank) (b(q) + Σ n(a))                     a runs over the arcs into q
    n'(a) = p(token of a) (n(a) + b(s) + Σ n(e))         e over those into a's source s with
                                                         another token

Places far less likely than the best are dropped, so a frame's work does not grow with the text.
"""

import math

import numpy as np

from lmtrain.arrays import Floats, Ints, Longs, Singles
from lmtrain.kernels.ctc_table import AFTER, BEFORE, LETTERS, SPACE, TOKEN_COLUMNS
from lmtrain.kernels.jit import helper, kernel

_SOURCE, _TOKEN, _NEXT, _ARC_COLUMNS = range(4)
_NARROW, _WIDE = 1e-35, 1e-250
"""Ratios to the best place: 80 nats and, if that loses the end of the text, 575."""
_IMPOSSIBLE = -100.0
"""Nats a frame: less than any alignment has."""


@helper
def _over_boundary(text: Ints, place: int) -> int:
    """Where a word boundary leads, or -1 in the middle of a word."""
    if place == 0 or text[place - 1] == SPACE:
        return place
    return place + 1 if text[place] == SPACE else -1


@helper
def _lay_arcs(
    tokens: Longs, spellings: Ints, starts: Longs, order: Ints, initials: Ints, text: Ints,
    arcs: Ints, into: Ints, farthest: Ints,
) -> int:  # fmt: skip
    """Chain the arcs into each place. `order` has the tokens by `initials`, where a token with no
    letters has 0. Returns the number of arcs, or -1 if they do not fit."""
    count = 0
    for place in range(len(text) + 1):
        into[place] = -1
    for place in range(len(text) + 1):
        farthest[place] = max(place, farthest[place - 1] if place else 0)
        ahead = place + (place < len(text) and text[place] == SPACE)
        for initial in (0, np.int64(text[ahead]) if ahead < len(text) else -1):
            low, high = 0, len(order)
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if initials[middle] < initial else (low, middle)
            while low < len(order) and initials[low] == initial:
                token, low = order[low], low + 1
                row = token * TOKEN_COLUMNS
                end = _over_boundary(text, place) if tokens[row + BEFORE] else place
                for i in range(tokens[row + LETTERS]):
                    fits = 0 <= end < len(text) and text[end] == spellings[starts[token] + i]
                    end = end + 1 if fits else -1
                if end >= 0 and tokens[row + AFTER]:
                    end = _over_boundary(text, end)
                if end < 0:
                    continue
                at = count * _ARC_COLUMNS
                if at + _ARC_COLUMNS > len(arcs):
                    return -1
                arcs[at + _SOURCE], arcs[at + _TOKEN], arcs[at + _NEXT] = place, token, into[end]
                into[end], farthest[place], count = count, max(farthest[place], end), count + 1
    return count


@helper
def _mass(arcs: Ints, into: Ints, blanks: Floats, masses: Floats, place: int, but: int) -> float:
    total, arc = blanks[place], into[place]
    while arc >= 0:
        total += masses[arc] if arcs[arc * _ARC_COLUMNS + _TOKEN] != but else 0.0
        arc = arcs[arc * _ARC_COLUMNS + _NEXT]
    return float(total)


@helper
def _clear(arcs: Ints, into: Ints, blanks: Floats, masses: Floats, place: int) -> None:
    blanks[place], arc = 0.0, into[place]
    while arc >= 0:
        masses[arc], arc = 0.0, arcs[arc * _ARC_COLUMNS + _NEXT]


@helper
def _sum_alignments(
    posteriors: Singles, columns: int, arcs: Ints, into: Ints, farthest: Ints, blanks: Floats,
    totals: Floats, masses: Floats, fresh: Floats, ratio: float,
) -> float:  # fmt: skip
    """-inf if no alignment that was kept reaches the end. Takes and leaves zero masses."""
    blanks[0] = totals[0] = best = 1.0
    low, high, log_scale = 0, 0, 0.0
    for start in range(0, len(posteriors), columns):
        log_scale += math.log(best)
        scale, best, high = 1 / best, 0.0, int(np.int64(farthest[high]))
        # Going down, each place reads only places that still hold the frame before.
        for place in range(high, low - 1, -1):
            arc = into[place]
            while arc >= 0:
                source, token = (
                    arcs[arc * _ARC_COLUMNS + _SOURCE],
                    arcs[arc * _ARC_COLUMNS + _TOKEN],
                )
                arriving = masses[arc] + _mass(arcs, into, blanks, masses, source, token)
                fresh[arc] = arriving * (posteriors[start + token] * scale)
                arc = arcs[arc * _ARC_COLUMNS + _NEXT]
            total = blanks[place] = totals[place] * (posteriors[start + columns - 1] * scale)
            arc = into[place]
            while arc >= 0:
                masses[arc], total = fresh[arc], total + fresh[arc]
                arc = arcs[arc * _ARC_COLUMNS + _NEXT]
            totals[place], best = total, max(best, total)
        while totals[low] < best * ratio:
            _clear(arcs, into, blanks, masses, low)
            totals[low], low = 0.0, low + 1
        while totals[high] < best * ratio:
            _clear(arcs, into, blanks, masses, high)
            totals[high], high = 0.0, high - 1
    reached = 0.0
    for place in range(low, high + 1):
        reached += totals[place] if place >= len(into) - 2 else 0.0  # The last space is optional.
        _clear(arcs, into, blanks, masses, place)
        totals[place] = 0.0
    return log_scale + math.log(reached) if reached else -math.inf


@kernel
def score_texts(
    posteriors: Singles, tokens: Longs, spellings: Ints, starts: Longs, order: Ints, initials: Ints,
    texts: Ints, offsets: Longs, arcs: Ints, into: Ints, farthest: Ints, blanks: Floats,
    totals: Floats, masses: Floats, fresh: Floats, scores: Floats,
) -> int:  # fmt: skip
    """Write each text's log probability. Returns 1 if there is too little room for the arcs."""
    columns = len(tokens) // TOKEN_COLUMNS - 1
    for i in range(len(scores)):
        text = texts[offsets[i] : offsets[i + 1]]
        if _lay_arcs(tokens, spellings, starts, order, initials, text, arcs, into, farthest) < 0:
            return 1
        for ratio in (_NARROW, _WIDE):
            score = _sum_alignments(
                posteriors, columns, arcs, into[: len(text) + 1], farthest, blanks, totals, masses,
                fresh, ratio,
            )  # fmt: skip
            if score > -math.inf:
                break
        scores[i] = max(score, _IMPOSSIBLE * (len(posteriors) // columns))
    return 0
