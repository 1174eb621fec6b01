"""Looking words and n-grams up in a model, as `lmtrain.kernels.model_table` describes it.

    log p(w | h) = log p(w | g) + Σ back-off(f)

Here g is the longest ending of h for which `g w` is listed, and f runs over the longer endings.
The sum is taken from the shortest f up, in single precision, exactly as KenLM takes it.

The bytes may be damaged. No read leaves its section, and a fault that shows gives a NaN score.
"""

import numpy as np

from lmtrain.arrays import Bytes, Ints, Keys, Longs, Singles
from lmtrain.kernels.jit import helper, kernel
from lmtrain.kernels.model_table import (
    AT,
    BACKOFF,
    BACKOFF_CODEBOOK_AT,
    COLUMNS,
    IS_TRIE,
    LINE_END,
    ORDER,
    POINTER,
    POINTER_INDEX_AT,
    POINTER_INDEX_SIZE,
    PROB,
    PROB_CODEBOOK_AT,
    SIZE,
    STRIDE,
    VOCABULARY_AT,
    VOCABULARY_SIZE,
    WORD,
    WORDS,
)

_SIGN = 1 << 31
"""Floats travel as bits. Alone, this is -0.0: the back-off of an n-gram that is no history."""
_NAN = 0x7FC00000


@helper
def _load(data: Bytes, at: int, size: int) -> np.uint64:
    """A little-endian number. With a constant size, the compiler makes one load of this."""
    value = np.uint64(0)
    for i in range(size):
        value |= np.uint64(data[np.uint64(at) + np.uint64(i)]) << np.uint64(8 * i)
    return value


@helper
def _word32(data: Bytes, at: int) -> int:
    return int(np.int64(_load(data, at, 4)))


@helper
def _float(bits: int) -> np.float32:
    return np.uint32(bits).view(np.float32)


@helper
def hash_word(text: Bytes, at: int, end: int) -> np.uint64:
    """MurmurHash64A with seed 0, which is how KenLM identifies a word."""
    multiplier, shift = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
    state = np.uint64(end - at) * multiplier
    while at + 8 <= end:
        chunk = _load(text, at, 8) * multiplier
        state = (state ^ (chunk ^ (chunk >> shift)) * multiplier) * multiplier
        at += 8
    if at < end:
        state = (state ^ _load(text, at, end - at)) * multiplier
    state = (state ^ (state >> shift)) * multiplier
    return state ^ (state >> shift)


@helper
def extend_key(key: np.uint64, earlier: int) -> np.uint64:
    """A probing table's key for an n-gram, from its suffix's. The key of a word is its id."""
    mixed = np.uint64(earlier + 1) * np.uint64(17894857484156487943)
    return (key * np.uint64(8978948897894561157)) ^ mixed


@helper
def _probe(data: Bytes, at: int, buckets: int, stride: int, key: np.uint64) -> int:
    """Where the value of a key starts, or -1. Key 0 marks an empty bucket."""
    bucket = int(np.int64(key % np.uint64(buckets)))
    for _ in range(buckets):
        found = _load(data, at + bucket * stride, 8)
        if found == key:
            return at + bucket * stride + 8
        if found == 0:
            break
        bucket = bucket + 1 if bucket + 1 < buckets else 0
    return -1


@helper
def _guess(low: int, high: int, below: float, target: float, above: float) -> int:
    """Interpolation search: hashes, and so a trie's word ids, are spread evenly."""
    return min(low + int((high - low) * ((target - below) / (above - below + 1))), high - 1)


@helper
def _word_id(data: Bytes, table: Longs, key: np.uint64) -> int:
    at, size = table[VOCABULARY_AT], table[VOCABULARY_SIZE]
    if not table[IS_TRIE]:
        found = _probe(data, at, size, 12, key)
        return _word32(data, found) & (_SIGN - 1) if found >= 0 else 0
    low, high, below, above = 0, size, 0.0, 2.0**64
    while low < high:
        place = _guess(low, high, below, float(key), above)
        listed = _load(data, at + 8 * place, 8)
        if listed == key:
            return place + 1
        if listed < key:
            low, below = place + 1, float(listed)
        else:
            high, above = place, float(listed)
    return 0


@helper
def _field(data: Bytes, table: Longs, row: int, record: int, field: int) -> int:
    bit = record * table[row + STRIDE] + table[row + field]
    bits = _load(data, table[row + AT] + (bit >> 3), 8) >> np.uint64(bit & 7)
    return int(np.int64(bits)) & ((1 << table[row + field + 1]) - 1)


@helper
def _values(data: Bytes, table: Longs, row: int, record: int) -> tuple[int, int]:
    """The bits of a trie record's probability and back-off weight."""
    prob = _field(data, table, row, record, PROB)
    backoff = _field(data, table, row, record, BACKOFF) if table[row + BACKOFF + 1] else _SIGN
    if not table[row + PROB_CODEBOOK_AT]:
        return prob | _SIGN, backoff
    if table[row + BACKOFF_CODEBOOK_AT]:
        backoff = _word32(data, table[row + BACKOFF_CODEBOOK_AT] + 4 * backoff)
    return _word32(data, table[row + PROB_CODEBOOK_AT] + 4 * prob), backoff


@helper
def _first_child(data: Bytes, table: Longs, row: int, record: int) -> int:
    """Compressed, a pointer keeps its low bits. Entry v of the index is the first record whose
    high bits are v or more."""
    high, size = 0, table[row + POINTER_INDEX_SIZE]
    while size > 1:
        half = size >> 1
        first = _load(data, table[row + POINTER_INDEX_AT] + 8 * (high + half), 8)
        high += half if first <= np.uint64(record) else 0
        size -= half
    return int(high << table[row + POINTER + 1] | _field(data, table, row, record, POINTER))


