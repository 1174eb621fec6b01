"""Lists made ready once: text normalised, duplicates merged, errors counted."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lmtrain.errors import InputError
from rescore.metrics.significance import Groups, group_by_speaker
from rescore.metrics.wer import Missing, count_words, distances, error_rate, match_utterances
from rescore.nbest import Floats, Ints, NBest
from rescore.runtime.parallel import map_blocks
from rescore.text.rules import DEFAULT_RULES, TextRules

Duplicates = Literal["max", "sum"]

WORD_COUNT, CHAR_COUNT, RANK, RESCORED = "word_count", "char_count", "log_rank", "rescored"
DERIVED = (WORD_COUNT, CHAR_COUNT, RANK, RESCORED)
"""Columns that rescoring writes itself, and so ignores in its input."""
_BLOCK = 30_000


@dataclass
class Truth:
    """The references of some lists, and the errors of every hypothesis."""

    references: list[str]
    """One an utterance, as compared."""
    hypotheses: list[str]
    """One a row, as compared."""
    offsets: Ints
    scored: NDArray[np.bool_]
    """False for an utterance without a reference. It has no words and no errors."""
    missing: list[str]
    extra: list[str]
    reconciled: list[str]

    @cached_property
    def words(self) -> Ints:
        """The length of each reference."""
        return count_words(self.references)

    @cached_property
    def errors(self) -> Ints:
        """The word errors of each row."""
        return self._distances(characters=False)

    @cached_property
    def character_errors(self) -> Ints:
        return self._distances(characters=True)

    def wer(self, picks: Ints) -> float:
        """The pooled WER of one chosen row an utterance."""
        return error_rate(self.errors[picks].sum(), self.words.sum())

    @property
    def first_pass_wer(self) -> float:
        return self.wer(self.offsets[:-1])

    @property
    def oracle_wer(self) -> float:
        fewest = np.minimum.reduceat(self.errors, self.offsets[:-1])
        return error_rate(fewest.sum(), self.words.sum())

    def _distances(self, characters: bool) -> Ints:
        bounds = list(pairwise(self.offsets.tolist()))

        def count(block: slice) -> Ints:
            errors: list[int] = []
            for reference, (start, end) in zip(self.references[block], bounds[block], strict=True):
                errors += distances(reference, self.hypotheses[start:end], characters)
            return np.array(errors, dtype=np.int64)

        size = _BLOCK * len(bounds) // len(self.hypotheses) + 1
        errors = np.concatenate(map_blocks(count, len(bounds), size, "counting errors"))
        return errors * np.repeat(self.scored, np.diff(self.offsets))


@dataclass
class Lists:
    """What `prepare` returns. Any number of models can be tried on it."""

    nbest: NBest
    """The distinct hypotheses as the decoder wrote them, with counts and ranks as new columns."""
    texts: list[str]
    """The normalised text of each row."""
    rows: Ints
    """The row that each had before duplicates were merged."""
    hypotheses_read: int
    rules: TextRules
    duplicates: Duplicates
    labels: Truth | None = None

    @property
    def truth(self) -> Truth:
        if self.labels is None:
            raise InputError("these lists have no references; give them with --ref or --dev-ref")
        return self.labels

    @cached_property
    def groups(self) -> Groups:
        """The speakers, which are resampled and cross-validated whole."""
        return group_by_speaker(self.nbest.ids, self.nbest.speakers)

    @cached_property
    def order_agreement(self) -> float:
        """The share of lists whose first hypothesis has the best first-pass score."""
        nbest = self.nbest
        return float(np.mean(nbest.best(nbest.total(decoder_weights(nbest))) == nbest.starts))

    @cached_property
    def fingerprints(self) -> list[str]:
        """Each utterance's identity. Ids alone will not do: some formats number from zero."""
        rows = zip(self.nbest.ids, self.nbest.starts.tolist(), self.truth.references, strict=True)
        return [f"{name}\t{self.texts[row]}\t{reference}" for name, row, reference in rows]

    @cached_property
    def digest(self) -> str:
        joined = "\n".join(sorted(self.fingerprints))
        return hashlib.sha256(joined.encode(errors="replace")).hexdigest()


