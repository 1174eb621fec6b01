"""The core type: N-best lists as flat texts and unweighted score columns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass
class NBest:
    """The hypotheses of many utterances, each list in the decoder's order, best first.

    Utterance `i` owns rows `offsets[i]:offsets[i + 1]` of `texts` and of every score column.
    """

    ids: list[str]
    offsets: NDArray[np.int64]
    texts: list[str]
    scores: dict[str, NDArray[np.float64]]
    """Natural logs, higher is better. `acoustic` is the decoder's score, less any LM part that
    the format keeps apart; that part is `first_pass_lm`."""
    first_pass: dict[str, float] = field(default_factory=dict)
    """The weights with which the decoder combined the columns, where known."""
    references: dict[str, str] = field(default_factory=dict)
    """References that the N-best file itself carries, by utterance id."""
    speakers: dict[str, str] = field(default_factory=dict)
    """Speakers that the N-best file itself names, by utterance id."""
    assumptions: dict[str, str] = field(default_factory=dict)
    """What the reader assumed, in words: `format`, `sign`, `log_base` and `included_lm`."""
