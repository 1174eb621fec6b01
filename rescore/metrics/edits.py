"""Edit distances and alignments. jiwer is the reference; its engine, RapidFuzz, does the bulk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Literal

import numpy as np
from rapidfuzz.distance import Levenshtein

from lmtrain.arrays import Longs
from rescore.text.tokens import split_words

Kind = Literal["equal", "substitute", "delete", "insert"]
Run = tuple[Kind, str, str]
"""A stretch of an alignment: its kind, its reference text and its hypothesis text."""

_KINDS: dict[str, Kind] = {
    "equal": "equal",
    "replace": "substitute",
    "delete": "delete",
    "insert": "insert",
}


@dataclass(frozen=True)
class AlignedWord:
    kind: Kind
    reference: str | None
    hypothesis: str | None


def count_words(texts: Sequence[str]) -> Longs:
    """The lengths of single-spaced texts."""
    spaces = np.fromiter(map(str.count, texts, repeat(" ")), np.int64, len(texts))
    return spaces + np.fromiter(map(bool, texts), np.int64, len(texts))


def error_rate(errors: int, length: int) -> float:
    """As in jiwer, errors against no reference words at all are divided by one."""
    return float(errors / max(1, length))


def distances(reference: str, hypotheses: Iterable[str], characters: bool = False) -> list[int]:
    """The edit distance from one single-spaced text to each of several."""
    # A hint makes long, similar texts cost their length times their distance, not its square.
    hint = 64 if len(reference) > 2000 else None
    distance = Levenshtein.distance
    if characters:
        return [distance(reference, text, score_hint=hint) for text in hypotheses]
    words = split_words(reference)
    return [distance(words, split_words(text), score_hint=hint) for text in hypotheses]


def pairwise_distances(tokens: Sequence[Sequence[str]]) -> Longs:
    """The edit distance between every two sequences of words or characters."""
    from rapidfuzz.process import cdist

    return cdist(tokens, tokens, scorer=Levenshtein.distance, dtype=np.int64)


def count_edits(reference: str, hypothesis: str) -> tuple[int, int, int]:
    """The substitutions, deletions and insertions of words."""
    if reference == hypothesis:
        return 0, 0, 0
    said, heard = split_words(reference), split_words(hypothesis)
    edits = Levenshtein.editops(said, heard).as_list()
    deletions = [edit[0] for edit in edits].count("delete")
    insertions = deletions + len(heard) - len(said)
    return len(edits) - deletions - insertions, deletions, insertions


def align_runs(reference: str, hypothesis: str, characters: bool = False) -> list[Run]:
    """Align two single-spaced texts. The two sides of a substitution are equally long."""
    if reference == hypothesis:
        return [("equal", reference, hypothesis)] if reference else []
    said, heard = (text if characters else split_words(text) for text in (reference, hypothesis))
    join = ("" if characters else " ").join
    return [
        (_KINDS[kind], join(said[start:end]), join(heard[first:last]))
        for kind, start, end, first, last in Levenshtein.opcodes(said, heard).as_list()
    ]


def align(reference: str, hypothesis: str) -> list[AlignedWord]:
    """Align two single-spaced texts word by word, as they are."""
    import jiwer

    def tokenise(texts: list[str]) -> list[list[str]]:
        return [split_words(text) for text in texts]

    transform = jiwer.Compose([tokenise])  # type: ignore[list-item]
    output = jiwer.process_words([reference], [hypothesis], transform, transform)
    aligned = []
    for chunk in output.alignments[0]:
        said = output.references[0][chunk.ref_start_idx : chunk.ref_end_idx]
        heard = output.hypotheses[0][chunk.hyp_start_idx : chunk.hyp_end_idx]
        for index in range(max(len(said), len(heard))):
            pair = (said[index] if said else None, heard[index] if heard else None)
            aligned.append(AlignedWord(chunk.type, *pair))  # type: ignore[arg-type]
    return aligned
