"""Did it help? WER, its interval and a paired test for one choice of hypotheses."""

from dataclasses import dataclass

from rescore.metrics.significance import Groups, PairedTest, paired_test, wer_interval
from rescore.nbest import Ints
from rescore.reranking.lists import Lists


@dataclass(frozen=True)
class Evaluation:
    wer: float
    errors: int
    words: int
    wer_interval: tuple[float, float]
    paired: PairedTest
    """Against the baseline."""
    resampled: str
    """The unit of the interval and the test: `speaker` or `utterance`."""
    groups: int


def resampling_groups(lists: Lists) -> Groups:
    return lists.groups.for_resampling(lists.truth.scored)


def evaluate(
    lists: Lists, picks: Ints, baseline: Ints | None = None, *, seed: int = 0
) -> Evaluation:
    """Judge one row an utterance against `baseline`'s rows, by default the first pass."""
    truth, groups = lists.truth, resampling_groups(lists)
    scored = Groups(groups.index[truth.scored], groups.unit)
    baseline = lists.nbest.starts if baseline is None else baseline
    errors, words = truth.errors[picks][truth.scored], truth.words[truth.scored]
    before = truth.errors[baseline][truth.scored]
    return Evaluation(
        wer=truth.wer(picks),
        errors=int(errors.sum()),
        words=int(words.sum()),
        wer_interval=wer_interval(errors, words, scored, seed=seed),
        paired=paired_test(errors, before, words, scored, seed=seed),
        resampled=groups.unit,
        groups=len(set(scored.index.tolist())),
    )
