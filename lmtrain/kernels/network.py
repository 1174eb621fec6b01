"""Dense layers on matrices with one row for each unit and one column for each n-gram.

A BLAS would do, but its sums may depend on its thread count, and models must not. Both kernels
work in blocks of four by four, so the numbers of units are multiples of four.
"""

import numpy as np

from lmtrain.arrays import Array, Singles
from lmtrain.kernels.jit import vector_kernel

_TILE = 256


@vector_kernel
def unpack_codes(codes: Array, centre: Singles, scale: Singles, out: Singles) -> None:
    """Standardise the leading columns of an int8 matrix into the rows of `out`."""
    for start in range(0, len(codes), _TILE):
        tile = codes[start : start + _TILE]
        for feature in range(len(out)):
            row, shift, factor = out[feature, start:], centre[feature], scale[feature]
            for i in range(len(tile)):
                row[i] = (np.float32(tile[i, feature]) - shift) * factor


@vector_kernel
def dense(weights: Singles, bias: Singles, x: Singles, floor: np.float32, out: Singles) -> None:
    """out = max(weights @ x + bias, floor)."""
    for start in range(0, x.shape[1], _TILE):
        stop = min(start + _TILE, x.shape[1])
        for o in range(0, len(out), 4):
            a, b = out[o, start:stop], out[o + 1, start:stop]
            c, d = out[o + 2, start:stop], out[o + 3, start:stop]
            for t in range(len(a)):
                a[t], b[t], c[t], d[t] = bias[o], bias[o + 1], bias[o + 2], bias[o + 3]
            for i in range(0, len(x), 4):
                p, q = x[i, start:stop], x[i + 1, start:stop]
                r, s = x[i + 2, start:stop], x[i + 3, start:stop]
                w = weights
                a0, a1, a2, a3 = w[o, i], w[o, i + 1], w[o, i + 2], w[o, i + 3]
                b0, b1, b2, b3 = w[o + 1, i], w[o + 1, i + 1], w[o + 1, i + 2], w[o + 1, i + 3]
                c0, c1, c2, c3 = w[o + 2, i], w[o + 2, i + 1], w[o + 2, i + 2], w[o + 2, i + 3]
                d0, d1, d2, d3 = w[o + 3, i], w[o + 3, i + 1], w[o + 3, i + 2], w[o + 3, i + 3]
                low = floor if i + 4 == len(x) else np.float32(-np.inf)
                for t in range(len(a)):
                    x0, x1, x2, x3 = p[t], q[t], r[t], s[t]
                    a[t] = max(a[t] + a0 * x0 + a1 * x1 + a2 * x2 + a3 * x3, low)
                    b[t] = max(b[t] + b0 * x0 + b1 * x1 + b2 * x2 + b3 * x3, low)
                    c[t] = max(c[t] + c0 * x0 + c1 * x1 + c2 * x2 + c3 * x3, low)
                    d[t] = max(d[t] + d0 * x0 + d1 * x1 + d2 * x2 + d3 * x3, low)


@vector_kernel
def add_outer(g: Singles, x: Singles, out: Singles) -> None:
    """out += g @ x.T."""
    for start in range(0, x.shape[1], 4 * _TILE):
        stop = start + 4 * _TILE
        for o in range(0, len(g), 4):
            a, b = g[o, start:stop], g[o + 1, start:stop]
            c, d = g[o + 2, start:stop], g[o + 3, start:stop]
            for i in range(0, len(x), 2):
                p, q = x[i, start:stop], x[i + 1, start:stop]
                a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = np.float32(0)
                for t in range(len(a)):
                    a0, a1 = a0 + a[t] * p[t], a1 + a[t] * q[t]
                    b0, b1 = b0 + b[t] * p[t], b1 + b[t] * q[t]
                    c0, c1 = c0 + c[t] * p[t], c1 + c[t] * q[t]
                    d0, d1 = d0 + d[t] * p[t], d1 + d[t] * q[t]
                for row, (first, second) in enumerate(((a0, a1), (b0, b1), (c0, c1), (d0, d1))):
                    out[o + row, i] += first
                    out[o + row, i + 1] += second
