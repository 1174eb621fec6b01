"""What the leave-one-out smoother knows about an n-gram.

Each n-gram and each history is described by eight logarithms, rounded to an eighth of a bit and
packed in one 64-bit word: `EntryFeatures` and `HistoryFeatures`. An n-gram's 48 features are six
such words: its own and its history's, its suffix's and the shorter history's, its last word's and
its first word's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmtrain.arrays import Array, Keys, Singles
from lmtrain.counting.corpus import BLOCKS
from lmtrain.counting.counts import CountLevel, Counts
from lmtrain.smoothing.base import Distribution
from lmtrain.smoothing.kneser_ney import KneserNey
from lmtrain.smoothing.leave_one_out.classes import fit_classes

FEATURES = 48
DESCRIPTION_BYTES = 60
"""What describing adds for each n-gram of a shard."""
_STEPS_PER_BIT = 8
_BITS_SET = (
    np.unpackbits(np.arange(1 << 16, dtype=np.uint16).view(np.uint8))
    .reshape(-1, 16)
    .sum(1, np.uint8)
)


class EntryFeatures(NamedTuple):
    """Probabilities are scaled by 2^12, to centre them in the range of the codes."""

    adjusted_count: Array
    raw_count: Array
    blocks: Array
    passages: Array
    probability: Array
    suffix_probability: Array
    class_affinity: Array
    unknown_word: Array
    """4 for `<unk>`, and otherwise 1."""


class HistoryFeatures(NamedTuple):
    adjusted_total: Array
    total: Array
    successors: Array
    singletons: Array
    blocks: Array
    passages: Array
    covered_odds: Array
    """Of the shorter history's probability for these successors."""
    backoff_odds: Array


@dataclass
class Description:
    level: CountLevel
    kneser_ney: Distribution
    kept: Singles
    """Kneser-Ney's discounted count of each entry."""
    escape: Singles
    """And its discount."""
    affinity: Singles
    """How well the word classes like each entry's last two words."""
    entry_codes: Keys
    history_codes: Keys
    lower: "Description | None"

    def codes(self, entries: Array, histories: Array) -> Array:
        """An int8 matrix with the features of each of these entries, given their histories."""
        level, lower = self.level, self.lower
        packed = np.zeros((len(entries), FEATURES // 8), np.uint64)
        packed[:, 0], packed[:, 1] = self.entry_codes[entries], self.history_codes[histories]
        if lower:
            packed[:, 2] = lower.entry_codes[level.suffix[entries]]
            packed[:, 3] = lower.history_codes[level.parent[histories]]
            while lower.lower:
                lower = lower.lower
            packed[:, 4] = lower.entry_codes[level.word[entries]]
            packed[:, 5] = lower.entry_codes[level.context[histories]]
        return packed.view(np.int8)


class Describer:
    def __init__(self, counts: Counts, kneser_ney: KneserNey) -> None:
        """`kneser_ney` is the whole text's, since a fold's might fall back where it does not."""
        assert counts.unigrams.blocks is not None
        self.kneser_ney = kneser_ney
        self.classes = fit_classes(counts)
        used = np.bitwise_or.reduce(counts.unigrams.blocks, keepdims=True).view(np.uint32)
        self._draws = [_draws_table(int(places)) for places in _count_bits(used)]

    def describe(
        self, order: int, level: CountLevel, lower: Description | None, below: Distribution
    ) -> Description:
        """`below` is Kneser-Ney's distribution for the order below."""
        assert level.blocks is not None
        smoothed = self.kneser_ney.distribution(order, level, below)
        adjusted = level.adjusted()
        discounts = self.kneser_ney.rules[order - 1][:4].astype(np.float32)
        escape = discounts.take(np.minimum(adjusted, 3))
        backed_off = below.prob.take(level.suffix)
        if lower is None:
            affinity = np.ones(len(level), np.float32)
        elif order == 2:
            affinity = self.classes.affinity(level.spread(level.context), level.word)
        else:
            affinity = lower.affinity.take(level.suffix)
        blocks, passages = self._spread(level.blocks)
        entries = EntryFeatures(
            adjusted_count=adjusted,
            raw_count=level.count,
            blocks=blocks,
            passages=passages,
            probability=smoothed.prob * 2**12,
            suffix_probability=backed_off * 2**12,
            class_affinity=affinity,
            unknown_word=1 + 3 * (level.word == 0),
        )
        entry_codes = _pack(entries)
        del entries
        starts = level.offsets[:-1].astype(np.intp)
        covered = np.add.reduceat(backed_off, starts)
        blocks, passages = self._spread(np.bitwise_or.reduceat(level.blocks, starts))
        histories = HistoryFeatures(
            adjusted_total=np.add.reduceat(adjusted, starts, dtype=np.float32),
            total=np.add.reduceat(level.count, starts, dtype=np.float32),
            successors=np.diff(level.offsets),
            singletons=np.add.reduceat(adjusted == 1, starts, dtype=np.float32) + 0.5,
            blocks=blocks,
            passages=passages,
            covered_odds=covered / np.maximum(1 - covered, 1e-6),
            backoff_odds=smoothed.backoff / np.maximum(1 - smoothed.backoff, 1e-6),
        )
        history_codes = _pack(histories)
        kept = adjusted.astype(np.float32) - escape
        return Description(
            level, smoothed, kept, escape, affinity, entry_codes, history_codes, lower
        )

    def _spread(self, masks: Keys) -> list[Singles]:
        """How widely each n-gram is spread over the blocks, and over the passages."""
        occupied = _count_bits(masks.view(np.uint32)).reshape(-1, 2)
        return [table.take(occupied[:, i]) for i, table in enumerate(self._draws)]


def _count_bits(masks: Array) -> Array:
    """Of 32-bit masks. numpy 1 has no `bitwise_count`."""
    by_half = _BITS_SET.take(masks.view(np.uint16))
    return by_half[::2] + by_half[1::2]


def _draws_table(places: int) -> Singles:
    """How many independent draws fill each number of places: the same whatever is held out."""
    filled = np.minimum(np.arange(BLOCKS + 1), places)
    draws = np.log1p(-filled / (places + 1)) / np.log1p(-1 / (places + 1))
    return np.minimum(draws, 2 * BLOCKS).astype(np.float32)


def _pack(columns: EntryFeatures | HistoryFeatures) -> Keys:
    codes = np.empty((len(columns[0]), 8), np.int8)
    for i, column in enumerate(columns):
        logs = np.log2(np.maximum(column, 2.0**-15, dtype=np.float32))
        # Past 2^12 the steps are four times as wide, which takes the range to 2^28.
        logs = np.minimum(logs, 9 + logs / 4, out=logs)
        codes[:, i] = np.rint(np.minimum(logs * _STEPS_PER_BIT, 127))
    return codes.view(np.uint64).ravel()
