"""Train, check, prune, mix and export n-gram language models.

Names are imported on first use, so that importing the package does not start numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lmtrain._api import *  # noqa: F403

_MODULES = {
    "counts": ["Counts"],
    "errors": ["InputError"],
    "evaluation": ["Perplexity", "perplexity"],
    "formats.arpa_reader": ["load"],
    "formats.kenlm_header": ["is_binary"],
    "likelihood_set": ["in_full_hls", "in_hls", "in_mls"],
    "model": ["BackoffModel"],
    "normalize": ["TextPolicy"],
    "options": ["DEFAULT_METHODS", "TALK_METHODS", "Export", "parse_method"],
    "scoring": ["LanguageModel", "TokenScores", "open_model", "word_list"],
    "training": ["Summary", "build", "count", "estimate", "train"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)
