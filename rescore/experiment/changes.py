"""The utterances that rescoring changed, aligned word by word, with the scores that did it."""

from itertools import groupby, zip_longest

import numpy as np

from lmtrain.text.policy import EOS
from rescore.metrics.edits import align
from rescore.report.comparison import Change, Slot, Word
from rescore.reranking.result import Reranking
from rescore.text.tokens import split_words

MAX_CHANGES = 1000
MAX_WORDS = 50_000
"""With more of either, the page would be slow to open."""
_SAME_SCORE = 0.05
_WORDS_IN_A_RUN = 3


def explain_changes(result: Reranking) -> tuple[int, list[Change]]:
    """How many utterances changed, and the largest changes."""
    truth, before, after = result.lists.truth, result.nbest.starts, result.picks
    changed = np.flatnonzero((after != before) & truth.scored)
    errors, words = truth.by(result.metric).errors, truth.words(after)
    sizes = np.abs(errors[after] - errors[before])[changed]
    largest = changed[np.argsort(-sizes, kind="stable")][:MAX_CHANGES]
    shown = largest[np.cumsum(words[largest]) - words[largest] < MAX_WORDS]
    said = [reference for reference, _ in truth.pairs(after)]
    return len(changed), [_change(result, i, said[i], before[i], after[i]) for i in shown.tolist()]


def _change(result: Reranking, utterance: int, reference: str, old: int, new: int) -> Change:
    errors, scores = result.lists.truth.by(result.metric).errors, result.nbest.scores
    pulls = {
        name: float(weight * (scores[name][new] - scores[name][old]))
        for name, weight in result.weights.columns.items()
        if weight and scores[name][new] != scores[name][old]
    }
    before, after = int(errors[old]), int(errors[new])
    effect = "helped" if after < before else "hurt" if after > before else "even"
    said = _as_written(result, reference, result.lists.references[utterance])
    slots = _slots(said, *(_place(result, reference, row) for row in (old, new)))
    return Change(result.nbest.ids[utterance], effect, before, after, pulls, _join_settled(slots))


def _as_written(result: Reranking, compared: str, written: str) -> list[str]:
    """The compared tokens in their own spelling, if each comes from one written word."""
    tokens, words = split_words(compared), split_words(written)
    return words if result.lists.truth.rule.apply(words) == tokens else tokens


def _place(result: Reranking, reference: str, row: int) -> list[list[Word]]:
    """A hypothesis's words by place: inserted before reference word i at 2i, facing it at 2i + 1.

    The end of the sentence faces one last place.
    """
    heard = result.lists.truth.hypotheses[row]
    scorer = next(iter(result.scorers.values()))
    scores = scorer.word_scores(result.lists.texts[row])
    # A character model's scores, for one, do not pair off with the words.
    paired = iter(scores if len(scores) == len(split_words(heard)) + 1 else ())

    spellings = iter([*_as_written(result, heard, result.lists.texts[row]), EOS])

    def scored(correct: bool) -> Word:
        text, score = next(spellings), next(paired, None)
        return (
            Word(text, correct, round(score.log_prob, 3), score.oov)
            if score
            else Word(text, correct)
        )

    places: list[list[Word]] = [[]]
    for pair in align(reference, heard):
        words = [scored(pair.kind == "equal")] if pair.hypothesis else []
        if pair.kind == "insert":
            places[-1] += words
        else:
            places += [words, []]
    return [*places, [scored(True)]]


def _slots(reference: list[str], before: list[list[Word]], after: list[list[Word]]) -> list[Slot]:
    said = [place for word in [*reference, EOS] for place in ([], [word])]
    slots = [
        Slot(word, old, new, _is_settled(old, new))
        for places in zip(said, before, after, strict=True)
        for word, old, new in zip_longest(*places)
    ]
    return slots[:-1] if slots[-1].settled else slots


def _is_settled(old: Word | None, new: Word | None) -> bool:
    if not (old and new and old.correct and new.correct):
        return False
    return abs((old.log_prob or 0) - (new.log_prob or 0)) < _SAME_SCORE


def _join_settled(slots: list[Slot]) -> list[Slot]:
    joined = []
    for settled, group in groupby(slots, key=lambda slot: slot.settled):
        run = list(group)
        if not settled:
            joined += run
            continue
        for start in range(0, len(run), _WORDS_IN_A_RUN):
            text = " ".join(slot.reference or "" for slot in run[start : start + _WORDS_IN_A_RUN])
            joined.append(Slot(text, Word(text, True), Word(text, True), settled=True))
    return joined
