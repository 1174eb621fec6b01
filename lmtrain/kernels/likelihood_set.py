"""The projection of a history's distribution q onto its likelihood set.

With t(r) = clip(r·q, α·c, c + 1), the member closest to q in D(p‖q) is p = t / Σ t at the root of
g(r) = Σ t·ln(t / (r·q)), which is piecewise linear and non-increasing in ln r. Only the unseen
words with q > 1/r are clipped, so they are visited in falling order of q, by merging lazily
sorted successor lists of the shorter histories.

All levels are concatenated here, so histories and entries have one numbering.
"""

import math

import numpy as np

from lmtrain.arrays import Floats, Ints, Longs
from lmtrain.kernels.jit import helper, kernel

TOLERANCE = 1e-9

# Rows of the work table, which has a column for each word under consideration.
Q, COUNT, WORDS, LOW, HIGH, SHIFT, WEIGHT, MODE, HEAP = range(9)
WORK_ROWS = 9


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
def _next_unseen(
    history: int, floor: float, parent: Ints, offsets: Ints, word: Ints, backoff: Floats,
    keys: Floats, items: Ints, ready: Ints, peak: Floats, rank: Longs,
) -> tuple[int, float]:  # fmt: skip
    """The likeliest unlisted word not yet taken and its q, if that is above `floor`; else -1."""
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


@kernel
def project(
    wanted: Longs, alpha: float, by_sqrt: bool, full: bool, flat_words: int, parent: Ints,
    offsets: Ints, word: Ints, count: Ints, prob: Floats, backoff: Floats, keys: Floats,
    items: Ints, ready: Ints, peak: Floats, work: Floats, scratch: Ints, rank: Longs,
    capped: Ints, capped_prob: Floats,
) -> tuple[int, int, int]:  # fmt: skip
    """Project the wanted histories in place, until the buffer of capped words might overflow.

    `flat_words` is the size of the alphabet if unlisted words are equally likely, and else 0.
    `keys` and `items` start as copies of `prob` and `word`, and `ready` as zeros. Fills `capped`
    with (history, word). Returns the histories done, the histories moved and the words capped.
    """
    moved = used = 0
    for done in range(len(wanted)):
        if used + work.shape[1] > len(capped_prob):
            return done, moved, used
        history = wanted[done]
        start = offsets[history]
        size = listed = offsets[history + 1] - start
        tokens, rest, most, least = 0.0, 1.0, 0.0, np.inf
        for i in range(listed):
            q, c = prob[start + i], count[start + i]
            work[Q, i], work[COUNT, i], work[WORDS, i] = q, c, 1
            tokens, rest = tokens + c, rest - q
            if q > 0:
                most, least = max(most, c / q), min(least, (c + 1) / q)
        if tokens == 0:
            continue
        own_alpha = 1 / math.sqrt(tokens) if by_sqrt else alpha
        a = 1.0 if full else own_alpha
        most *= a
        if most <= least * (1 + TOLERANCE) and most * rest <= 1:
            continue

        # Unlisted words that are equally likely enter as one item that weighs as many words.
        lumped = 0
        if flat_words > listed:
            unlisted, q = flat_words - listed, backoff[history] / flat_words
            size += min(unlisted, int(tokens) + 1) if full else 1
            for i in range(listed, size):
                work[Q, i], work[COUNT, i], work[WORDS, i] = q, 0, 1
            work[WORDS, size - 1] = unlisted - (size - 1 - listed)
            lumped, least = size - listed, min(least, 1 / q)

        for depth in range(len(rank)):
            rank[depth] = 0
        r, in_set, solving = most, most <= least * (1 + TOLERANCE), True
        if not in_set:
            r = _root(work, size, a, (least, most))
        while flat_words == 0:
            # Doubling the batch keeps the number of solutions logarithmic. The full set then
            # also needs every word that could be in the likeliest count vector.
            before, floor = size, (1 + TOLERANCE) / r if solving else 1 / most
            limit = size + max(2, size - listed) if solving else listed + int(tokens)
            while size < limit:
                unseen, q = _next_unseen(
                    history, floor, parent, offsets, word, backoff, keys, items, ready, peak, rank
                )
                if unseen < 0:
                    break
                work[Q, size], work[COUNT, size], work[WORDS, size] = q, 0, 1
                scratch[0, size], least = unseen, min(least, 1 / q)
                size += 1
            if solving and size > before:
                r, in_set = _root(work, size, a, (least, most)), False
            if solving and size == limit:
                continue
            if not solving or in_set or not full:
                break
            solving = False
        if in_set:
            continue

        # WEIGHT becomes t / (r·q): the factor by which each probability moves.
        for i in range(size):
            t = r * work[Q, i]
            clipped = min(max(t, a * work[COUNT, i]), work[COUNT, i] + 1)
            work[WEIGHT, i] = clipped / t if abs(clipped - t) > TOLERANCE * t else 1.0
        if full:
            for i in range(size):
                work[SHIFT, i] = math.log(work[WEIGHT, i])
            step = _shortest_step(work, size, tokens, own_alpha, scratch[1])
            if step == 0:
                continue
            for i in range(size):
                work[WEIGHT, i] = math.exp(step * work[SHIFT, i])
        total = 1.0
        for i in range(size):
            total += work[Q, i] * work[WORDS, i] * (work[WEIGHT, i] - 1)
        moved += 1
        for i in range(listed):
            prob[start + i] *= work[WEIGHT, i] / total
        backoff[history] *= (work[WEIGHT, listed] if lumped else 1.0) / total
        for i in range(listed + lumped, size):
            if work[WEIGHT, i] < 1:
                capped[0, used], capped[1, used] = history, scratch[0, i]
                capped_prob[used] = work[Q, i] * work[WEIGHT, i] / total
                used += 1
    return len(wanted), moved, used
