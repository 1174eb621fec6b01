"""From the n-grams that a file lists to a sound tree.

What other tools leave out is added at its backed-off probability, which changes no score: missing
suffixes, missing contexts, and the three markers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Ints
from lmtrain.errors import InputError
from lmtrain.kernels.grouping import tally
from lmtrain.models.assembly import NAN_BITS, Assembler, Placed, fill_backed_off
from lmtrain.models.sharded import LOG_ZERO, ModelLevel
from lmtrain.models.tree import history_words, left_extensions, ngram_rows, unigram_level
from lmtrain.models.tree_model import finish_levels, link_levels, per_history
from lmtrain.runtime.storage import Parcel
from lmtrain.runtime.workspace import Workspace
from lmtrain.text.vocab import Vocabulary

MISSING_UNK = -100.0
"""What KenLM gives `<unk>` if a model lacks it."""


@dataclass
class ListedLevel(ModelLevel):
    line: Ints
    """Where the file lists each n-gram, or 0 if it does not."""


class ConflictError(InputError):
    """An n-gram is listed twice, with different values."""

    def __init__(self, earlier: int, later: int) -> None:
        super().__init__(f"duplicate of the n-gram on line {earlier}, with other values")
        self.line = later


class Listing:
    """An n-gram's payload is three integers: the bits of its two log10 values, and its line."""

    def __init__(self, vocab: Vocabulary, sizes: Sequence[int], words: Ints, payload: Ints) -> None:
        """Start from the unigrams. `sizes` says about how many n-grams each order has."""
        self.vocab = vocab
        self.repeated_lines: list[int] = []
        """N-grams listed again with the same values."""
        self.orphan_lines: list[int] = []
        """One n-gram for each context that is not itself listed."""
        self.levels = self._with_values(Placed([unigram_level(len(vocab))], words, payload))
        self._order = max(order for order, size in enumerate(sizes, 1) if size or order == 1)
        self._assembler = Assembler.balanced(
            max(len(sizes), 2), 3, self.levels[0].log10_prob, sum(sizes)
        )
        self.parcel = self._assembler.parcel

    def assemble(
        self, parcels: list[Parcel], space: Workspace
    ) -> tuple[list[ModelLevel], list[Ints]]:
        """The model's levels and their links, from the `parcel`s of orders 2 and up."""
        while True:
            self.levels[1:] = self._assembler.assemble(parcels, self._with_values, space)
            links = link_levels(self.levels)
            if not (parcels := self._adopt_orphans(links)):
                return self._complete(links), links

    def _with_values(self, placed: Placed) -> list[ListedLevel]:
        entry = placed.entry.astype(np.intp)
        values = np.zeros((3, placed.size), np.int32)
        values[0] = NAN_BITS
        for column in range(3):
            values[column][entry] = placed.payload[:, column]
        if tally(placed.entry, placed.size).max(initial=0) > 1:
            self._check_repeats(placed.payload, values[:, entry].T)
        extensions = left_extensions(placed.levels)
        return [
            ListedLevel(
                **level.shape(),
                log10_prob=prob.view(np.float32),
                backoff=backoff.view(np.float32),
                extensions=more,
                line=line,
            )
            for level, more, prob, backoff, line in zip(
                placed.levels, extensions, *map(placed.by_level, values), strict=True
            )
        ]

    def _check_repeats(self, listed: Ints, kept: Ints) -> None:
        lines = np.sort([listed[:, 2], kept[:, 2]], axis=0)
        conflicts = np.flatnonzero((listed[:, :2] != kept[:, :2]).any(axis=1))
        if len(conflicts):
            raise ConflictError(*lines[:, conflicts[0]].tolist())
        self.repeated_lines += lines[1][lines[0] != lines[1]].tolist()

    def _adopt_orphans(self, links: list[Ints]) -> list[Parcel]:
        """If some histories are not n-grams, return every n-gram and those, to assemble again."""
        parcels = []
        for below, (link, level) in enumerate(zip(links, self.levels[1:], strict=True), 1):
            if np.count_nonzero(link >= 0) == len(level.parent):
                continue
            orphans = ~per_history(link >= 0, link, len(level.parent))
            lines = np.maximum.reduceat(level.line, level.offsets[:-1])[orphans]
            self.orphan_lines += lines[lines > 0].tolist()
            words = history_words(self.levels[1 : below + 1])[orphans]
            parcels.append(self.parcel(words, NAN_BITS, 0, 0))
        for order, level in enumerate(self.levels[1:] if parcels else [], 2):
            values = level.log10_prob.view(np.int32), level.backoff.view(np.int32)
            parcels.append(self.parcel(ngram_rows(self.levels[1:order]), *values, level.line))
        return parcels

    def _complete(self, links: list[Ints]) -> list[ModelLevel]:
        levels, unigrams = self.levels, self.levels[0]
        unlisted = np.flatnonzero(unigrams.line == 0)
        unigrams.log10_prob[unlisted] = np.where(unlisted == 0, MISSING_UNK, LOG_ZERO)
        unigrams.extensions = tally(levels[1].word, len(self.vocab))
        probs, backoffs = (
            [level.log10_prob for level in levels],
            [level.backoff for level in levels],
        )
        fill_backed_off(levels, links, probs, backoffs)
        extensions = [level.extensions for level in levels]
        return finish_levels(levels, links, probs, backoffs, extensions)[: self._order]
