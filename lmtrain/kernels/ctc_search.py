"""CTC prefix beam search, with LM look-ahead and recombination. `ctc_table` names the columns.

A prefix y keeps the mass of its alignments that end in a blank, b(y), and in its last token, n(y).
With p the frame's posteriors and f(y) = exp(SCORE + GUESS), a frame gives

    b'(y)    = (b(y) + n(y)) p(blank)
    n'(y)   += n(y) p(last token of y)
    n'(y c) += (b(y) + n(y) [c is not the last token of y]) p(c) f(y c) / f(y)

Prefixes are one if they have the same text and last token. In a crowded frame, those that differ
only in a past that the model has forgotten are recombined: the best goes on, and the others become
detours in its records. Record r is `records[2r:2r + 2]`: the record before it, then a token or, for
a detour that is `costs[r]` worse, the complement of the other record. Record 0 is the empty text.
"""

import math
from typing import Any

import numpy as np

from lmtrain.arrays import Bytes, Floats, Ints, Longs, Singles
from lmtrain.kernels.ctc_table import (
    ADDEND,
    AFTER,
    ALIVE,
    APOSTROPHE,
    BEAM,
    BEFORE,
    BETWEEN,
    BY_TOKEN,
    FRAME,
    GAP_UNIT,
    GUESS,
    HASH_BASE,
    HOT,
    HOTWORD_GUESS,
    IN_BLANK,
    IN_TOKEN,
    IN_WORD,
    KEYS,
    KEYS_END,
    LAST,
    LENGTH,
    LETTERS,
    LM_SCALE,
    MASS_COLUMNS,
    MERGE_ABOVE,
    MULTIPLIER,
    NO_WORD,
    NODE,
    OUTSIDE,
    PAST_APOSTROPHE,
    PAST_MARK,
    PER_EXCESS,
    PER_LETTER,
    PER_WORD,
    PHASE,
    PREFIX_COLUMNS,
    REACH,
    RECORD,
    SCORE,
    SPACE,
    STATE_WIDTH,
    TEXT,
    TOKEN_COLUMNS,
    TOKENS_TRIED,
    UNITS,
    UNITS_END,
    UNKNOWN_GUESS,
    UNRECORDED,
    USED,
    USUAL_LENGTH,
    WIDEST,
    WORD,
)
from lmtrain.kernels.ctc_trie import child, first_slot, follow
from lmtrain.kernels.jit import helper, kernel
from lmtrain.kernels.lookup import step

_LARGEST_STEP = 200.0
"""Nats. No mass may overflow or vanish in one frame, whatever the weights."""
_SLACK = 0.3
"""After a full frame, the threshold is this ratio below the last prefix that was kept."""


@helper
def largest(values: Floats, count: int, rank: int) -> float:
    """Quickselect: the value with `rank` others above it among the first `count`, reordered."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[rank], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return float(values[rank])


@helper
def written(tokens: Longs, token: int, text: int, in_word: bool) -> tuple[int, bool]:
    """A text's hash after one more token, and whether a word is then open."""
    row = token * TOKEN_COLUMNS
    if in_word and tokens[row + BEFORE]:
        text, in_word = text * HASH_BASE + SPACE, False
    if tokens[row + LETTERS]:
        text, in_word = text * tokens[row + MULTIPLIER] + tokens[row + ADDEND], True
    if in_word and tokens[row + AFTER]:
        text, in_word = text * HASH_BASE + SPACE, False
    return text, in_word


@helper
def _is_open(phase: int) -> bool:
    return IN_WORD <= phase <= PAST_MARK


@helper
def _word_id(lexicon: Any, node: int, word: int) -> int:
    """A spelling that the model lists beside its usual casing is found by its hash."""
    _, _, node_ids, _, cased, cased_ids = lexicon
    if node == OUTSIDE:
        return 0
    low, high = 0, len(cased)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cased[middle] < word else (low, middle)
    return int(cased_ids[low] if low < len(cased) and cased[low] == word else node_ids[node])


@helper
def _excess_cost(settings: Any, prefix: Longs) -> float:
    counters, reals = settings
    return float(reals[PER_EXCESS] * max(0, prefix[LENGTH] - counters[USUAL_LENGTH]))