def prepare(
    nbest: NBest,
    references: Mapping[str, str] | None = None,
    *,
    rules: TextRules = DEFAULT_RULES,
    duplicates: Duplicates = "max",
    missing: Missing = "error",
) -> Lists:
    """Normalise lists, merge their duplicates and pair them with references.

    The references default to those that `nbest` carries, if any.
    """
    if duplicates not in ("max", "sum"):
        raise InputError(f"duplicates must be max or sum, not {duplicates!r}")
    _check(nbest)
    references = nbest.references if references is None else references
    absent, extra = match_utterances(references, nbest.ids, missing) if references else ([], [])
    if missing == "delete":
        nbest = _with_empty_lists(nbest, absent)
    texts, read = rules.apply(nbest.texts), len(nbest.texts)
    nbest, rows = _merge_duplicates(_with_counts(nbest, texts), texts, duplicates)
    if len(rows) < read:
        texts = [texts[row] for row in rows.tolist()]
    nbest.scores[RANK] = 0.0 - np.log1p(nbest.ranks)
    lists = Lists(nbest, texts, rows, read, rules, duplicates)
    if references:
        said = rules.apply([references.get(name, "") for name in nbest.ids])
        said, heard, changes = rules.make_comparable(said, texts)
        scored = np.array([name in references for name in nbest.ids])
        lists.labels = Truth(said, heard, nbest.offsets, scored, absent, extra, changes)
    return lists


def decoder_weights(nbest: NBest) -> dict[str, float]:
    """The first pass's weights. Where they are unknown: `acoustic` alone, or else a plain sum."""
    names = ["acoustic"] if "acoustic" in nbest.scores else nbest.scores
    return nbest.first_pass or {name: 1.0 for name in names if name not in DERIVED}


def _check(nbest: NBest) -> None:
    rows = len(nbest.texts)
    bounds = nbest.offsets
    if len(bounds) != len(nbest.ids) + 1 or bounds[0] != 0 or bounds[-1] != rows:
        raise InputError("offsets must run from 0 to the number of texts, one more than the ids")
    if not rows or nbest.sizes.min() < 1:
        raise InputError("every utterance needs a hypothesis, even a blank one")
    for name, column in nbest.scores.items():
        if column.shape != (rows,):
            raise InputError(f"there are {rows} hypotheses but {column.size} {name!r} scores")
        if not np.isfinite(column).all():
            raise InputError(f"the {name!r} scores must be finite; leave out the hypotheses")


def _with_counts(nbest: NBest, texts: list[str]) -> NBest:
    scores = {name: column for name, column in nbest.scores.items() if name not in DERIVED}
    words = count_words(texts).astype(np.float64)
    spaces = np.maximum(0, words - 1)
    scores |= {WORD_COUNT: words, CHAR_COUNT: np.array(list(map(len, texts))) - spaces}
    weights = {name: weight for name, weight in nbest.first_pass.items() if name in scores}
    return replace(nbest, scores=scores, first_pass=weights)


def _with_empty_lists(nbest: NBest, ids: list[str]) -> NBest:
    return replace(
        nbest,
        ids=nbest.ids + ids,
        offsets=np.concatenate([nbest.offsets, nbest.offsets[-1] + 1 + np.arange(len(ids))]),
        texts=nbest.texts + [""] * len(ids),
        scores={name: np.pad(column, (0, len(ids))) for name, column in nbest.scores.items()},
    )


def _first_copies(texts: list[str], offsets: Ints) -> Ints:
    """For each row, the first row of its list that has the same text."""
    firsts = np.arange(len(texts))
    for start, end in pairwise(offsets.tolist()):
        if len(set(texts[start:end])) < end - start:
            seen: dict[str, int] = {}
            firsts[start:end] = [seen.setdefault(texts[row], row) for row in range(start, end)]
    return firsts


def _merge_duplicates(nbest: NBest, texts: list[str], rule: Duplicates) -> tuple[NBest, Ints]:
    """Keep each text's best-scoring copy, at the place of its first. Also returns those rows."""
    firsts = _first_copies(texts, nbest.offsets)
    if (firsts == np.arange(len(texts))).all():
        return nbest, firsts
    weights = decoder_weights(nbest)
    total = nbest.total(weights)
    order = np.lexsort((-total, firsts))
    starts = np.flatnonzero(np.diff(firsts[order], prepend=-1))
    rows = order[starts]
    merged = nbest.take(rows)
    main = next((name for name, weight in weights.items() if weight > 0), None)
    if rule == "sum" and main:
        gain: Floats = np.logaddexp.reduceat(total[order], starts) - total[rows]
        merged.scores[main] += gain / weights[main]
    return merged, rows
