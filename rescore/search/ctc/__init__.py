"""Searching the logits of a CTC model."""

from rescore.search.ctc.logits import CtcLogits, read_logits
from rescore.search.ctc.saved import is_logits
from rescore.search.ctc.searcher import CtcHypothesis, CtcSearch
from rescore.search.ctc.units import peer_weights

__all__ = ["CtcHypothesis", "CtcLogits", "CtcSearch", "is_logits", "peer_weights", "read_logits"]