@helper
def _spell(
    alphabet: Any, lexicon: Any, hotwords: Any, settings: Any, token: int, prefix: Longs,
    mass: Floats, queue: Ints,
) -> int:  # fmt: skip
    """Move a prefix over a token in both tries. Returns how many LM ids it put in the queue."""
    (tokens, pool), (counters, reals) = alphabet, settings
    edges, slots, node_ids, guesses, _, _ = lexicon
    hot_edges, hot_slots, fallback, earned, promised = hotwords
    row, queued, by_word = token * TOKEN_COLUMNS, 0, len(guesses) > 0
    phase, node, hot, word = prefix[PHASE], prefix[NODE], prefix[HOT], prefix[WORD]
    for side in (BEFORE, AFTER):
        if tokens[row + side] and _is_open(phase):
            if by_word:
                queue[queued] = _word_id(lexicon, node, word)
                mass[SCORE] += 0.0 if queue[queued] else _excess_cost(settings, prefix)
                queued += queue[queued] != NO_WORD
            if len(earned):
                hot = follow(hot_edges, hot_slots, fallback, hot, SPACE)
                mass[SCORE] += earned[hot]
            phase, node, word, prefix[LENGTH] = BETWEEN, 0, 0, 0
        if side == AFTER or not tokens[row + LETTERS]:
            continue
        if phase == BETWEEN and counters[GAP_UNIT] != NO_WORD:
            queue[queued] = counters[GAP_UNIT]
            queued += 1
        if not _is_open(phase):
            mass[SCORE] += reals[PER_WORD]
            phase = IN_WORD
        mass[SCORE] += reals[PER_LETTER] * tokens[row + LETTERS]
        prefix[LENGTH] += tokens[row + LETTERS]
        for at in range(tokens[row + KEYS], tokens[row + KEYS_END]):
            key = int(np.int64(pool[at]))
            if key > 0 and len(earned):
                hot = follow(hot_edges, hot_slots, fallback, hot, key)
            if not by_word or node == OUTSIDE:
                continue
            if key > 0 and phase == PAST_MARK and node_ids[node]:
                queue[queued] = _word_id(lexicon, node, word)
                phase, node, word, queued = IN_WORD, 0, 0, queued + 1
            below = child(edges, slots, node, abs(key)) if phase == IN_WORD else 0
            if below or key > 0:
                node = below if below else OUTSIDE
            elif node:
                phase = PAST_APOSTROPHE if phase == IN_WORD and key == -APOSTROPHE else PAST_MARK
        if phase == IN_WORD and node > 0:
            word = word * tokens[row + MULTIPLIER] + tokens[row + ADDEND]
    for at in range(tokens[row + UNITS], tokens[row + UNITS_END]):
        queue[queued] = pool[at]
        queued += 1
    prefix[PHASE], prefix[NODE], prefix[HOT], prefix[WORD] = phase, node, hot, word

    guess = 0.0
    if by_word and _is_open(phase):
        guess = (
            reals[HOTWORD_GUESS] if hot else reals[UNKNOWN_GUESS] + _excess_cost(settings, prefix)
        )
        guess = guess if node == OUTSIDE else max(guess, guesses[node])
    ended = row + TOKEN_COLUMNS == len(tokens)
    mass[GUESS] = guess + (promised[hot] if len(earned) and not ended else 0.0)
    return queued


@helper
def _copy(beam: Any, width: int, source: int, target: int) -> None:
    prefixes, masses, states = beam
    for i in range(PREFIX_COLUMNS):
        prefixes[target * PREFIX_COLUMNS + i] = prefixes[source * PREFIX_COLUMNS + i]
    for i in range(MASS_COLUMNS):
        masses[target * MASS_COLUMNS + i] = masses[source * MASS_COLUMNS + i]
    for i in range(width):
        states[target * width + i] = states[source * width + i]


@helper
def _total(masses: Floats, row: int) -> float:
    return float(masses[row * MASS_COLUMNS + IN_BLANK] + masses[row * MASS_COLUMNS + IN_TOKEN])


@helper
def _find(slots: Ints, keys: Longs, key: int) -> int:
    """The slot that holds one more than the key's row, or else the free slot for it."""
    slot = first_slot(key, len(slots))
    while slots[slot] and keys[slots[slot] - 1] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@helper
def _likeliest(frame: Singles, floor: float, tried: Ints) -> int:
    """Write the likeliest tokens above a floor, best first. The last column is the blank."""
    count = 0
    for token in range(len(frame) - 1):
        if frame[token] > floor:
            at = min(count, len(tried) - 1)
            while at and frame[tried[at - 1]] < frame[token]:
                tried[at] = tried[at - 1]
                at -= 1
            tried[at], count = token, min(count + 1, len(tried))
            floor = frame[tried[count - 1]] if count == len(tried) else floor
    return count


@helper
def _record(history: Any, counters: Longs, earlier: int, what: int, cost: float) -> int:
    records, costs = history
    record = int(counters[USED])
    records[2 * record], records[2 * record + 1], costs[record] = earlier, what, cost
    counters[USED] += 1
    return record


