"""Reranking weights as the weights of a search, and the reverse."""

import re
from collections.abc import Mapping
from dataclasses import asdict, fields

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


def search_weights(weights: Weights, guide: str | None = None) -> SearchWeights:
    """The part of `weights` that a search can apply. Other models only rerank what it finds."""
    columns = weights.search_columns or weights.columns
    if columns.get("acoustic", 0.0) <= 0:
        raise InputError(
            "the weights give `acoustic` no positive weight, so they cannot guide a search; "
            "tune them on logits or lattices with `rescore run`"
        )
    return as_search(columns, guide or guiding_column(weights) or "")


def as_search(columns: Mapping[str, float], guide: str) -> SearchWeights:
    names = (field.name for field in fields(SearchWeights))
    return SearchWeights(**{name: columns.get(_column(name, guide), 0.0) for name in names})


def as_columns(search: SearchWeights, guide: str) -> dict[str, float]:
    return {_column(name, guide): weight for name, weight in asdict(search).items() if weight}


def _column(field: str, guide: str) -> str:
    return guide + field.removeprefix("lm") if field.startswith("lm") else field
