"""Fitting the leave-one-out smoother, by minimising the cross-entropy of left-out text."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from lmtrain.arrays import Floats
from lmtrain.counting.counts import Counts
from lmtrain.runtime.console import progress
from lmtrain.smoothing.base import Smoother
from lmtrain.smoothing.development import MAX_TOKENS
from lmtrain.smoothing.heldout import FOLDS, held_out_folds, sentence_log_probs
from lmtrain.smoothing.kneser_ney import KneserNey
from lmtrain.smoothing.leave_one_out.examples import Chunk, Part, collect_examples
from lmtrain.smoothing.leave_one_out.network import Network
from lmtrain.smoothing.leave_one_out.objective import Objective
from lmtrain.smoothing.leave_one_out.smoother import LeaveOneOut
from lmtrain.smoothing.recurrence import with_unknown_words

MIN_TOKENS = 1000
_RECOUNTED_TOKENS = 24_000_000
"""Each fold is a recount of the text, so a large text gets fewer."""
_MAX_EPOCHS, _MAX_STEPS = 5, 5000
_LEARNING_RATE, _WEIGHT_DECAY = 0.007, 0.01
_BATCHES_PER_STEP = 2
"""They run side by side. The number is fixed, so that the threads do not change the result."""
_VALIDATION_TOKENS = 20_000
_SHRINKAGES = (0.25, 0.5, 0.75, 1.0)


def fit_leave_one_out(counts: Counts, dev: Sequence[str] | None) -> Callable[[Counts], Smoother]:
    """Fit on left-out blocks, then on `dev` if given. The result smooths any counts of the text."""
    if counts.corpus.distinct_tokens < MIN_TOKENS:
        return partial(_kneser_ney, "the text is too small to fit on")
    if dev is None and not counts.corpus.distinct:
        return partial(_kneser_ney, "count files hold no lines to leave out, so give --dev")
    if dev is None and counts.corpus.distinct and counts.corpus.distinct.is_mostly_familiar:
        return partial(_kneser_ney, "the text is mostly variants of the same lines, so give --dev")
    random, kneser_ney = np.random.default_rng(0), KneserNey(counts)
    objective = Objective(1 / (len(counts.vocab) - 1))
    folds = min(max(_RECOUNTED_TOKENS // counts.tokens, 1), FOLDS)
    fitted = None
    for text in [None] if dev is None else [None, dev]:
        sample = held_out_folds(counts, text, folds, MAX_TOKENS)
        if not (chunks := collect_examples(sample, kneser_ney, counts.order, counts.space)):
            continue
        plain = [Network.start(part.codes, random) for part in next(chunks[0].batches())]
        with ThreadPoolExecutor(min(counts.space.threads, _BATCHES_PER_STEP)) as pool:
            fits = _improve(plain, fitted, chunks, objective, random, pool)
        if np.concatenate([chunk.new for chunk in chunks]).mean() < 0.5:
            fits = filter(partial(_keeps_own_lines, counts, kneser_ney), fits)
        fitted = next(fits, None)
        for chunk in chunks:
            chunk.rows.discard()
    if not fitted:
        return partial(_kneser_ney, "fitting gained nothing on left-out text")
    return partial(LeaveOneOut, fitted, kneser_ney)


def _kneser_ney(reason: str, counts: Counts) -> Smoother:
    smoother = KneserNey(counts)
    smoother.notes.insert(0, f"{reason}; fallback: Kneser-Ney")
    return smoother


def _improve(
    plain: list[Network],
    earlier: list[Network] | None,
    chunks: list[Chunk],
    objective: Objective,
    random: np.random.Generator,
    pool: Executor,
) -> Iterator[list[Network]]:
    """Train, and rank points on the way from the start by tokens kept out of the training.

    `plain` is Kneser-Ney, and `earlier` a fit to other text. Only fits that beat `plain` are given.
    """
    tokens = sum(len(chunk.known) for chunk in chunks)
    enough = max(_VALIDATION_TOKENS * len(chunks) // tokens, 2)
    kept_out = min(enough, len(chunks) // 4)
    validation, training = chunks[:kept_out], chunks[kept_out:]

    def log_probs(networks: list[Network], chunks: list[Chunk]) -> Floats:
        batches = (batch for chunk in chunks for batch in chunk.batches())
        return np.concatenate([objective.log_probs(networks, batch) for batch in batches])

    if earlier:
        # None of these tokens went into the earlier fit, so as many as are needed can judge it.
        judges = chunks[:enough]
        if not _wins(log_probs(earlier, judges) - log_probs(plain, judges), judges):
            earlier = None
    fits = [(0.0, earlier)] if earlier else []
    if not validation:
        return (networks for _, networks in fits)
    start = earlier or plain
    trained = _descend(start, training, objective, random, pool)
    baseline, before = log_probs(plain, validation), log_probs(start, validation)
    for shrinkage in _SHRINKAGES:
        networks = [
            replace(a, parameters=a.parameters + shrinkage * (b.parameters - a.parameters))
            for a, b in zip(start, trained, strict=True)
        ]
        after = log_probs(networks, validation)
        gain = _sure_gain(after - before)
        if gain > 0 and _wins(after - baseline, validation):
            fits.append((gain, networks))
    return (networks for _, networks in sorted(fits, key=lambda fit: -fit[0]))


def _wins(gains: Floats, chunks: list[Chunk]) -> bool:
    """Whether there is a gain on all tokens and on new lines, with unknown words and without."""
    known = np.concatenate([chunk.known for chunk in chunks])
    new = np.concatenate([chunk.new for chunk in chunks])
    return all(_sure_gain(gains[part]) > 0 for part in (slice(None), known, new, new & known))


def _keeps_own_lines(counts: Counts, kneser_ney: KneserNey, networks: list[Network]) -> bool:
    """Where new text is mostly the same lines again, the finished model must not lose on them.

    Nor may it lose if each comes with an unknown word, whether or not that word is scored.
    """
    assert counts.corpus.distinct
    sample, fitted = counts.corpus.distinct.sample, LeaveOneOut(networks, kneser_ney, counts)
    varied = with_unknown_words(sample, counts)
    same, changed = (
        sentence_log_probs(counts, fitted, tokens) - sentence_log_probs(counts, kneser_ney, tokens)
        for tokens in (sample.tokens, varied)
    )
    return bool(min(same.sum(), changed.sum(), changed[varied > 0].sum()) >= 0)


def _sure_gain(gains: Floats) -> float:
    """The mean less its standard error."""
    return float(gains.mean() - gains.std() / math.sqrt(len(gains))) if len(gains) else 0.0


def _descend(
    start: list[Network],
    chunks: list[Chunk],
    objective: Objective,
    random: np.random.Generator,
    pool: Executor,
) -> list[Network]:
    """Adam with weight decay, a short warm-up and a linearly falling rate."""
    parameters = np.stack([network.parameters for network in start])
    networks = [
        replace(network, parameters=row) for network, row in zip(start, parameters, strict=True)
    ]
    mean, square = np.zeros_like(parameters), np.zeros_like(parameters)
    steps = min(_MAX_EPOCHS * sum(map(len, chunks)) // _BATCHES_PER_STEP, _MAX_STEPS)
    batches, differentiate = _shuffled(chunks, random), partial(objective.gradient, networks)
    for step in progress(range(1, steps + 1), "fitting"):
        gradient = sum(pool.map(differentiate, itertools.islice(batches, _BATCHES_PER_STEP)))
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        rate = _LEARNING_RATE * min(step / 30, 1) * (1 - step / (steps + 1))
        size = np.sqrt(square / (1 - 0.99**step)) + 1e-8
        parameters += rate * (mean / (1 - 0.9**step) / size - _WEIGHT_DECAY * parameters)
    return networks


def _shuffled(chunks: list[Chunk], random: np.random.Generator) -> Iterator[list[Part]]:
    while True:
        for i in random.permutation(len(chunks)):
            yield from chunks[i].batches()
