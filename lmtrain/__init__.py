"""Train, check, prune, mix and export n-gram language models.

    lmtrain.build("text.txt", ["lm.arpa", "lm.bin"], order=3, method="kneser-ney+hls")
    print(lmtrain.perplexity("lm.bin", "test.txt").perplexity)

Names are imported on first use, so that importing the package does not start numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lmtrain.adaptation import project as project
    from lmtrain.checking import Check as Check
    from lmtrain.checking import check as check
    from lmtrain.counts import Counts as Counts
    from lmtrain.cross_entropy import leave_one_out_entropy as leave_one_out_entropy
    from lmtrain.errors import InputError as InputError
    from lmtrain.estimates import GoodTuringEstimate as GoodTuringEstimate
    from lmtrain.estimates import coverage_curve as coverage_curve
    from lmtrain.estimates import good_turing as good_turing
    from lmtrain.estimates import order_estimates as order_estimates
    from lmtrain.evaluation import Perplexity as Perplexity
    from lmtrain.evaluation import perplexity as perplexity
    from lmtrain.formats.arpa_reader import load as load
    from lmtrain.formats.count_files import write_counts as write_counts
    from lmtrain.formats.kenlm_header import is_binary as is_binary
    from lmtrain.formats.text import read_sentences as read_sentences
    from lmtrain.likelihood_set import in_full_hls as in_full_hls
    from lmtrain.likelihood_set import in_hls as in_hls
    from lmtrain.likelihood_set import in_mls as in_mls
    from lmtrain.mixing import fit_mixture as fit_mixture
    from lmtrain.mixing import mix as mix
    from lmtrain.mixing import normalize_model as normalize_model
    from lmtrain.model import BackoffModel as BackoffModel
    from lmtrain.normalize import TextPolicy as TextPolicy
    from lmtrain.options import DEFAULT_METHODS as DEFAULT_METHODS
    from lmtrain.options import TALK_METHODS as TALK_METHODS
    from lmtrain.options import Export as Export
    from lmtrain.options import parse_method as parse_method
    from lmtrain.plotting import plot_coverage as plot_coverage
    from lmtrain.pruning import prune as prune
    from lmtrain.scoring import LanguageModel as LanguageModel
    from lmtrain.scoring import TokenScores as TokenScores
    from lmtrain.scoring import open_model as open_model
    from lmtrain.scoring import word_list as word_list
    from lmtrain.training import Summary as Summary
    from lmtrain.training import build as build
    from lmtrain.training import count as count
    from lmtrain.training import estimate as estimate
    from lmtrain.training import train as train

_MODULES = {
    "adaptation": ["project"],
    "checking": ["Check", "check"],
    "counts": ["Counts"],
    "cross_entropy": ["leave_one_out_entropy"],
    "errors": ["InputError"],
    "estimates": ["GoodTuringEstimate", "coverage_curve", "good_turing", "order_estimates"],
    "evaluation": ["Perplexity", "perplexity"],
    "formats.arpa_reader": ["load"],
    "formats.count_files": ["write_counts"],
    "formats.kenlm_header": ["is_binary"],
    "formats.text": ["read_sentences"],
    "likelihood_set": ["in_full_hls", "in_hls", "in_mls"],
    "mixing": ["fit_mixture", "mix", "normalize_model"],
    "model": ["BackoffModel"],
    "normalize": ["TextPolicy"],
    "options": ["DEFAULT_METHODS", "TALK_METHODS", "Export", "parse_method"],
    "plotting": ["plot_coverage"],
    "pruning": ["prune"],
    "scoring": ["LanguageModel", "TokenScores", "open_model", "word_list"],
    "training": ["Summary", "build", "count", "estimate", "train"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOME[name]}"), name)
