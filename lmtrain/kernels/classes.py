"""The inner loops of the aggregate Markov model, p(w|v) = Σ_c p(c|v)·p(w|c)."""

import numpy as np

from lmtrain.arrays import Ints, Singles
from lmtrain.kernels.jit import vector_kernel


@vector_kernel
def pair_products(before: Ints, word: Ints, left: Singles, right: Singles, out: Singles) -> None:
    for i in range(len(out)):
        a, b, total = left[before[i]], right[word[i]], np.float32(0)
        for c in range(len(a)):
            total += a[c] * b[c]
        out[i] = total


@vector_kernel
def add_expected_counts(
    before: Ints, word: Ints, weight: Singles, left: Singles, right: Singles, left_counts: Singles,
    right_counts: Singles,
) -> None:  # fmt: skip
    """The E step, given each pair's count over its probability as `weight`."""
    for i in range(len(weight)):
        a, b, scale = left[before[i]], right[word[i]], weight[i]
        a_counts, b_counts = left_counts[before[i]], right_counts[word[i]]
        for c in range(len(a)):
            a_counts[c] += scale * a[c] * b[c]
        for c in range(len(a)):
            b_counts[c] += scale * a[c] * b[c]
