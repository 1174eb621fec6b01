"""Finding the tokens that are near copies of earlier text, in bounded memory.

A token's information is its unigram surprisal less `_CONTEXT_BITS`. A *phrase* is the shortest run
of words, across line ends, that ends at a given word and holds `_PHRASE` · log2 N bits, in a
distinct text of N tokens. A token is a *near copy* if half of its line around it is in phrases that
came earlier. That takes in the words that were changed, and leaves out a phrase that recurs by
chance. If half is in phrases that occur `_VARIANTS` times, it belongs to a *template* instead.

Each batch sends its phrases' hashes to buckets, which answer with the place of the first. A near
copy takes that place as its own. Further rounds follow copies of copies to their originals.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmtrain.arrays import Array, Ints, Keys, Longs, Mask, offsets_of
from lmtrain.counting.copies import BatchLines, Copies, bucket_offsets
from lmtrain.kernels.grouping import group_rows, tally
from lmtrain.kernels.lines import hash_phrases, spread_phrases
from lmtrain.runtime.storage import Inbox, Parcel, Store, Stored, discard_parcels, inbox
from lmtrain.runtime.workspace import Workspace

_TOKEN_BYTES = 136
"""What a task needs for each token of a batch."""

_CONTEXT_BITS = 2
"""About what its context tells of a word, a phone or a letter."""
_PHRASE = 1.5
_REACH = 4
"""How many average phrases on each side of a token are around it."""
_VARIANTS = 8
_ROUNDS = 3
_UNITS_PER_BIT = 16
"""Information is summed in integers, so that equal runs give equal sums."""
_STRETCHES = 1 << 14
"""Original tokens are tallied in this many parts, so that blocks can hold equal shares."""

# The columns of a question. An answer has the place and the occurrences.
_PLACE, _OCCURRENCES, _HASH, _BATCH = slice(0, 2), 2, slice(3, 5), 5


@dataclass
class Origins:
    is_template: Mask
    """For each token of a batch."""
    is_copy: Mask
    sources: Ints
    """For each near copy, the phrase whose place it takes."""


@dataclass
class Phrases:
    """A batch's phrases, sorted by hash. After the first round, only those that recur."""

    hashes: Keys
    firsts: Ints
    lasts: Ints
    places: Longs
    """Where each token's original stands in the distinct text. In sorted text, its line."""
    origins: Origins | None = None

    def only(self, kept: Mask) -> "Phrases":
        return Phrases(self.hashes[kept], self.firsts[kept], self.lasts[kept], self.places)

    def own_places(self) -> Longs:
        return self.places[(self.firsts + self.lasts) // 2]


@dataclass
class NearCopies:
    batches: list[Stored[Phrases]]
    stretch: int
    originals_before: Longs
    """For each stretch of the distinct text, the earlier tokens that are not near copies."""
    template_tokens: int

    @property
    def original_tokens(self) -> int:
        return int(self.originals_before[-1])

    def discard(self) -> None:
        for batch in self.batches:
            batch.discard()


def near_copy_bytes(batch_tokens: int, words: int) -> int:
    return _TOKEN_BYTES * batch_tokens + 24 * words


def find_near_copies(
    readers: Sequence[Callable[[], Ints]],
    sizes: Sequence[int],
    copies: Copies,
    words: int,
    bos: int,
    is_sorted: bool,
    space: Workspace,
) -> NearCopies:
    """The readers and sizes are those that `copies` were found with."""
    store, cost, tokens = space.store, near_copy_bytes(max(sizes), words), copies.distinct_tokens
    space.expect(cost)
    batches = list(zip(readers, copies.batches, strict=True))
    tasks = [(cost, partial(_word_counts, *batch, words)) for batch in batches]
    counts = sum(space.run(tasks, "weighing words"), np.zeros(words, np.int64))
    bits = np.maximum(np.log2(tokens / np.maximum(counts, 1)) - _CONTEXT_BITS, 0.25)
    least = _PHRASE * math.log2(tokens + 1)
    reach = math.ceil(_REACH * least * tokens / (bits * counts).sum())
    units, stretch = store.put((bits * _UNITS_PER_BIT).astype(np.int32)), tokens // _STRETCHES + 1
    del counts, bits
    job = _Job(
        units, int(least * _UNITS_PER_BIT), reach, stretch, bos, is_sorted, len(sizes), store
    )

    hashing = [(cost, partial(job.hash, i, *batch)) for i, batch in enumerate(batches)]
    states, questions = zip(*space.run(hashing, "hashing phrases"), strict=True)
    originals, templates = np.zeros(_STRETCHES, np.int64), 0
    for _ in range(_ROUNDS):
        asked = [inbox(questions, i) for i in range(len(batches))]
        answering = [(cost, partial(job.answer, own)) for own in asked]
        answers = list(space.run(answering, "comparing phrases"))
        discard_parcels(questions)
        moving = [
            (cost, partial(job.move, i, states[i], lines, inbox(answers, i)))
            for i, lines in enumerate(copies.batches)
        ]
        earlier = states
        states, questions, tallies = zip(*space.run(moving, "placing phrases"), strict=True)
        for stretches, found, of_templates in tallies:
            originals[stretches] += found
            templates += of_templates
        discard_parcels(answers)
        for state in earlier:
            state.discard()
    discard_parcels(questions)
    units.discard()
    return NearCopies(list(states), stretch, offsets_of(originals), templates)


def _word_counts(read: Callable[[], Ints], batch: BatchLines, words: int) -> Ints:
    lines = batch.load()
    return tally(read()[np.repeat(~lines.is_copy, lines.lengths)], words)


@dataclass
class _Job:
    information: Stored[Ints]
    least: int
    reach: int
    stretch: int
    bos: int
    is_sorted: bool
    batches: int
    store: Store

    def hash(
        self, batch: int, read: Callable[[], Ints], own: BatchLines
    ) -> tuple[Stored[Phrases], Parcel]:
        tokens, lines = read(), own.load()
        places = np.repeat(lines.starts, lines.lengths)
        if not self.is_sorted:
            places += np.arange(len(tokens)) - np.repeat(
                offsets_of(lines.lengths)[:-1], lines.lengths
            )
        # A phrase runs on into the next line only if that follows it in the distinct text.
        breaks = np.zeros(len(tokens), bool)
        breaks[offsets_of(lines.lengths)[1:-1]] = np.diff(lines.starts) != lines.lengths[:-1]
        hashes, firsts = np.empty(len(tokens), np.uint64), np.empty(len(tokens), np.int32)
        hash_phrases(tokens, self.bos, breaks, self.information.load(), self.least, hashes, firsts)
        lasts = np.flatnonzero(firsts >= 0).astype(np.int32)
        lasts = lasts[np.argsort(hashes[lasts], kind="stable")]
        counted = np.repeat(~lines.is_copy, lines.lengths)[lasts]
        return self._ask(batch, Phrases(hashes[lasts], firsts[lasts], lasts, places), counted)

    def answer(self, questions: Inbox) -> Parcel:
        rows = questions.load()
        _, first, which = np.unique(_joined(rows[:, _HASH]), return_index=True, return_inverse=True)
        answers = rows[first, : _OCCURRENCES + 1]
        answers[:, _OCCURRENCES] = np.bincount(which, rows[:, _OCCURRENCES])
        return self.store.send(*group_rows(answers[which], rows[:, _BATCH].copy(), self.batches))

    def move(
        self, batch: int, stored: Stored[Phrases], own: BatchLines, received: Inbox
    ) -> tuple[Stored[Phrases], Parcel, tuple[Array, Array, int]]:
        """Give near copies their originals' places, and ask again.

        The first round finds them, and also counts the originals in each stretch and the templates.
        """
        phrases, originals, templates = stored.load(), np.zeros(0, np.int64), 0
        answers = received.load()[np.cumsum(_leads(phrases.hashes)) - 1]
        if phrases.origins is None:
            recurs, lines = answers[:, _OCCURRENCES] > 1, own.load()
            answers, phrases = answers[recurs], phrases.only(recurs)
            phrases.origins = self._origins(phrases, answers, offsets_of(lines.lengths))
            is_original = ~phrases.origins.is_copy & np.repeat(~lines.is_copy, lines.lengths)
            originals = phrases.places[is_original]
            templates = int(phrases.origins.is_template[is_original].sum())
        places = phrases.places.copy()
        places[phrases.origins.is_copy] = _joined(answers[phrases.origins.sources, _PLACE])
        stretches, found = np.unique(originals // self.stretch, return_counts=True)
        return *self._ask(batch, replace(phrases, places=places), 0), (stretches, found, templates)

    def _origins(self, phrases: Phrases, answers: Ints, lines: Longs) -> Origins:
        def nearest(chosen: Mask) -> Ints:
            held, out = np.empty((2, lines[-1]), np.int32)
            numbers = np.flatnonzero(chosen).astype(np.int32)
            spread_phrases(numbers, phrases.firsts, phrases.lasts, lines, self.reach, held, out)
            return out

        is_template = nearest(answers[:, _OCCURRENCES] >= _VARIANTS) >= 0
        # An exact copy of a line has that line's places, and so is no near copy of it.
        sources = nearest(_joined(answers[:, _PLACE]) != phrases.own_places())
        is_copy = (sources >= 0) & ~is_template
        return Origins(is_template, is_copy, sources[is_copy])

    def _ask(
        self, batch: int, phrases: Phrases, counted: Mask | int
    ) -> tuple[Stored[Phrases], Parcel]:
        """Each hash once, so that a bucket stays small however often a phrase recurs."""
        leads = _leads(phrases.hashes)
        hashes = phrases.hashes[leads]
        rows = np.empty((len(hashes), _BATCH + 1), np.int32)
        rows[:, _PLACE] = phrases.own_places()[leads].view(np.int32).reshape(-1, 2)
        rows[:, _OCCURRENCES] = np.bincount(np.cumsum(leads) - 1, np.ones(len(leads)) * counted)
        rows[:, _HASH], rows[:, _BATCH] = hashes.view(np.int32).reshape(-1, 2), batch
        return self.store.put(phrases), self.store.send(rows, bucket_offsets(hashes, self.batches))


def _leads(hashes: Keys) -> Mask:
    leads = np.ones(len(hashes), bool)
    leads[1:] = hashes[1:] != hashes[:-1]
    return leads


def _joined(halves: Ints) -> Longs:
    return halves.copy().view(np.int64).ravel()
