"""Taking the first-pass LM out of a total whose parts are written but whose weights are not."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from lmtrain.runtime.console import notes
from rescore.formats.answers import names_an_answer
from rescore.formats.assemble import MAX_COLUMNS, leads
from rescore.formats.source import Source
from rescore.nbest import NBest

_FLOOR = 1e8
"""Decoders write log(0) as a huge number, such as -1e10, which would swamp a fit."""


def part_columns(source: Source, rows: list[dict[str, float]]) -> dict[str, NDArray[np.float64]]:
    """Make a `first_pass_NAME` column of each part. A part that a row lacks is zero."""
    names = dict.fromkeys(name for row in rows for name in row if not names_an_answer(name))
    if len(names) > MAX_COLUMNS:
        raise source.fault(f"has {len(names)} score columns; the limit is {MAX_COLUMNS}")
    return {f"first_pass_{name}": np.array([row.get(name, 0.0) for row in rows]) for name in names}


def separate_lms(source: Source, nbest: NBest, lms: Collection[str]) -> None:
    """Subtract the columns `lms` from `acoustic`, a weighted sum of all the other columns."""
    if not lms:
        nbest.assumptions["included_lm"] = "none among the parts of the score"
        return
    parts = [*lms, *(name for name in nbest.scores if name != "acoustic" and name not in lms)]
    columns = [nbest.scores[name] for name in [*parts, "acoustic"]]
    weights = _fit(np.column_stack(columns), len(lms))
    if weights is None:
        # Moses leaves its unknown-word penalty unlisted, but that cancels within a list.
        weights = _fit(np.column_stack([leads(nbest, column) for column in columns]), len(lms))
    if weights is None:
        notes.warning(f"{source.path}: the parts do not reveal the LM's weight in the total")
        nbest.assumptions["included_lm"] = "inside the score, and also listed as its own column"
        return
    for name, weight in zip(lms, weights, strict=True):
        nbest.scores["acoustic"] = nbest.scores["acoustic"] - weight * nbest.scores[name]
        nbest.first_pass[name] = weight
    fitted = ", ".join(f"{name} (weight {nbest.first_pass[name]:g})" for name in lms)
    nbest.assumptions["included_lm"] = f"taken out of the total and kept apart as {fitted}"


def _fit(rows: NDArray[np.float64], count: int) -> list[float] | None:
    """The weights of the first `count` columns in the last, if the rows prove them."""
    rows = rows[(np.abs(rows) < _FLOOR).all(axis=1)][:10_000]
    parts, total = rows[:, :-1], rows[:, -1]
    if not len(rows):
        return None
    weights, _, rank, _ = np.linalg.lstsq(parts, total, rcond=None)
    rank_of_rest = np.linalg.matrix_rank(parts[:, count:]) if parts.shape[1] > count else 0
    if rank < rank_of_rest + count or len(rows) <= rank:
        return None
    if np.abs(parts @ weights - total).max() > 0.01 + 1e-4 * np.abs(total).max():
        return None
    return [float(f"{weight:.5g}") for weight in weights[:count]]
