"""Projecting a text's counts onto a likelihood set with an existing model as the reference."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lmtrain.arrays import Floats
from lmtrain.counting.counts import Counts, RawLevel
from lmtrain.errors import InputError
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.models.assembly import NAN_BITS, Assembler
from lmtrain.models.sharded import LOG_ZERO
from lmtrain.models.tree import ngram_rows
from lmtrain.options import PROJECTIONS, Alpha, parse_alpha
from lmtrain.runtime.console import notes
from lmtrain.runtime.files import StrPath
from lmtrain.runtime.storage import Parcel
from lmtrain.smoothing.base import Distribution
from lmtrain.smoothing.development import read_development
from lmtrain.smoothing.heldout import DEFAULT_ALPHA, Fold, choose_alpha, score_rows
from lmtrain.smoothing.likelihood_set import Projection
from lmtrain.text.policy import TextPolicy
from lmtrain.text.reading import Texts
from lmtrain.toolbox.normalizing import model_of, normalized
from lmtrain.toolbox.union import unite
from lmtrain.training.estimation import project_levels
from lmtrain.training.stages import count

_MIN_PROB = 1e-30
"""The reference must be positive for every word that the text could hold."""


def project(
    reference: BackoffModel,
    texts: Texts,
    onto: str = "hls",
    *,
    alpha: Alpha = "auto",
    dev: StrPath | Sequence[str] | None = None,
    policy: TextPolicy = TextPolicy(),
    encoding: str = "utf-8",
) -> BackoffModel:
    """The model closest to `reference` among those that the text supports.

    `onto` is `mls`, `hls` or `hls-full`. The text's new words join the vocabulary, and start
    from the probability of the reference's rarest word.
    """
    if onto not in PROJECTIONS:
        raise InputError(f"--onto {onto}: choose one of {', '.join(PROJECTIONS)}")
    alpha, full = 1.0 if onto == "mls" else parse_alpha(alpha), onto == "hls-full"
    sentences = None if dev is None else read_development(dev, policy, encoding)
    with count(
        texts, reference.order, add_words=reference.words, policy=policy, encoding=encoding
    ) as counts:
        vocab = counts.vocab

        def score(fold: Fold, projections: list[Projection]) -> Floats:
            rows = np.concatenate(fold.rows)
            return score_rows(*_overlay(reference, fold.counts), rows, projections, vocab.bos)

        if alpha == "auto":
            # Each fold lays the whole reference over its counts again, so there is only one.
            alpha = choose_alpha(counts, sentences, full, score, most_folds=1) or DEFAULT_ALPHA
        overlay = _overlay(reference, counts)
    levels, distributions, movement = project_levels(Projection(alpha, full), *overlay, vocab.bos)
    notes.info(
        f"α = {alpha}: {movement.moved:,} histories moved and {movement.capped:,} words were capped"
    )
    return model_of(vocab, levels, distributions)


def _overlay(reference: BackoffModel, counts: Counts) -> tuple[list[RawLevel], list[Distribution]]:
    """The counts and the reference's probabilities on the union of their n-grams."""
    union = unite(counts.vocab, [reference], partial(_list_counts, counts))
    unigram_logs = reference.levels[0].log10_prob
    rarest = float(unigram_logs[unigram_logs > LOG_ZERO].min(initial=0))
    prob = [
        np.maximum(of_level, _MIN_PROB) for of_level in union.probabilities(0, reference, rarest)
    ]
    raw = [counts.unigrams.count, *(level.values[:, 3].copy() for level in union.levels[1:])]
    levels = [
        RawLevel(**level.shape(), count=count)
        for level, count in zip(union.levels, raw, strict=True)
    ]
    return levels, normalized(counts.vocab, levels, prob)


def _list_counts(counts: Counts, assembler: Assembler) -> list[Parcel]:
    """Bigrams that the parts of a split word all hold are listed again with the same count."""
    parcels = []
    for shard in counts.shards:
        levels = shard.load()
        for depth, level in enumerate(levels, 1):
            parcels.append(assembler.parcel(ngram_rows(levels[:depth]), 1, NAN_BITS, level.count))
    return parcels
