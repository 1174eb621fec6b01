"""Making edits to one list at a time, for `Rescorer`."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from lmtrain.errors import InputError
from rescore.context import Context, alone
from rescore.edits.corrector import Corrector, Edit
from rescore.edits.hotwords import Hotwords, read_hotwords
from rescore.edits.pivots import Ranked
from rescore.edits.recording import Recording
from rescore.reranking.correction import hotword_weights, saved_model
from rescore.reranking.weights import Weights
from rescore.scorers import Scorer


class ListCorrector:
    """It keeps nothing of the lists that it has seen, so callers can share it."""

    def __init__(
        self,
        weights: Weights,
        scorers: Mapping[str, Scorer],
        expand: bool | None,
    ) -> None:
        self._corrector = Corrector(scorers, weights.rules, weights.metric)
        self._model = saved_model(weights, expand)
        self._weights = hotword_weights(weights, self._corrector)
        # A caller often sends the same phrases with each utterance.
        self._prepared = functools.lru_cache(maxsize=16)(self._prepare)
        self._always = self._prepare(tuple(weights.hotwords))
        # Indexes are built and kernels loaded now, so that the first list does not wait.
        ranked = Ranked(["a b", "a c"], np.array([0, 2]), np.zeros(2), np.zeros(2))
        self.correct(ranked, alone(2), (), None)

    def _prepare(self, phrases: tuple[str, ...]) -> list[Hotwords]:
        return [Hotwords(read_hotwords(phrases), self._corrector.splitter)] if phrases else []

    def correct(
        self, ranked: Ranked, context: Context, hotwords: Sequence[str], recording: Recording | None
    ) -> tuple[str, list[Edit]]:
        """The pivot's new text, and the edits that made it. The list is added to `recording`."""
        if isinstance(hotwords, str):
            raise InputError("hotwords must be a list of phrases, not one string")
        corrector, sets = self._corrector, self._always + self._prepared(tuple(hotwords))
        about, recording = context.about(context.owners[:1]), recording or Recording([])
        found = corrector.judge(ranked, about, self._model, sets, self._weights, recording)
        if not any(len(judged.gains) for judged in found):
            return ranked.pivots[0], []
        made = corrector.apply(corrector.choose(found, ranked.pivots, sets), ranked.pivots)
        return made.get(0, (ranked.pivots[0], []))
