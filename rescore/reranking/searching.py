"""Reranking weights as the weights of a search."""

import re

from lmtrain.errors import InputError
from rescore.reranking.model_paths import names_a_plugin
from rescore.reranking.weights import Weights
from rescore.search.space import SearchWeights


def guiding_column(weights: Weights) -> str | None:
    """The column of the first n-gram model, which is the one that guides a search."""
    numbered = sorted(c for c in weights.columns if re.fullmatch(r"lm\d+", c))
    for column in weights.models or numbered:
        spec = weights.models.get(column, column)
        if f"{column}_unigram" in weights.columns or (spec and not names_a_plugin(spec)):
            return column
    return None


def search_weights(weights: Weights) -> SearchWeights:
    """The part of `weights` that a search can apply. Other models only rerank what it finds."""
    columns, lm = weights.columns, guiding_column(weights)
    if columns.get("acoustic", 0.0) <= 0:
        raise InputError(
            "the weights give `acoustic` no positive weight, so they cannot guide a search; "
            "tune them on logits or lattices with `rescore run`"
        )
    own = ("acoustic", "first_pass_lm", "word_count", "char_count")
    names = {name: name for name in own}
    names |= {f"lm{suffix}": lm + suffix for suffix in ("", "_oov", "_unigram")} if lm else {}
    return SearchWeights(**{field: columns.get(name, 0.0) for field, name in names.items()})
