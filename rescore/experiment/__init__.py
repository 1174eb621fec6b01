"""Comparing language models by the WER that they give on the same N-best lists."""

from rescore.experiment.stages import compare
from rescore.report.comparison import Comparison, System

__all__ = ["Comparison", "System", "compare"]
