"""Driving a recogniser's search with the weights that `rescore run` saved."""

from dataclasses import replace

from lmtrain.errors import InputError
from lmtrain.runtime.console import notes
from lmtrain.runtime.files import StrPath
from rescore.harness.job import Settings
from rescore.reranking.searching import guiding_column, search_weights
from rescore.reranking.weights import Weights
from rescore.scorers.ngram import NgramScorer


def with_saved_weights(settings: Settings, path: StrPath, encoding: str) -> Settings:
    """The settings with the file's weights, its model and its hotwords. Those given come first."""
    saved = Weights.load(path, encoding=encoding)
    weights, column = search_weights(saved), guiding_column(saved)
    lm = settings.lm
    if column:
        if not (lm or saved.models.get(column)):
            raise InputError(f"{path}: names no model for the column {column}; give it with --lm")
        own = {name: w for name, w in saved.columns.items() if name.partition("_")[0] == column}
        models = {column: saved.models[column]} if saved.models else {}
        # Only the guiding model is opened, and checked against the one that was tuned.
        scorer = replace(saved, columns=own, models=models).scorers([lm] if lm else [])[column]
        if not isinstance(scorer, NgramScorer):
            raise InputError(f"{scorer.name}: only an n-gram model can guide a search")
        lm = scorer.spec
    elif lm:
        raise InputError(f"{path}: has no weight for an n-gram model; leave out --lm or --weights")
    if others := [name for own, name in saved.models.items() if own != column]:
        notes.info(
            f"{', '.join(others)} cannot guide a search; "
            f"rerank the lists with `rescore run --weights {path}`"
        )
    return replace(
        settings, lm=lm, weights=weights, hotwords=settings.hotwords or saved.hotwords or None
    )
