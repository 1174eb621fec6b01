"""Opening a model file of any format."""

import os
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from itertools import chain, repeat

import numpy as np

from lmtrain.arrays import Floats
from lmtrain.errors import InputError
from lmtrain.formats.kenlm.layout import binary_words, is_binary
from lmtrain.models.interface import HasWords, LanguageModel, TokenScores
from lmtrain.runtime.files import StrPath
from lmtrain.text.policy import BOS, EOS, UNK, composed_spellings


def has_kenlm() -> bool:
    """It is not installed with this package on Pythons for which it does not compile."""
    return find_spec("kenlm") is not None


class KenlmModel:
    """A KenLM binary of any layout, scored by `kenlm`."""

    def __init__(self, path: StrPath) -> None:
        if not has_kenlm():
            raise InputError(
                f"{path}: scoring a KenLM binary needs kenlm, which is not installed; give the "
                "ARPA file, or run `sh recipes/install_kenlm.sh` in the project's folder"
            )
        import kenlm

        config = kenlm.Config()
        config.show_progress = False
        try:
            self._model = kenlm.Model(os.fspath(path), config)
        except OSError as error:
            raise InputError(f"{path}: kenlm cannot load it: {error}") from error
        self._path = path

    @property
    def order(self) -> int:
        return int(self._model.order)

    @cached_property
    def words(self) -> list[str]:
        return binary_words(self._path)

    @cached_property
    def _stored_spelling(self) -> dict[str, str]:
        return composed_spellings(self.words)

    def totals(self, sentences: Sequence[str]) -> Floats:
        # Whole sentences are several times faster than kenlm's token-by-token interface.
        return np.array(list(map(self._model.score, self._as_stored(sentences))), np.float64)

    def unigram(self, word: str) -> float:
        return float(self._model.score(self._stored_spelling.get(word, word), False, False))

    def _as_stored(self, sentences: Sequence[str]) -> Sequence[str]:
        if not (stored := self._stored_spelling):
            return sentences
        return [" ".join(stored.get(word, word) for word in own.split(" ")) for own in sentences]

    def sampled_sums(self, budget: int) -> list[float]:
        """The total probability of the next word along a random walk of about `budget` scores."""
        import kenlm

        words, random = [word for word in self.words if word != BOS], np.random.default_rng(0)
        state, following, sums = kenlm.State(), kenlm.State(), []
        self._model.NullContextWrite(state)
        for _ in range(min(max(budget // len(words), 2), 1000)):
            prob = 10 ** np.array([self._model.BaseScore(state, word, following) for word in words])
            sums.append(float(prob.sum()))
            word = words[random.choice(len(words), p=prob / prob.sum())]
            self._model.BaseScore(state, word, following)
            state, following = following, state
            if word == EOS:
                self._model.BeginSentenceWrite(state)
        return sums

    def score(self, sentences: Sequence[str]) -> TokenScores:
        # Streaming the tuples, with one that marks each end, is far quicker than keeping them.
        ended = zip(map(self._model.full_scores, self._as_stored(sentences)), repeat([(0, 0, 0)]))
        flat = chain.from_iterable(chain.from_iterable(chain.from_iterable(ended)))
        prob, matched, oov = np.fromiter(flat, np.float32).reshape(-1, 3).T
        ends, token = np.flatnonzero(matched == 0), matched > 0
        offsets = np.append(0, ends - np.arange(len(ends)))
        return TokenScores(prob[token], matched[token].astype(np.int32), oov[token] > 0, offsets)


def open_model(path: StrPath, encoding: str = "utf-8") -> LanguageModel:
    """Open an ARPA file of any dialect and order, or a KenLM binary."""
    if is_binary(path):
        return KenlmModel(path)
    from lmtrain.formats.arpa.reader import load

    return load(path, encoding)


def word_list(model: HasWords | StrPath) -> list[str]:
    """A model's words without the markers, sorted, as CTC decoders need them."""
    if isinstance(model, str | os.PathLike):
        words = binary_words(model) if is_binary(model) else open_model(model).words
    else:
        words = model.words
    return sorted(set(words) - {UNK, BOS, EOS})