@helper
def _find_child(data: Bytes, table: Longs, row: int, low: int, high: int, word: int) -> int:
    below, above = 0, table[WORDS]
    while low < high:
        record = _guess(low, high, float(below), float(word), float(above))
        listed = _field(data, table, row, record, WORD)
        if listed == word:
            return record
        if listed < word:
            low, below = record + 1, listed
        else:
            high, above = record, listed
    return -1


@helper
def step(
    data: Bytes, table: Longs, state: Ints, word: int, following: Ints
) -> tuple[np.float32, int]:
    """The word's log10 probability in a state, and the length of the n-gram that gave it.

    Writes the next state to `following`, which must be another array. Search kernels call this.
    """
    order, known = table[ORDER], min(max(state[0], 0), table[ORDER] - 1)
    if not 0 <= word < table[WORDS]:
        return _float(_NAN), 1
    at = table[COLUMNS + AT] + word * table[COLUMNS + STRIDE]
    prob, backoff = _word32(data, at), _word32(data, at + 4)
    key, low, high = np.uint64(word), 0, 0
    if table[IS_TRIE]:
        low, high = int(np.int64(_load(data, at + 8, 8))), int(np.int64(_load(data, at + 24, 8)))

    # Each round holds the n-gram of `matched` words, and looks for one a word longer.
    matched, length = 1, 0
    while matched < order:
        following[matched] = state[matched - 1] if matched > 1 else word
        following[order - 1 + matched] = backoff
        length = matched if backoff != _SIGN else length
        if matched > known:
            break
        row, earlier = (matched + 1) * COLUMNS, state[matched]
        if table[IS_TRIE]:
            if not (0 <= low <= high <= table[row + SIZE] and 0 <= earlier < table[WORDS]):
                return _float(_NAN), 1
            record = _find_child(data, table, row, low, high, earlier)
            if record < 0:
                break
            prob, backoff = _values(data, table, row, record)
            if matched + 1 < order:
                low = _first_child(data, table, row, record)
                high = _first_child(data, table, row, record + 1)
        else:
            # A probability keeps its sign only if no longer n-gram ends with this one.
            key = extend_key(key, earlier)
            at = (
                -1
                if prob & _SIGN
                else _probe(data, table[row + AT], table[row + SIZE], table[row + STRIDE], key)
            )
            if at < 0:
                break
            prob = _word32(data, at)
            backoff = _word32(data, at + 4) if matched + 1 < order else _SIGN
        matched += 1

    following[0] = length
    for unused in range(length + 1, order):
        following[unused] = following[order - 1 + unused] = 0
    score = _float(prob if table[IS_TRIE] else prob | _SIGN)
    for longer in range(matched, known + 1):
        score += _float(state[order - 1 + longer])
    return score, matched


@kernel
def step_all(
    data: Bytes, table: Longs, states: Ints, words: Ints, following: Ints, scores: Singles
) -> int:
    """`step` for each word and its row of the flat `states`. Returns how many scores are NaN."""
    width, faults = 2 * table[ORDER] - 1, 0
    for i in range(len(words)):
        row = slice(i * width, (i + 1) * width)
        scores[i] = step(data, table, states[row], words[i], following[row])[0]
        faults += scores[i] != scores[i]
    return faults


@kernel
def score_tokens(
    data: Bytes, table: Longs, tokens: Ints, eos: int, start: Ints, scratch: Ints, scores: Singles,
    matched: Ints,
) -> int:  # fmt: skip
    """Score sentences that each end in `eos`, from the state `start`. Returns the NaN scores."""
    width, faults, state = len(start), 0, start
    for i in range(len(tokens)):
        following = scratch[(i & 1) * width : ((i & 1) + 1) * width]
        scores[i], matched[i] = step(data, table, state, tokens[i], following)
        faults += scores[i] != scores[i]
        state = start if tokens[i] == eos else following
    return faults


@kernel
def find_words(data: Bytes, table: Longs, text: Bytes, ids: Ints) -> int:
    """Write each word's id, 0 if it is unknown, and `LINE_END` for each line feed.

    The text ends with white space. Returns the number written, or -1 if an id is out of range.
    """
    start = found = 0
    for at in range(len(text)):
        byte = text[at]
        if byte > 32 or not (byte == 32 or 9 <= byte <= 13):
            continue
        if start < at:
            ids[found] = _word_id(data, table, hash_word(text, start, at))
            if ids[found] >= table[WORDS]:
                return -1
            found += 1
        if byte == 10:
            ids[found] = LINE_END
            found += 1
        start = at + 1
    return found


@kernel
def read_records(
    data: Bytes, table: Longs, order: int, earliest: Ints, prob_bits: Ints, backoff_bits: Ints,
    first_child: Longs,
) -> int:  # fmt: skip
    """Unpack one order of a trie. `first_child` is one longer, or empty at the top order."""
    row = order * COLUMNS
    for record in range(len(earliest)):
        earliest[record] = _field(data, table, row, record, WORD)
        prob_bits[record], backoff_bits[record] = _values(data, table, row, record)
    for record in range(len(first_child)):
        first_child[record] = _first_child(data, table, row, record)
    return len(earliest)


@kernel
def hash_words(spelling: Bytes, starts: Longs, hashes: Keys) -> None:
    """KenLM's hash of each word of a word table."""
    for word in range(len(hashes)):
        hashes[word] = hash_word(spelling, starts[word], starts[word + 1] - 1)
