"""Checking that lists were read and prepared as the weights' tuning lists were."""

from collections.abc import Mapping
from typing import Any

from lmtrain.errors import InputError
from rescore.reranking.lists import Lists
from rescore.reranking.weights import Weights


def check_settings(weights: Weights, lists: Lists) -> None:
    """Refuse lists that lack a setting of the weights. One that was chosen anew stands."""
    saved, used = weights.reading, lists.nbest.reading
    if used.get("format") == saved.get("format"):
        _require("read_nbest", saved, used)
    _require("prepare", _preparation(weights), _preparation(lists))


def _preparation(source: Weights | Lists) -> dict[str, Any]:
    """The arguments of `prepare` that change scores and are not the defaults."""
    policy = source.rules.policy
    rewrites = policy.case != "keep" or policy.strip_punctuation or policy.units == "verbatim"
    settings = {"rules": "weights.rules"} if rewrites or source.rules.noise else {}
    return settings | ({"duplicates": "'sum'"} if source.duplicates == "sum" else {})


def _require(function: str, saved: Mapping[str, Any], used: Mapping[str, Any]) -> None:
    if absent := [f"{key}={value}" for key, value in saved.items() if key not in used]:
        raise InputError(
            f"the weights were tuned on lists from {function}(..., {', '.join(absent)}); "
            "give these lists the same, or tune again"
        )
