"""The labelled lists that weights are tuned on, kept so that the tuning can be repeated."""

from collections.abc import Collection
from dataclasses import dataclass

from lmtrain.arrays import Mask
from rescore.metrics.truth import Metric
from rescore.nbest import NBest
from rescore.reranking.lists import RANK, Lists, decoder_weights


@dataclass(frozen=True)
class DevSet:
    lists: Lists
    nbest: NBest
    """The lists with the models' columns."""
    models: Collection[str]
    """The columns that are a language model's score."""
    metric: Metric
    use: Mask | None = None
    """The utterances that may be tuned on, by default all."""

    def fit(self) -> dict[str, float]:
        """Each column's weight. They are the first pass's unless others clearly beat it."""
        # SciPy takes longer to import than everything else together.
        from rescore.tuning.tune import tune_columns

        lists, decoder = self.lists, decoder_weights(self.lists.nbest)
        explained = lists.order_agreement >= 0.99
        # Where the scores do not explain the decoder's order, the order itself is evidence.
        columns = [name for name in self.nbest.scores if name != RANK or not explained]
        anchors = (n for n in decoder if decoder[n] > 0 and (explained or n == "acoustic"))
        found = tune_columns(
            self.nbest,
            lists.truth.by(self.metric).errors,
            columns,
            next(anchors, None),
            self.use,
            self.models,
            decoder if explained else {RANK: 1.0},
        )
        first_pass = decoder if decoder and lists.order_agreement == 1 else {RANK: 1.0}
        return found or dict.fromkeys(columns, 0.0) | first_pass
