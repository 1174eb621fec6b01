"""Numbers and word ids to the lines of ARPA and count files."""

import numpy as np

from lmtrain.arrays import Bytes, Ints, Longs, Singles
from lmtrain.kernels.jit import helper, kernel

NUMBER_BYTES = 28
"""The most that a number and the separator after it can take."""

_MAX_DECIMALS = 22
_POWERS = 10.0 ** np.arange(_MAX_DECIMALS + 1)
_ZERO, _ONE, _TEN = np.uint64(48), np.uint64(1), np.uint64(10)


@helper
def _write_number(value: np.float32, out: Bytes, at: np.uint64) -> np.uint64:
    """Write the fewest significant digits, from seven up, that read back as the same float."""
    size = min(abs(np.float64(value)), 1e6)
    if size < 1e-13:
        out[at] = _ZERO
        return at + _ONE
    decimals = 7 - (size >= 1) - (size >= 10)
    while size * _POWERS[decimals] < 1e6:
        decimals += 1
    exact = np.float32(size)
    short = np.float32(np.rint(size * _POWERS[decimals]) / _POWERS[decimals]) == exact
    longer = np.float32(np.rint(size * _POWERS[decimals + 1]) / _POWERS[decimals + 1]) == exact
    decimals += (not short) * (2 - longer)
    digits = np.uint64(np.rint(size * _POWERS[decimals]))
    while decimals > 0 and digits % _TEN == 0:
        digits //= _TEN
        decimals -= 1
    out[at] = 45
    return _write_digits(digits, decimals, out, at + np.uint64(value < 0))


@helper
def _write_digits(digits: np.uint64, decimals: int, out: Bytes, at: np.uint64) -> np.uint64:
    whole = 1
    while digits >= _POWERS[min(decimals + whole, _MAX_DECIMALS)]:
        whole += 1
    end = at + np.uint64(whole + decimals + (decimals > 0))
    cursor = end
    for _ in range(decimals):
        cursor -= _ONE
        out[cursor] = _ZERO + digits % _TEN
        digits //= _TEN
    out[at + np.uint64(whole)] = 46
    for i in range(whole - 1, -1, -1):
        out[at + np.uint64(i)] = _ZERO + digits % _TEN
        digits //= _TEN
    return end


@helper
def _write_word(word: int, spelling: Bytes, starts: Longs, out: Bytes, at: np.uint64) -> np.uint64:
    """Copy a word and its space, in strides that spare a branch for each byte."""
    source, end = np.uint64(starts[np.uint32(word)]), np.uint64(starts[np.uint32(word + 1)])
    result = at + (end - source)
    while source < end:
        for i in range(8):
            out[at + np.uint64(i)] = spelling[source + np.uint64(i)]
        source += np.uint64(8)
        at += np.uint64(8)
    return result


@helper
def _write_ngram(
    histories: Ints, history: int, word: int, spelling: Bytes, starts: Longs, out: Bytes,
    at: np.uint64,
) -> np.uint64:  # fmt: skip
    """Write the words and a tab."""
    for back in range(histories.shape[1] - 1, -1, -1):
        at = _write_word(histories[history, back], spelling, starts, out, at)
    at = _write_word(word, spelling, starts, out, at)
    out[at - _ONE] = 9
    return at


@kernel
def format_ngrams(
    histories: Ints, offsets: Ints, word: Ints, log10_prob: Singles, backoff: Singles, top: bool,
    spelling: Bytes, starts: Longs, out: Bytes,
) -> int:  # fmt: skip
    """Write a level's lines and return their length. `spelling` has eight spare bytes."""
    at = np.uint64(0)
    for history in range(len(histories)):
        for entry in range(offsets[history], offsets[history + 1]):
            at = _write_number(log10_prob[entry], out, at)
            out[at] = 9
            at = _write_ngram(histories, history, word[entry], spelling, starts, out, at + _ONE)
            if not top:
                at = _write_number(backoff[entry], out, at) + _ONE
            out[at - _ONE] = 10
    return int(at)


@kernel
def format_counts(
    histories: Ints, offsets: Ints, word: Ints, count: Ints, spelling: Bytes, starts: Longs,
    out: Bytes,
) -> int:  # fmt: skip
    """Write the n-grams that occur, each with its count, and return the length."""
    at = np.uint64(0)
    for history in range(len(histories)):
        for entry in range(offsets[history], offsets[history + 1]):
            if count[entry]:
                at = _write_ngram(histories, history, word[entry], spelling, starts, out, at)
                at = _write_digits(np.uint64(count[entry]), 0, out, at) + _ONE
                out[at - _ONE] = 10
    return int(at)
