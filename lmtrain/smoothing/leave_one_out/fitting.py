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
from lmtrain.smoothing.heldout import FOLDS, held_out_folds
from lmtrain.smoothing.kneser_ney import KneserNey
from lmtrain.smoothing.leave_one_out.examples import Chunk, Part, collect_examples
from lmtrain.smoothing.leave_one_out.network import Network
from lmtrain.smoothing.leave_one_out.objective import Objective
from lmtrain.smoothing.leave_one_out.smoother import LeaveOneOut

MAX_TOKENS = 1_000_000
"""The bound on the sample of left-out tokens."""
MIN_TOKENS = 1000
_RECOUNTED_TOKENS = 24_000_000
"""Each fold is a recount of the text, so a large text gets fewer."""
_MAX_EPOCHS, _MAX_STEPS = 5, 5000
_LEARNING_RATE, _WEIGHT_DECAY = 0.007, 0.01
_BATCHES_PER_STEP = 2
"""They run side by side. The number is fixed, so that the threads do not change the result."""
_SHRINKAGES = (0.25, 0.5, 0.75, 1.0)


def fit_leave_one_out(counts: Counts, dev: Sequence[str] | None) -> Callable[[Counts], Smoother]:
    """Fit on left-out blocks, then on `dev` if given. The result smooths any counts of the text."""
    if counts.tokens < MIN_TOKENS:
        return partial(_kneser_ney, "the text is too small to fit on")
    if _is_repeated(counts):
        return partial(_kneser_ney, "the text repeats itself, so none of it can be left out")
    random = np.random.default_rng(0)
    folds = min(max(_RECOUNTED_TOKENS // counts.tokens, 1), FOLDS)
    networks: list[Network] = []
    gained = False
    for text in [None] if dev is None else [None, dev]:
        sample = held_out_folds(counts, text, folds, MAX_TOKENS)
        chunks = collect_examples(sample, counts.order, counts.space)
        networks = networks or [
            Network.start(part.codes, random) for part in next(chunks[0].batches())
        ]
        objective = Objective(1 / (len(counts.vocab) - 1))
        with ThreadPoolExecutor(min(counts.space.threads, _BATCHES_PER_STEP)) as pool:
            if better := _improve(networks, chunks, objective, random, pool):
                networks, gained = better, True
        for chunk in chunks:
            chunk.rows.discard()
    if not gained:
        return partial(_kneser_ney, "fitting gained nothing on left-out text")
    return partial(LeaveOneOut, networks)


def _kneser_ney(reason: str, counts: Counts) -> Smoother:
    smoother = KneserNey(counts)
    smoother.notes.insert(0, f"{reason}; fallback: Kneser-Ney")
    return smoother


def _is_repeated(counts: Counts) -> bool:
    """New text always brings singletons. A text pasted twice has none, at any order."""
    once, twice = counts.raw_counts_of_counts[-1, 1:3]
    return bool(twice > 20 and once < twice / 2)


def _improve(
    start: list[Network],
    chunks: list[Chunk],
    objective: Objective,
    random: np.random.Generator,
    pool: Executor,
) -> list[Network] | None:
    """Train, then go only as far from the start as tokens kept out of the training support."""
    tokens = sum(chunk.tokens for chunk in chunks)
    kept_out = min(max(20_000 * len(chunks) // max(tokens, 1), 2), len(chunks) // 4)
    if not kept_out:
        return None
    validation, training = chunks[:kept_out], chunks[kept_out:]
    trained = _descend(start, training, objective, random, pool)

    def log_probs(networks: list[Network]) -> Floats:
        batches = (batch for chunk in validation for batch in chunk.batches())
        return np.concatenate([objective.log_probs(networks, batch) for batch in batches])

    before, best, best_gain = log_probs(start), None, 0.0
    for shrinkage in _SHRINKAGES:
        networks = [
            replace(a, parameters=a.parameters + shrinkage * (b.parameters - a.parameters))
            for a, b in zip(start, trained, strict=True)
        ]
        gains = log_probs(networks) - before
        gain = gains.mean() - gains.std() / math.sqrt(len(gains))
        if gain > best_gain:
            best, best_gain = networks, gain
    return best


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