@helper
def _settle(history: Any, counters: Longs, prefixes: Longs, row: int) -> int:
    """A prefix's record. Its newest token is recorded late, as most prefixes die at once."""
    at = row * PREFIX_COLUMNS
    if prefixes[at + UNRECORDED]:
        earlier, token = prefixes[at + RECORD], prefixes[at + LAST]
        prefixes[at + RECORD] = _record(history, counters, earlier, token, 0.0)
        prefixes[at + UNRECORDED] = 0
    return int(prefixes[at + RECORD])


@helper
def _future(beam: Any, counters: Longs, row: int) -> int:
    """A hash of all that decides how a prefix will be scored from here on."""
    prefixes, masses, states = beam
    at, width = row * PREFIX_COLUMNS, counters[STATE_WIDTH]
    key = prefixes[at + WORD]
    if prefixes[at + NODE] <= 0:
        key = prefixes[at + NODE] * min(prefixes[at + LENGTH], counters[USUAL_LENGTH])
    for column in (LAST, PHASE, HOT):
        key = key * HASH_BASE + prefixes[at + column]
    for i in range((width + 1) // 2):
        key = key * HASH_BASE + states[row * width + i]
    in_blank = masses[row * MASS_COLUMNS + IN_BLANK] > masses[row * MASS_COLUMNS + IN_TOKEN]
    return int(key * HASH_BASE + in_blank)


@helper
def _recombine(
    beam: Any, index: Any, history: Any, counters: Longs, count: int, floor: float, ended: bool
) -> None:
    """Of the prefixes above the floor with one future, leave mass only to the best."""
    (prefixes, masses, _), (slots, keys, taken), classes = beam, index, 0
    for row in range(count):
        if _total(masses, row) < floor:
            continue
        keys[row] = 0 if ended else _future(beam, counters, row)
        slot = _find(slots, keys, keys[row])
        if not slots[slot]:
            slots[slot], taken[classes] = row + 1, slot
            classes += 1
            continue
        winner, loser = int(np.int64(slots[slot] - 1)), row
        if _total(masses, loser) > _total(masses, winner):
            winner, loser = loser, winner
        cost = math.log(_total(masses, winner) / _total(masses, loser))
        own = _settle(history, counters, prefixes, winner)
        other = _settle(history, counters, prefixes, loser)
        prefixes[winner * PREFIX_COLUMNS + RECORD] = _record(history, counters, own, ~other, cost)
        masses[loser * MASS_COLUMNS + IN_BLANK] = masses[loser * MASS_COLUMNS + IN_TOKEN] = 0
        slots[slot] = winner + 1
    for i in range(classes):
        slots[taken[i]] = 0


@helper
def _prune(
    beam: Any, index: Any, history: Any, settings: Any, count: int, ended: bool, totals: Floats
) -> None:
    """Keep the best prefixes in the first rows, scaled so that the best has mass 1."""
    (prefixes, masses, _), (counters, reals), best = beam, settings, 0.0
    for row in range(count):
        best = max(best, _total(masses, row))
    floor = best * (reals[WIDEST] if ended else reals[REACH])
    if ended or count > counters[MERGE_ABOVE]:
        _recombine(beam, index, history, counters, count, floor, ended)
    above = 0
    for row in range(count):
        totals[above] = _total(masses, row)
        above += totals[above] >= floor
    if above > counters[BEAM]:
        floor = largest(totals, above, counters[BEAM] - 1)
    reals[REACH] = max(reals[WIDEST], floor / best * _SLACK)
    ties, alive = counters[BEAM], 0
    for i in range(above):
        ties -= totals[i] > floor
    for row in range(count):
        total = _total(masses, row)
        if total > floor or (total == floor and ties > 0):
            ties -= total == floor
            _settle(history, counters, prefixes, row)
            if row != alive:
                _copy(beam, counters[STATE_WIDTH], row, alive)
            masses[alive * MASS_COLUMNS + IN_BLANK] /= best
            masses[alive * MASS_COLUMNS + IN_TOKEN] /= best
            alive += 1
    counters[ALIVE] = alive


@kernel
def advance(
    posteriors: Singles, tokens: Longs, pool: Ints, data: Bytes, table: Longs, extras: Singles,
    edges: Longs, nodes: Ints, node_ids: Ints, guesses: Singles, cased: Longs, cased_ids: Ints,
    hot_edges: Longs, hot_nodes: Ints, fallback: Ints, earned: Singles, promised: Singles,
    counters: Longs, reals: Floats, prefixes: Longs, masses: Floats, states: Ints, slots: Ints,
    keys: Longs, taken: Ints, earlier: Floats, queue: Ints, tried: Ints, records: Ints,
    costs: Singles,
) -> int:  # fmt: skip
    """Search on from `FRAME`, until the records may run out or the end has been scored.

    The end is one more frame, after which row 0 is the only prefix. An LM id adds `LM_SCALE` times
    its log10 probability, and its `extras`. Returns the number of NaN scores.
    """
    alphabet, settings, history = (tokens, pool), (counters, reals), (records, costs)
    lexicon = edges, nodes, node_ids, guesses, cased, cased_ids
    hotwords = hot_edges, hot_nodes, fallback, earned, promised
    beam, index = (prefixes, masses, states), (slots, keys, taken)
    columns, width = len(tokens) // TOKEN_COLUMNS - 1, counters[STATE_WIDTH]
    frames, following = len(posteriors) // columns, states[len(states) - width :]
    while counters[FRAME] <= frames and counters[USED] + 2 * len(keys) <= len(costs):
        ended, alive = counters[FRAME] == frames, counters[ALIVE]
        frame = posteriors[counters[FRAME] * columns : (counters[FRAME] + 1) * columns]

        # The prefixes stay in their rows, and new ones follow them.
        best, leader = 0.0, 0
        for row in range(alive):
            at, last = row * MASS_COLUMNS, prefixes[row * PREFIX_COLUMNS + LAST]
            earlier[2 * row], earlier[2 * row + 1] = masses[at + IN_BLANK], _total(masses, row)
            leader = row if earlier[2 * row + 1] > earlier[2 * leader + 1] else leader
            masses[at + IN_BLANK] = 0.0 if ended else earlier[2 * row + 1] * frame[columns - 1]
            masses[at + IN_TOKEN] *= 0.0 if ended else frame[last]
            best = max(best, _total(masses, row))
            keys[row] = prefixes[row * PREFIX_COLUMNS + TEXT] * HASH_BASE + last
            taken[row] = _find(slots, keys, keys[row])
            slots[taken[row]] = row + 1
        tried[0], choices, count = columns, 1, alive
        reach = 0.0 if ended else reals[REACH]
        if not ended:
            choices = _likeliest(frame, best * reach, tried[: counters[TOKENS_TRIED]])

        for turn in range(alive):
            row = leader + turn - (alive if leader + turn >= alive else 0)
            source = prefixes[row * PREFIX_COLUMNS : (row + 1) * PREFIX_COLUMNS]
            before = masses[row * MASS_COLUMNS + SCORE] + masses[row * MASS_COLUMNS + GUESS]
            for choice in range(choices):
                token = int(np.int64(tried[choice]))
                chance = 1.0 if ended else frame[token]
                if earlier[2 * row + 1] * chance < best * reach:
                    break
                flow = earlier[2 * row + (token != source[LAST])] * chance
                if flow <= best * reach:
                    continue
                text, _ = written(tokens, token, source[TEXT], _is_open(source[PHASE]))
                text = text * HASH_BASE + token + 1 if counters[BY_TOKEN] else text
                slot = _find(slots, keys, text * HASH_BASE + token)
                target = slots[slot] - 1 if slots[slot] else count
                prefix = prefixes[target * PREFIX_COLUMNS : (target + 1) * PREFIX_COLUMNS]
                mass = masses[target * MASS_COLUMNS : (target + 1) * MASS_COLUMNS]
                if target == count:
                    _copy(beam, width, row, target)
                    prefix[TEXT], prefix[LAST], prefix[UNRECORDED] = text, token, 1
                    mass[IN_BLANK] = mass[IN_TOKEN] = 0
                    state = states[target * width : (target + 1) * width]
                    for i in range(
                        _spell(alphabet, lexicon, hotwords, settings, token, prefix, mass, queue)
                    ):
                        log10, _ = step(data, table, state, queue[i], following)
                        if log10 != log10:
                            return 1
                        mass[SCORE] += reals[LM_SCALE] * max(log10, -1e9) + extras[queue[i]]
                        for cell in range(width):
                            state[cell] = following[cell]
                change = mass[SCORE] + mass[GUESS] - before
                flow *= math.exp(min(max(change, -_LARGEST_STEP), _LARGEST_STEP))
                if target == count:
                    if flow < best * reach:
                        continue
                    keys[count], taken[count] = text * HASH_BASE + token, slot
                    count += 1
                    slots[slot] = count
                mass[IN_TOKEN] += flow
                best = max(best, mass[IN_BLANK] + mass[IN_TOKEN])

        for row in range(count):
            slots[taken[row]] = 0
        _prune(beam, index, history, settings, count, ended, earlier)
        counters[FRAME] += 1
    return 0
