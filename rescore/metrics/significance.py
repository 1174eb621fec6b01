"""Intervals and paired tests. Errors cluster by speaker, so whole speakers are resampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lmtrain.arrays import Floats, Longs
from rescore.metrics.edits import error_rate

MIN_SPEAKERS = 6
"""With fewer, no outcome can reach p < 0.05, because the smallest two-sided p is 2 / 2**n."""
BOOTSTRAP_SAMPLES = 2000
PERMUTATIONS = 20_000
_EXACT_LIMIT = 16
_CHUNK = 200


@dataclass(frozen=True)
class Groups:
    """A group number for each utterance."""

    index: Longs
    unit: Literal["speaker", "utterance"]

    @property
    def count(self) -> int:
        return int(self.index.max()) + 1

    @property
    def present(self) -> int:
        """How many groups have an utterance."""
        return len(np.unique(self.index))

    def among(self, scored: ArrayLike) -> "Groups":
        """The groups of the scored utterances, or those singly if too few speakers are left."""
        index = self.index[np.asarray(scored)]
        if len(np.unique(index)) >= MIN_SPEAKERS:
            return Groups(index, self.unit)
        return Groups(np.arange(len(index)), "utterance")

    def totals(self, values: ArrayLike) -> Longs:
        return np.bincount(self.index, np.asarray(values)).round().astype(np.int64)


@dataclass(frozen=True)
class PairedTest:
    difference: float
    """The system's WER less the baseline's: negative is better."""
    difference_interval: tuple[float, float]
    p_value: float
    better: int
    """Utterances with fewer errors than the baseline; `worse` and `tied` are the rest."""
    worse: int
    tied: int


def speaker_labels(ids: Sequence[str], speakers: Mapping[str, str] | None) -> list[str] | None:
    """The named speakers or else, as in Kaldi and sclite, the ids' first field, if it repeats.

    A first field that all ids share, such as a corpus name, is skipped.
    """
    if speakers:
        return [speakers.get(name, name) for name in ids]
    fields = [name.replace("_", "-").replace("/", "-").split("-") for name in ids]
    for depth in range(min(map(len, fields))):
        labels = [parts[depth] for parts in fields]
        if (distinct := len(set(labels))) > 1:
            return labels if distinct < len(ids) else None
    return None


def group_by_speaker(ids: Sequence[str], speakers: Mapping[str, str] | None = None) -> Groups:
    labels = speaker_labels(ids, speakers) or []
    numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
    if len(numbers) in (0, 1, len(ids)):
        return Groups(np.arange(len(ids)), "utterance")
    return Groups(np.array([numbers[label] for label in labels]), "speaker")


def wer_interval(
    errors: ArrayLike, words: ArrayLike, groups: Groups, *, seed: int = 0
) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of pooled errors over pooled words."""
    totals = np.stack([groups.totals(errors), groups.totals(words)], axis=1)
    totals = totals[totals.any(axis=1)]
    if not len(totals):
        return 0.0, 0.0
    # Groups with equal totals are interchangeable, so a draw need only count each kind.
    kinds, counts = np.unique(totals, axis=0, return_counts=True)
    rng = np.random.default_rng(seed)
    sums = np.concatenate(
        [
            rng.multinomial(len(totals), counts / len(totals), _CHUNK) @ kinds
            for _ in range(BOOTSTRAP_SAMPLES // _CHUNK)
        ]
    )
    low, high = np.quantile(sums[:, 0] / np.maximum(1, sums[:, 1]), [0.025, 0.975])
    return float(low), float(high)


def paired_test(
    errors: ArrayLike,
    baseline: ArrayLike,
    words: ArrayLike,
    groups: Groups,
    *,
    seed: int = 0,
    baseline_words: ArrayLike | None = None,
) -> PairedTest:
    """Compare two systems' errors on the same utterances.

    `baseline_words` differ from `words` only where references have alternatives.
    """
    change, length = np.asarray(errors) - np.asarray(baseline), int(np.sum(words))
    before = int(np.sum(baseline))
    its_length = length if baseline_words is None else int(np.sum(baseline_words))
    shift = error_rate(before, length) - error_rate(before, its_length)
    low, high = wer_interval(change, words, groups, seed=seed)
    return PairedTest(
        difference=error_rate(change.sum(), length) + shift,
        difference_interval=(low + shift, high + shift),
        p_value=sign_flip_p_value(groups.totals(change), seed=seed),
        better=int((change < 0).sum()),
        worse=int((change > 0).sum()),
        tied=int((change == 0).sum()),
    )


def sign_flip_p_value(differences: Longs, *, seed: int = 0) -> float:
    """Two-sided: how often swapping the systems in random groups gives a gap as large or larger.

    Equal gaps count, so identical systems get 1.
    """
    observed = abs(differences.sum())
    sizes = np.abs(differences[differences != 0])
    if len(sizes) <= _EXACT_LIMIT:
        sums = np.zeros(1, dtype=np.int64)
        for size in sizes:
            sums = np.concatenate([sums - size, sums + size])
        return float(np.mean(np.abs(sums) >= observed))
    kinds, counts = np.unique(sizes, return_counts=True)
    flipped = np.random.default_rng(seed).binomial(counts, 0.5, (PERMUTATIONS, len(counts)))
    as_large = np.abs((counts - 2 * flipped) @ kinds) >= observed
    return float((as_large.sum() + 1) / (PERMUTATIONS + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, which bounds the chance of any false claim in a family."""
    order = np.argsort(p_values)
    scaled: Floats = np.asarray(p_values, dtype=np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(scaled))
    return adjusted.tolist()
