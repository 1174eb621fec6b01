"""What the leave-one-out smoother knows about an n-gram.

Each n-gram and each history is described by eight logarithms, rounded to an eighth of a bit and
packed in one 64-bit word. An n-gram's features are six such words: its own, its suffix's, its
last word's and its first word's; then its history's and the shorter history's.
"""

from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Array, Keys, Singles
from lmtrain.counting.corpus import BLOCKS
from lmtrain.counting.counts import CountLevel, Counts
from lmtrain.smoothing.base import Distribution
from lmtrain.smoothing.kneser_ney import KneserNey
from lmtrain.smoothing.leave_one_out.classes import fit_classes

FEATURES = 48
_STEPS_PER_BIT = 8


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
    def __init__(self, counts: Counts) -> None:
        assert counts.unigrams.blocks is not None
        self.kneser_ney = KneserNey(counts)
        self.classes = fit_classes(counts)
        used = np.bitwise_or.reduce(counts.unigrams.blocks, keepdims=True).view(np.uint32)
        self._draws = [_draws_table(int(places)) for places in np.bitwise_count(used)]

    def describe(
        self, order: int, level: CountLevel, lower: Description | None, below: Distribution
    ) -> Description:
        """`below` is Kneser-Ney's distribution for the order below."""
        assert level.blocks is not None
        own = self.kneser_ney.distribution(order, level, below)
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
        entry_codes = _pack(
            adjusted,
            level.count,
            *self._spread(level.blocks),
            own.prob * 2**12,
            backed_off * 2**12,
            affinity,
            1 + 3 * (level.word == 0),
        )
        starts = level.offsets[:-1].astype(np.intp)
        covered = np.add.reduceat(backed_off, starts)
        history_codes = _pack(
            np.add.reduceat(adjusted, starts, dtype=np.float32),
            np.add.reduceat(level.count, starts, dtype=np.float32),
            np.diff(level.offsets),
            np.add.reduceat(adjusted == 1, starts, dtype=np.float32) + 0.5,
            *self._spread(np.bitwise_or.reduceat(level.blocks, starts)),
            covered / np.maximum(1 - covered, 1e-6),
            own.backoff / np.maximum(1 - own.backoff, 1e-6),
        )
        kept = adjusted.astype(np.float32) - escape
        return Description(level, own, kept, escape, affinity, entry_codes, history_codes, lower)

    def _spread(self, masks: Keys) -> list[Singles]:
        """How widely each n-gram is spread over the blocks, and over the passages."""
        occupied = np.bitwise_count(masks.view(np.uint32)).reshape(-1, 2)
        return [table.take(occupied[:, i]) for i, table in enumerate(self._draws)]


def _draws_table(places: int) -> Singles:
    """How many independent draws fill each number of places: the same whatever is held out."""
    filled = np.minimum(np.arange(BLOCKS + 1), places)
    draws = np.log1p(-filled / (places + 1)) / np.log1p(-1 / (places + 1))
    return np.minimum(draws, 2 * BLOCKS).astype(np.float32)


def _pack(*columns: Array) -> Keys:
    codes = np.empty((len(columns[0]), 8), np.int8)
    for i, column in enumerate(columns):
        logs = np.log2(np.maximum(column, 2.0**-15, dtype=np.float32))
        # Past 2^12 the steps are four times as wide, which takes the range to 2^28.
        logs = np.minimum(logs, 9 + logs / 4, out=logs)
        codes[:, i] = np.rint(np.minimum(logs * _STEPS_PER_BIT, 127))
    return codes.view(np.uint64).ravel()
