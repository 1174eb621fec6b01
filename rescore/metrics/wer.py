"""Word and character errors. jiwer aligns; RapidFuzz, its engine, counts where that is enough."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Literal

import jiwer
import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from lmtrain.console import notes
from lmtrain.errors import InputError
from rescore.nbest import Ints
from rescore.text.rules import DEFAULT_RULES, TextRules, split_words

Missing = Literal["error", "delete", "skip"]
"""For an utterance on one side only: refuse, count its reference as deleted, or leave it out."""


@dataclass(frozen=True)
class ErrorCounts:
    """Counts pooled over a corpus. Rates are fractions."""

    wer: float
    errors: int
    words: int
    substitutions: int
    deletions: int
    insertions: int
    cer: float
    character_errors: int
    characters: int
    utterances: int
    utterances_with_errors: int


@dataclass(frozen=True)
class WerResult(ErrorCounts):
    missing: list[str]
    """Ids with a reference and no hypothesis."""
    extra: list[str]
    """Ids with a hypothesis and no reference."""
    reconciled: list[str]
    """What was done to make the two sides comparable."""


@dataclass(frozen=True)
class AlignedWord:
    kind: Literal["equal", "substitute", "delete", "insert"]
    reference: str | None
    hypothesis: str | None


def count_words(texts: Sequence[str]) -> Ints:
    """The lengths of single-spaced texts."""
    spaces = np.fromiter(map(str.count, texts, repeat(" ")), np.int64, len(texts))
    return spaces + np.fromiter(map(bool, texts), np.int64, len(texts))


def distances(reference: str, hypotheses: Iterable[str], characters: bool = False) -> list[int]:
    """The edit distance from one normalised text to each of several."""
    # A hint makes long, similar texts cost their length times their distance, not its square.
    hint = 64 if len(reference) > 2000 else None
    distance = Levenshtein.distance
    if characters:
        return [distance(reference, text, score_hint=hint) for text in hypotheses]
    words = split_words(reference)
    return [distance(words, split_words(text), score_hint=hint) for text in hypotheses]


def pairwise_distances(texts: list[str]) -> Ints:
    """The word edit distance between every two normalised texts."""
    words = [split_words(text) for text in texts]
    return cdist(words, words, scorer=Levenshtein.distance, dtype=np.int64)


def error_rate(errors: int, length: int) -> float:
    """As in jiwer, errors against no reference words at all are divided by one."""
    return float(errors / max(1, length))


def _process(references: list[str], hypotheses: list[str]) -> jiwer.WordOutput:
    def tokenise(texts: list[str]) -> list[list[str]]:
        return [split_words(text) for text in texts]

    transform = jiwer.Compose([tokenise])  # type: ignore[list-item]
    return jiwer.process_words(references, hypotheses, transform, transform)


def count_errors(references: list[str], hypotheses: list[str]) -> ErrorCounts:
    """Pool the errors of normalised texts, paired in order. Spaces count as characters."""
    wrong = [pair for pair in zip(references, hypotheses, strict=True) if pair[0] != pair[1]]
    output = _process([ref for ref, _ in wrong] or [""], [hyp for _, hyp in wrong] or [""])
    errors = output.substitutions + output.deletions + output.insertions
    words = int(count_words(references).sum())
    character_errors = sum(distances(ref, [hyp], characters=True)[0] for ref, hyp in wrong)
    characters = sum(map(len, references))
    return ErrorCounts(
        wer=error_rate(errors, words),
        errors=errors,
        words=words,
        substitutions=output.substitutions,
        deletions=output.deletions,
        insertions=output.insertions,
        cer=error_rate(character_errors, characters),
        character_errors=character_errors,
        characters=characters,
        utterances=len(references),
        utterances_with_errors=len(wrong),
    )


def align(reference: str, hypothesis: str) -> list[AlignedWord]:
    """Align two normalised texts word by word."""
    output = _process([reference], [hypothesis])
    aligned = []
    for chunk in output.alignments[0]:
        said = output.references[0][chunk.ref_start_idx : chunk.ref_end_idx]
        heard = output.hypotheses[0][chunk.hyp_start_idx : chunk.hyp_end_idx]
        for index in range(max(len(said), len(heard))):
            pair = (said[index] if said else None, heard[index] if heard else None)
            aligned.append(AlignedWord(chunk.type, *pair))  # type: ignore[arg-type]
    return aligned


def match_utterances(
    references: Collection[str], hypotheses: Collection[str], missing: Missing
) -> tuple[list[str], list[str]]:
    """The ids that lack a hypothesis, and those that lack a reference. None passes silently."""
    if missing not in ("error", "delete", "skip"):
        raise InputError(f"missing must be error, delete or skip, not {missing!r}")
    referenced, decoded = set(references), set(hypotheses)
    absent = [name for name in references if name not in decoded]
    extra = [name for name in hypotheses if name not in referenced]
    if referenced.isdisjoint(decoded):
        raise InputError(
            f"the references ({_some(absent)}) and the hypotheses ({_some(extra)}) share no "
            "utterance id; check that they are the same set and that each line has its id"
        )
    if extra:
        fact = f"{len(extra)} of {len(decoded)} utterances have no reference ({_some(extra)})"
        if missing != "skip":
            raise InputError(f"{fact}; add them, or pass --missing skip to leave them unscored")
        notes.warning(f"{fact} and are not scored")
    if absent:
        fact = f"{len(absent)} of {len(referenced)} references have no hypothesis ({_some(absent)})"
        if missing == "error":
            raise InputError(
                f"{fact}; pass --missing delete to count their words as deletions, "
                "or --missing skip to leave them out"
            )
        notes.warning(f"{fact} and are {'left out' if missing == 'skip' else 'counted as deleted'}")
    return absent, extra


def _some(ids: list[str]) -> str:
    return ", ".join(name[:60] for name in ids[:3]) + (", ..." if len(ids) > 3 else "") or "none"


def word_error_rate(
    references: Mapping[str, str],
    hypotheses: Mapping[str, str],
    *,
    rules: TextRules = DEFAULT_RULES,
    missing: Missing = "error",
) -> WerResult:
    """Score transcripts against references, both keyed by utterance id."""
    absent, extra = match_utterances(references, hypotheses, missing)
    ids = [name for name in references if name in hypotheses or missing == "delete"]
    said, heard, changes = rules.make_comparable(
        rules.apply([references[name] for name in ids]),
        rules.apply([hypotheses.get(name, "") for name in ids]),
    )
    counts = vars(count_errors(said, heard))
    return WerResult(**counts, missing=absent, extra=extra, reconciled=changes)
