"""An upper bound on the memory that fitting asks for, so that one refusal is enough."""

from lmtrain.counting.counts import estimation_bytes
from lmtrain.smoothing.development import MAX_TOKENS
from lmtrain.smoothing.heldout import ALPHA_TOKENS, held_out_bytes, scoring_bytes
from lmtrain.smoothing.leave_one_out.examples import chunk_bytes, sampling_bytes
from lmtrain.smoothing.leave_one_out.smoother import LeaveOneOut

_EXCESS = 1.05
"""A random sample may be a little larger than was aimed at."""


def fitting_bytes(order: int, words: int, ngrams: int, counting: int) -> int:
    """For `leave-one-out` and for α, with a development text of any size.

    `ngrams` is the most that any shard has, and `counting` what counting that shard needs.
    """
    depth, tokens = max(order, 2), int(_EXCESS * MAX_TOKENS)
    scoring = scoring_bytes(depth, int(_EXCESS * ALPHA_TOKENS)) + LeaveOneOut.extra_bytes(ngrams)
    sampling = sampling_bytes(order, tokens, ngrams + words)
    per_shard = estimation_bytes(ngrams, words) + max(scoring, sampling)
    return held_out_bytes(depth, tokens, words) + max(
        counting, per_shard, chunk_bytes(order, tokens)
    )
