"""Flashlight's CTC beam searches: over all letter strings, and over the words of an LM."""

import math
import tempfile
from pathlib import Path
from typing import Any

import lmtrain
from lmtrain.errors import InputError, require
from lmtrain.text.policy import UNK
from rescore.decoders.ctc_alphabet import Alphabet
from rescore.decoders.first_pass import load_ngrams, match_words
from rescore.text.casing import fold_case, usual_casings

flashlight = require("flashlight.lib.text.decoder", "ctc")

MAX_ORDER = 6
"""The KenLM inside Flashlight loads no higher order."""

_LN10 = math.log(10)
_BEAM_THRESHOLD = 50.0
_TOKENS_PER_FRAME = 10


class Lexicon:
    """A first-pass LM and the spellings of its words."""

    def __init__(self, lm: str, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        # Windows cannot delete the open binary. The harness does, once the worker has ended.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            binary = lm
            if not lmtrain.is_binary(lm):  # KenLM itself reads only one dialect of ARPA
                binary = str(Path(scratch, "lm.bin"))
                load_ngrams(lm, MAX_ORDER, "Flashlight").save(binary)
            vocabulary = lmtrain.word_list(binary)
            self._spellings = match_words(vocabulary, alphabet.spell, lm, "the model's alphabet")
            self._index = {word: index for index, word in enumerate([UNK, *self._spellings])}
            self._lm = _load_kenlm(binary, list(self._index), lm)
        lower = sum(word.islower() for word in self._spellings)
        self._recase = str.lower if 2 * lower > len(self._spellings) else str.upper
        self._by_folded, _ = usual_casings(list(self._spellings), self._unigram)

    def search(self, beam: int, lm_weight: float, word_bonus: float) -> Any:
        alphabet = self._alphabet
        trie = flashlight.Trie(1 + max(map(max, self._spellings.values())), alphabet.delimiter)
        for word in self._by_folded.values():
            trie.insert(self._spellings[word], self._index[word], self._unigram(word))
        trie.smear(flashlight.SmearingMode.MAX)
        options = flashlight.LexiconDecoderOptions(
            lm_weight=lm_weight * _LN10,  # Flashlight leaves KenLM's scores in base 10
            word_score=word_bonus,
            unk_score=-math.inf,
            **_beam_options(beam),
        )
        return flashlight.LexiconDecoder(
            options, trie, self._lm, alphabet.delimiter, alphabet.blank, self._index[UNK], [], False
        )

    def respell(self, words: list[str]) -> list[str]:
        """Put the recogniser's words in the LM's case."""
        return [self._by_folded.get(fold_case(word)) or self._recase(word) for word in words]

    def score(self, words: list[str]) -> float:
        state, total = self._lm.start(False), 0.0
        for word in words:
            state, log10_prob = self._lm.score(state, self._index.get(word, self._index[UNK]))
            total += log10_prob
        return (total + self._lm.finish(state)[1]) * _LN10

    def _unigram(self, word: str) -> float:
        """The word's log10 probability with no history."""
        return self._lm.score(self._lm.start(True), self._index[word])[1]


def _beam_options(beam: int) -> dict[str, Any]:
    return {
        "beam_size": beam,
        "beam_size_token": _TOKENS_PER_FRAME,
        "beam_threshold": _BEAM_THRESHOLD,
        "sil_score": 0.0,
        "log_add": False,
        "criterion_type": flashlight.CriterionType.CTC,
    }


def open_search(alphabet: Alphabet, beam: int) -> Any:
    """A search over all letter strings, with no LM."""
    options = flashlight.LexiconFreeDecoderOptions(lm_weight=0.0, **_beam_options(beam))
    return flashlight.LexiconFreeDecoder(
        options, flashlight.ZeroLM(), alphabet.delimiter, alphabet.blank, []
    )


def _load_kenlm(binary: str, words: list[str], name: str) -> Any:
    dictionary = require("flashlight.lib.text.dictionary", "ctc").Dictionary(words)
    try:
        return require("flashlight.lib.text.decoder.kenlm", "ctc").KenLM(binary, dictionary)
    except RuntimeError as error:
        raise InputError(f"{name}: Flashlight cannot load it: {error}") from error
