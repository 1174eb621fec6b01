"""Linear interpolation of back-off models into one."""

from collections.abc import Sequence

import numpy as np

from lmtrain.arrays import Floats
from lmtrain.errors import InputError
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.models.sharded import linear
from lmtrain.runtime.files import StrPath
from lmtrain.text.policy import TextPolicy
from lmtrain.text.reading import read_sentences
from lmtrain.text.vocab import Vocabulary
from lmtrain.toolbox.normalizing import model_of, normalized
from lmtrain.toolbox.union import unite

_MAX_EM_STEPS = 1000
_MIN_WEIGHT = 1e-6
"""A fitted weight stays above this, so that no word of the union loses all its probability."""


def mix(models: Sequence[BackoffModel], weights: Sequence[float]) -> BackoffModel:
    """Mix over the union of the vocabularies. A model gives nothing to a word that it lacks.

    Every n-gram that any model lists gets exactly the weighted sum. The back-off weights are
    then chosen so that each history sums to 1, which approximates the sum for the rest.
    """
    shares = check_weights(weights, len(models))
    used = [(model, share) for model, share in zip(models, shares, strict=True) if share > 0]
    vocab = Vocabulary.of([word for model, _ in used for word in model.words])
    union = unite(vocab, [model for model, _ in used])
    mixed: list[Floats] = []
    for source, (model, share) in enumerate(used):
        weighted = [
            np.multiply(prob, share, out=prob) for prob in union.probabilities(source, model)
        ]
        for total, share_of_level in zip(mixed, weighted, strict=False):
            total += share_of_level
        mixed = mixed or weighted
    return model_of(vocab, union.levels, normalized(vocab, union.levels, mixed), union.links)


def normalize_model(model: BackoffModel) -> BackoffModel:
    """Recompute the back-off weights so that every history sums to 1: a mixture of one."""
    return mix([model], [1])


def check_weights(weights: Sequence[float], models: int) -> list[float]:
    """The weights scaled to sum to 1."""
    if len(weights) != models or not models:
        raise InputError(f"--weights has {len(weights)} values for {models} models")
    if not (all(weight >= 0 for weight in weights) and 0 < sum(weights) < np.inf):
        raise InputError("--weights must be 0 or more, and not all 0")
    return [weight / sum(weights) for weight in weights]


def fit_mixture(
    models: Sequence[BackoffModel],
    dev: StrPath | Sequence[str],
    *,
    policy: TextPolicy = TextPolicy(),
    encoding: str = "utf-8",
) -> list[float]:
    """The weights that give a text file or a list of sentences the highest probability, by EM."""
    sentences = read_sentences(dev, policy, encoding)
    scores = [model.score(sentences) for model in models]
    # Words that no model knows are left out: `<unk>` means something else in each model.
    known = ~np.all([scored.oov for scored in scores], axis=0)
    prob = np.array([(linear(scored.log10_prob) * ~scored.oov)[known] for scored in scores])
    prob = prob[:, prob.sum(axis=0) > 0]
    weights = np.full(len(models), 1 / len(models))
    for _ in range(_MAX_EM_STEPS if prob.size else 0):
        previous, weights = weights, weights * (prob / (weights @ prob)).mean(axis=1)
        if np.abs(weights - previous).max() < 1e-7:
            break
    return check_weights(np.maximum(weights, _MIN_WEIGHT).tolist(), len(models))
