"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Keys = NDArray[np.uint64]
Singles = NDArray[np.float32]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def offsets_of(sizes: Array | list[int], dtype: type = np.int64) -> Array:
    """Where each of a run of segments starts, followed by where the last one ends."""
    offsets: Array = np.zeros(len(sizes) + 1, dtype)
    np.cumsum(sizes, dtype=dtype, out=offsets[1:])
    return offsets
