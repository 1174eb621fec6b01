"""The projection of a history's distribution q onto its likelihood set.

With t(r) = clip(r·q, α·c, c + 1), the member closest to q in D(p‖q) is p = t / Σ t at the root of
g(r) = Σ t·ln(t / (r·q)), which is piecewise linear and non-increasing in ln r. Only the unseen
words with q > 1/r are clipped, so they are visited in falling order of q, by merging lazily
sorted successor lists of the shorter histories.

All levels are concatenated here, so histories and entries have one numbering.
"""

import math
from typing import NamedTuple

import numpy as np

from lmtrain.arrays import Floats, Ints, Longs
from lmtrain.kernels.jit import helper, kernel

TOLERANCE = 1e-9

# Rows of the work table, which has a column for each word under consideration.
Q, COUNT, WORDS, LOW, HIGH, SHIFT, WEIGHT, MODE, HEAP = range(9)
WORK_ROWS = 9


class Tree(NamedTuple):
    """All levels, joined. `prob` and `backoff` are projected in place."""

    parent: Ints
    offsets: Ints
    word: Ints
    raw_count: Ints
    prob: Floats
    backoff: Floats


class Ranking(NamedTuple):
    """The shorter histories' successors, sorted by probability only as far as anyone has asked."""

    keys: Floats
    """At first a copy of `prob`, as `items` is of `word`."""
    items: Ints
    ready: Ints
    """For each history, how many of its best successors are in place. At first 0."""
    peak: Floats
    """For each history, a bound on any word's probability; see `find_peaks`."""
    taken: Longs
    """For each level below the history being projected, the successors used so far."""


class Candidates(NamedTuple):
    """One history's words under consideration: its listed ones, then some unlisted ones."""

    work: Floats
    word: Ints
    """Of the unlisted ones."""
    heap_items: Ints


class Target(NamedTuple):
    """The set to project onto."""

    alpha: float
    by_sqrt: bool
    """Whether α is instead 1 / √(the history's tokens)."""
    full: bool
    flat_words: int
    """The size of the alphabet if unlisted words are equally likely, and else 0."""


