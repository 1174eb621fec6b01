"""What a list says of its pivot's words, and of each edit that its hypotheses hold."""

import numpy as np

from lmtrain.arrays import Floats, Longs
from rescore.edits.pivots import Pivots
from rescore.nbest import log_softmax, sizes_of

_SWEEPS = 10
_FAR_BEHIND = -50.0
"""Some decoders write -1e30 for "impossible"."""


class Doubt:
    """Word w has cell 2w + 1 of the arrays by place, and the gap before it has cell 2w."""

    def __init__(self, pivots: Pivots) -> None:
        self._pivots = pivots
        ranked = pivots.ranked
        offsets, tops = ranked.offsets, ranked.offsets[:-1]
        pivot_row = np.repeat(tops, sizes_of(offsets))
        behind = np.maximum(ranked.totals - ranked.totals[pivot_row], _FAR_BEHIND)
        decoder_behind = (ranked.decoder - ranked.decoder[pivot_row]).clip(_FAR_BEHIND, 50)
        posterior = np.exp(log_softmax(behind, offsets))
        decoder_posterior = np.exp(log_softmax(decoder_behind, offsets))
        whole = pivots.held_whole
        self._edit, self._row = pivots.held_edit[whole], pivots.held_row[whole]

        # By place: the share of the list that differs there, and in how many ways.
        shares = 1 / np.maximum(1, sizes_of(offsets) - 1).repeat(sizes_of(offsets))
        self.reranked, self.decoder, self.votes = (
            self._over_places(pivots.spans[self._edit], weights[self._row])
            for weights in (posterior, decoder_posterior, shares)
        )
        is_whole = np.bincount(self._edit, minlength=len(pivots.edits)) > 0
        self.variants = self._over_places(pivots.spans, is_whole.astype(np.float64))

        # By list.
        best = np.maximum.reduceat(ranked.decoder, tops).clip(-1e9, 1e9)
        self.lists = {
            "pivot_posterior": posterior[tops],
            "last_behind": np.minimum.reduceat(behind, tops),
            "last_decoder_behind": np.minimum.reduceat(decoder_behind, tops),
            "decoder_score": best,
            "decoder_score_a_word": best / sizes_of(pivots.offsets),
            "decoder_entropy": -np.add.reduceat(
                decoder_posterior * np.log(decoder_posterior + 1e-30), tops
            ),
            "list_doubt": np.add.reduceat(self.decoder, 2 * pivots.offsets[:-1]),
        }

        # By edit.
        count, held, rows = len(pivots.edits), pivots.held_edit, pivots.held_row
        best_holder = np.full(count, _FAR_BEHIND)
        np.maximum.at(best_holder, held, behind[rows])
        self.edits = {
            "posterior": np.bincount(held, posterior[rows], count),
            "decoder_posterior": np.bincount(held, decoder_posterior[rows], count),
            "behind": best_holder,
            "own_score": np.where(is_whole, self._own_scores(behind), best_holder),
            "whole": is_whole.astype(np.float64),
        }

    def _over_places(self, spans: Longs, weights: Floats) -> Floats:
        (first, last), size = places_of(spans), 2 * len(self._pivots.words) + 2
        steps = np.bincount(first, weights, size) - np.bincount(last + 2, weights, size)
        return steps.reshape(-1, 2).cumsum(axis=0).ravel()[:-2].round(9)

    def _own_scores(self, behind: Floats) -> Floats:
        """Least squares for: a hypothesis is behind the pivot by the sum of its edits' scores.

        A sweep shares each hypothesis's residual among its edits, and averages an edit's shares.
        """
        edit, row, count = self._edit, self._row, len(self._pivots.edits)
        edits_of_row = np.bincount(row, minlength=len(behind))[row]
        rows_of_edit = np.maximum(1, np.bincount(edit, minlength=count))
        scores = np.zeros(count)
        for _ in range(_SWEEPS):
            residual = behind - np.bincount(row, scores[edit], len(behind))
            scores += np.bincount(edit, residual[row] / edits_of_row, count) / rows_of_edit
        return scores


def places_of(spans: Longs) -> tuple[Longs, Longs]:
    """The first and last place of each span. An insertion's place is its gap."""
    start, end = spans.T
    first = 2 * start + (end > start)
    return first, np.maximum(first, 2 * end - 1)