@helper
def _sift_down(keys: Floats, items: Ints, base: int, size: int, at: int) -> None:
    key, item = keys[base + at], items[base + at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += keys[base + child + 1] > keys[base + child]
        if keys[base + child] <= key:
            break
        keys[base + at], items[base + at] = keys[base + child], items[base + child]
        at = child
    keys[base + at], items[base + at] = key, item


@helper
def _ranked(history: int, rank: int, offsets: Ints, keys: Floats, items: Ints, ready: Ints) -> int:
    """Where the history's successor of this rank is: a heapsort that stops as soon as it can."""
    base = offsets[history]
    size = offsets[history + 1] - base
    if rank >= size:
        return -1
    if rank >= ready[history]:
        if rank == 0:
            for at in range(size // 2 - 1, -1, -1):
                _sift_down(keys, items, base, size, at)
        last = base + size - 1 - rank
        keys[base], keys[last] = keys[last], keys[base]
        items[base], items[last] = items[last], items[base]
        _sift_down(keys, items, base, size - 1 - rank, 0)
        ready[history] = rank + 1
    return int(base + size - 1 - rank)


@helper
def _lists(history: int, target: int, offsets: Ints, word: Ints) -> bool:
    low, size = offsets[history], offsets[history + 1] - offsets[history]
    while size > 1:
        half = size >> 1
        low += half if word[low + half] <= target else 0
        size -= half
    return bool(size == 1 and word[low] == target)


@helper
def _next_unseen(history: int, floor: float, tree: Tree, ranking: Ranking) -> tuple[int, float]:
    """The likeliest unlisted word not yet taken and its q, if that is above `floor`; else -1."""
    parent, offsets, word, _, _, backoff = tree
    keys, items, ready, peak, rank = ranking
    best, best_depth, depth, scale = -1, 0, 0, 1.0
    while parent[history] >= 0:
        scale *= backoff[history]
        shorter = parent[history]
        if scale * peak[shorter] <= floor:
            break
        while True:
            at = _ranked(shorter, rank[depth], offsets, keys, items, ready)
            if at < 0 or scale * keys[at] <= floor:
                break
            if not _lists(history, items[at], offsets, word):
                best, best_depth, floor = items[at], depth, scale * keys[at]
                break
            rank[depth] += 1
        history, depth = shorter, depth + 1
    rank[best_depth] += best >= 0
    return best, floor


@helper
def _root(work: Floats, size: int, alpha: float, bounds: tuple[float, float]) -> float:
    """The root of g between the bounds: Newton's method, exact once it is on the right piece."""
    for i in range(size):
        count, q = work[COUNT, i], work[Q, i]
        work[LOW, i] = math.log(alpha * count / q) if alpha * count > bounds[0] * q else -np.inf
        work[HIGH, i] = math.log((count + 1) / q) if count + 1 < bounds[1] * q else np.inf
    left, right = -np.inf, np.inf
    x = math.log(bounds[0] * bounds[1]) / 2
    for _ in range(200):
        weight = moment = 0.0
        for i in range(size):
            if x < work[LOW, i]:
                t = alpha * work[COUNT, i]
                weight, moment = weight + t, moment + t * work[LOW, i]
            elif x > work[HIGH, i]:
                t = (work[COUNT, i] + 1) * work[WORDS, i]
                weight, moment = weight + t, moment + t * work[HIGH, i]
        if weight == 0 or abs(moment / weight - x) < 1e-13:
            break
        step = moment / weight
        left, right = (x, right) if step > x else (left, x)
        x = step if left < step < right else (left + right) / 2
    return math.exp(x)


@helper
def _gap(work: Floats, size: int, tokens: float, heap_items: Ints) -> tuple[float, float]:
    """ln max P(c′|p) - ln P(c|p) for p ∝ WEIGHT, and its slope along SHIFT."""
    total = 0.0
    for i in range(size):
        total += work[WEIGHT, i]
    # The mode of a multinomial is at least ⌊n·p⌋, and the rest can be added greedily.
    missing, keys = tokens, work[HEAP]
    for i in range(size):
        work[MODE, i] = math.floor(tokens * work[WEIGHT, i] / total * (1 - 1e-12))
        missing -= work[MODE, i]
        keys[i], heap_items[i] = work[WEIGHT, i] / (work[MODE, i] + 1), i
    for at in range(size // 2 - 1, -1, -1):
        _sift_down(keys, heap_items, 0, size, at)
    for _ in range(int(missing)):
        i = heap_items[0]
        work[MODE, i] += 1
        keys[0] = work[WEIGHT, i] / (work[MODE, i] + 1)
        _sift_down(keys, heap_items, 0, size, 0)
    gap = slope = 0.0
    for i in range(size):
        mode, count = work[MODE, i], work[COUNT, i]
        if mode != count:
            gap += (mode - count) * math.log(work[WEIGHT, i])
            gap += math.lgamma(count + 1) - math.lgamma(mode + 1)
            slope += (mode - count) * work[SHIFT, i]
    return gap, slope


@kernel
def likelihood_gap(work: Floats, tokens: float, heap_items: Ints) -> float:
    return _gap(work, len(heap_items), tokens, heap_items)[0]


@helper
def _shortest_step(work: Floats, size: int, tokens: float, alpha: float, items: Ints) -> float:
    """The least λ for which q·exp(λ·SHIFT) is in the full High Likelihood Set.

    The gap is convex and piecewise linear in λ, so Newton's method from 0 ends on the root.
    """
    step, allowed = 0.0, -np.log(alpha)
    for _ in range(200):
        for i in range(size):
            work[WEIGHT, i] = work[Q, i] * math.exp(step * work[SHIFT, i])
        gap, slope = _gap(work, size, tokens, items)
        if gap <= allowed + TOLERANCE or step == 1:
            break
        step = min(step - (gap - allowed) / slope, 1.0) if slope < 0 else 1.0
    return step


@kernel
def find_peaks(parent: Ints, offsets: Ints, prob: Floats, backoff: Floats, peak: Floats) -> None:
    """For the first histories, an upper bound on the probability of any word."""
    for history in range(len(peak)):
        best = backoff[history] * peak[parent[history]] if parent[history] >= 0 else 0.0
        for entry in range(offsets[history], offsets[history + 1]):
            best = max(best, prob[entry])
        peak[history] = best


@helper
def _load_listed(history: int, tree: Tree, work: Floats) -> tuple[float, float, float, float]:
    """Fill the first columns of `work`. Returns Σ c, the unlisted mass, max c/q and min (c + 1)/q.

    q is in the set if some r lies from α times the third to the fourth, and no unlisted word has
    r·q > 1.
    """
    start = tree.offsets[history]
    tokens, unlisted_mass, most, least = 0.0, 1.0, 0.0, np.inf
    for i in range(tree.offsets[history + 1] - start):
        q, c = tree.prob[start + i], tree.raw_count[start + i]
        work[Q, i], work[COUNT, i], work[WORDS, i] = q, c, 1
        tokens, unlisted_mass = tokens + c, unlisted_mass - q
        if q > 0:
            most, least = max(most, c / q), min(least, (c + 1) / q)
    return tokens, unlisted_mass, most, least


@helper
def _add_equal_words(work: Floats, listed: int, q: float, tokens: float, target: Target) -> int:
    """Add the unlisted words, which all have probability q. Returns the columns now in use.

    The last column weighs as many words as are left. The full set needs a column each for as
    many as could be in the likeliest count vector.
    """
    unlisted = target.flat_words - listed
    size = listed + (min(unlisted, int(tokens) + 1) if target.full else 1)
    for i in range(listed, size):
        work[Q, i], work[COUNT, i], work[WORDS, i] = q, 0, 1
    work[WORDS, size - 1] = unlisted - (size - 1 - listed)
    return size


@helper
def _add_unseen(
    history: int, floor: float, size: int, limit: int, tree: Tree, ranking: Ranking,
    candidates: Candidates,
) -> tuple[int, float]:  # fmt: skip
    """Add the likeliest unlisted words above `floor`. Returns the columns and their least 1/q."""
    work, least = candidates.work, np.inf
    while size < limit:
        unseen, q = _next_unseen(history, floor, tree, ranking)
        if unseen < 0:
            break
        work[Q, size], work[COUNT, size], work[WORDS, size] = q, 0, 1
        candidates.word[size], least = unseen, min(least, 1 / q)
        size += 1
    return size, least


@helper
def _solve(
    history: int, size: int, alpha: float, least: float, most: float, search: bool, tree: Tree,
    ranking: Ranking, candidates: Candidates,
) -> tuple[float, int]:  # fmt: skip
    """The root r, or 0 if q is already in the set, and the columns now in use.

    With `search`, unlisted words join while they would be clipped. They come in batches that
    double, which keeps the number of solutions logarithmic.
    """
    listed, in_set = size, most <= least * (1 + TOLERANCE)
    r = most if in_set else _root(candidates.work, size, alpha, (least, most))
    for depth in range(len(ranking.taken)):
        ranking.taken[depth] = 0
    while search:
        before, limit, floor = size, size + max(2, size - listed), (1 + TOLERANCE) / r
        size, bound = _add_unseen(history, floor, size, limit, tree, ranking, candidates)
        if size > before:
            least, in_set = min(least, bound), False
            r = _root(candidates.work, size, alpha, (least, most))
        search = size == limit
    return 0.0 if in_set else r, size


@helper
def _clip(work: Floats, size: int, r: float, alpha: float) -> None:
    """Set WEIGHT to t / (r·q): the factor by which each probability moves."""
    for i in range(size):
        t = r * work[Q, i]
        clipped = min(max(t, alpha * work[COUNT, i]), work[COUNT, i] + 1)
        work[WEIGHT, i] = clipped / t if abs(clipped - t) > TOLERANCE * t else 1.0


@helper
def _shorten(candidates: Candidates, size: int, tokens: float, alpha: float) -> bool:
    """Go only as far towards the MLS as the full set needs. Returns whether that is any way."""
    work = candidates.work
    for i in range(size):
        work[SHIFT, i] = math.log(work[WEIGHT, i])
    step = _shortest_step(work, size, tokens, alpha, candidates.heap_items)
    for i in range(size):
        work[WEIGHT, i] = math.exp(step * work[SHIFT, i])
    return step != 0


@helper
def _find_weights(
    history: int, target: Target, tree: Tree, ranking: Ranking, candidates: Candidates
) -> int:
    """Fill the candidates and their WEIGHT. Returns how many there are, or 0 if nothing moves."""
    work = candidates.work
    size = listed = tree.offsets[history + 1] - tree.offsets[history]
    tokens, unlisted_mass, most, least = _load_listed(history, tree, work)
    if tokens == 0:
        return 0
    alpha = 1 / math.sqrt(tokens) if target.by_sqrt else target.alpha
    # The full set is reached along the way to the MLS, whose α is 1.
    clipping_alpha = 1.0 if target.full else alpha
    most *= clipping_alpha
    if most <= least * (1 + TOLERANCE) and most * unlisted_mass <= 1:
        return 0
    if target.flat_words > listed:
        q = tree.backoff[history] / target.flat_words
        size, least = _add_equal_words(work, listed, q, tokens, target), min(least, 1 / q)
    search = target.flat_words == 0
    r, size = _solve(history, size, clipping_alpha, least, most, search, tree, ranking, candidates)
    if r == 0:
        return 0
    if target.full and search:
        # It also needs every word that could be in the likeliest count vector.
        limit = listed + int(tokens)
        size, _ = _add_unseen(history, 1 / most, size, limit, tree, ranking, candidates)
    _clip(work, size, r, clipping_alpha)
    return 0 if target.full and not _shorten(candidates, size, tokens, alpha) else int(size)


@kernel
def project(
    wanted: Longs, target: Target, tree: Tree, ranking: Ranking, candidates: Candidates,
    capped: Ints, capped_prob: Floats,
) -> tuple[int, int, int]:  # fmt: skip
    """Project the wanted histories in place, until the buffer of capped words might overflow.

    Fills the two rows of `capped` with history and word. Returns the histories done, the
    histories moved and the words capped.
    """
    work, moved, used = candidates.work, 0, 0
    for done in range(len(wanted)):
        if used + work.shape[1] > len(capped_prob):
            return done, moved, used
        history = wanted[done]
        size = _find_weights(history, target, tree, ranking, candidates)
        if not size:
            continue
        moved += 1
        total = 1.0
        for i in range(size):
            total += work[Q, i] * work[WORDS, i] * (work[WEIGHT, i] - 1)
        start = tree.offsets[history]
        listed = tree.offsets[history + 1] - start
        for i in range(listed):
            tree.prob[start + i] *= work[WEIGHT, i] / total
        # Equally likely words all move alike, so the back-off weight can carry their factor.
        equal = target.flat_words > listed
        tree.backoff[history] *= (work[WEIGHT, listed] if equal else 1.0) / total
        for i in range(size if equal else listed, size):
            if work[WEIGHT, i] < 1:
                capped[0, used], capped[1, used] = history, candidates.word[i]
                capped_prob[used] = work[Q, i] * work[WEIGHT, i] / total
                used += 1
    return len(wanted), moved, used
