"""A Hugging Face character CTC model with Flashlight's beam search.

Its acoustic scores are posteriors, log P(W|A), summed over all alignments.
"""

import math
import tempfile
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import lmtrain
from lmtrain.errors import InputError, require
from lmtrain.normalize import UNK
from rescore.decoders import Hypothesis, Samples
from rescore.decoders.first_pass import match_words
from rescore.decoders.pretrained import load_pretrained

torch = require("torch", "ctc")
flashlight = require("flashlight.lib.text.decoder", "ctc")

Emissions = NDArray[np.float32]
"""Log posteriors, frames by tokens."""

Spelling = tuple[int, ...]
"""Tokens with one word delimiter after each word."""

_LN10 = math.log(10)
_IMPOSSIBLE = -1e4
_BEAM_THRESHOLD = 50.0
_TOKENS_PER_FRAME = 10
_MIN_SECONDS = 0.1  # the convolutions need this much to give a frame


class CtcDecoder:
    max_seconds = 40.0

    def __init__(
        self,
        nbest: int,
        model: str = "facebook/wav2vec2-base-960h",
        lm: str | None = None,
        lm_weight: float = 0.5,
        word_bonus: float = 1.0,
        beam: int = 0,
        device: str = "cpu",
    ) -> None:
        self._model, self._extractor, tokenizer = load_pretrained(
            "AutoModelForCTC", model, device, "ctc"
        )
        self.sample_rate = self._extractor.sampling_rate
        self._alphabet = Alphabet(tokenizer, model)
        self._nbest = nbest
        beam = beam or max(50, 3 * nbest)
        self._searches = [_open_search(self._alphabet, beam)]
        self.weights = {"acoustic": 1.0}
        self._lexicon = Lexicon(lm, self._alphabet) if lm else None
        if self._lexicon:
            self.weights |= {"first_pass_lm": lm_weight, "words": word_bonus}
            self._searches.append(self._lexicon.search(beam, lm_weight, word_bonus))

    def decode(self, samples: Samples) -> list[Hypothesis]:
        emissions = self._alphabet.close(self.emissions(samples))
        # The open search runs beside the lexicon's, so that words outside the LM can appear.
        found = [each for search in self._searches for each in self._spellings(search, emissions)]
        spellings = list(dict.fromkeys(found))
        scores = forward_scores(emissions, spellings, self._alphabet.blank)
        hypotheses = [self._hypothesis(*pair) for pair in zip(spellings, scores, strict=True)]
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis.total(self.weights))

    def emissions(self, samples: Samples) -> Emissions:
        shortfall = max(0, int(_MIN_SECONDS * self.sample_rate) - len(samples))
        inputs = self._extractor(
            np.pad(samples, (0, shortfall)), sampling_rate=self.sample_rate, return_tensors="pt"
        )
        logits = self._model(**inputs.to(self._model.device)).logits[0]
        return logits.log_softmax(-1).cpu().numpy()

    def _spellings(self, search: Any, emissions: Emissions) -> list[Spelling]:
        spellings: dict[Spelling, None] = {}
        for result in search.decode(emissions.ctypes.data, *emissions.shape):
            spellings.setdefault(self._alphabet.collapse(result.tokens))
            if len(spellings) == self._nbest:
                break
        return list(spellings)

    def _hypothesis(self, spelling: Spelling, acoustic: float) -> Hypothesis:
        words = self._alphabet.words(spelling)
        if self._lexicon is None:
            return Hypothesis(" ".join(words), {"acoustic": acoustic})
        words = self._lexicon.respell(words)
        scores = {"acoustic": acoustic, "first_pass_lm": self._lexicon.score(words)}
        return Hypothesis(" ".join(words), scores)


class Alphabet:
    """The model's tokens: letters, a blank and a word delimiter."""

    def __init__(self, tokenizer: Any, model: str) -> None:
        tokens = tokenizer.get_vocab()
        delimiter = getattr(tokenizer, "word_delimiter_token", None)
        if delimiter not in tokens:
            raise InputError(f"{model}: has no word delimiter; give a CTC model of characters")
        self.blank: int = tokenizer.pad_token_id
        self.delimiter: int = tokens[delimiter]
        unspoken = {*tokenizer.all_special_ids, self.delimiter}
        self._index = {token: index for token, index in tokens.items() if index not in unspoken}
        self._text = {index: token for token, index in self._index.items()} | {self.delimiter: " "}

    def close(self, emissions: Emissions) -> Emissions:
        """Rule out special tokens, and add two frames that make the last delimiter optional.

        Models differ on whether they emit one. A blank frame, then a frame that is both blank and
        delimiter, extends each alignment with or without it in exactly one way.
        """
        closed = np.full((len(emissions) + 2, emissions.shape[1]), _IMPOSSIBLE, np.float32)
        spoken = [index for index in (self.blank, *self._text) if index < emissions.shape[1]]
        closed[:-2, spoken] = emissions[:, spoken]
        closed[-2:, self.blank] = closed[-1, self.delimiter] = 0
        return closed

    def collapse(self, alignment: list[int]) -> Spelling:
        letters = [token for token, _ in groupby(alignment) if token in self._text]
        spelling: list[int] = []
        for between_words, run in groupby(letters, self.delimiter.__eq__):
            if not between_words:
                spelling += [*run, self.delimiter]
        return tuple(spelling)

    def words(self, spelling: Spelling) -> list[str]:
        return "".join(self._text[token] for token in spelling).split()

    def spell(self, word: str) -> Spelling | None:
        if not all(letter in self._index for letter in word):
            return None
        return (*(self._index[letter] for letter in word), self.delimiter)


class Lexicon:
    """A first-pass LM and the spellings of its words."""

    def __init__(self, lm: str, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        with tempfile.TemporaryDirectory() as scratch:
            binary = lm
            if not lmtrain.is_binary(lm):  # KenLM itself reads only one dialect of ARPA
                binary = str(Path(scratch, "lm.bin"))
                lmtrain.load(lm).save(binary)
            vocabulary = lmtrain.word_list(binary)
            self._spellings = match_words(vocabulary, alphabet.spell, lm, "the model's alphabet")
            self._index = {word: index for index, word in enumerate([UNK, *self._spellings])}
            self._lm = _load_kenlm(binary, list(self._index), lm)
        lower = sum(word.islower() for word in self._spellings)
        self._recase = str.lower if 2 * lower > len(self._spellings) else str.upper
        # Of words that differ only in case, the likeliest comes last and stays.
        self._by_folded = {
            word.casefold(): word for word in sorted(self._spellings, key=self._start)
        }

    def search(self, beam: int, lm_weight: float, word_bonus: float) -> Any:
        alphabet = self._alphabet
        trie = flashlight.Trie(1 + max(map(max, self._spellings.values())), alphabet.delimiter)
        for word in self._by_folded.values():
            trie.insert(self._spellings[word], self._index[word], self._start(word))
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
        return [self._by_folded.get(word.casefold()) or self._recase(word) for word in words]

    def score(self, words: list[str]) -> float:
        state, total = self._lm.start(False), 0.0
        for word in words:
            state, log10_prob = self._lm.score(state, self._index.get(word, self._index[UNK]))
            total += log10_prob
        return (total + self._lm.finish(state)[1]) * _LN10

    def _start(self, word: str) -> float:
        """The word's log10 probability with no history."""
        return self._lm.score(self._lm.start(True), self._index[word])[1]


def forward_scores(emissions: Emissions, spellings: list[Spelling], blank: int) -> list[float]:
    """The log probability of each spelling. The search's own scores omit pruned alignments."""
    losses = torch.nn.functional.ctc_loss(
        torch.from_numpy(emissions).unsqueeze(1).expand(-1, len(spellings), -1),
        torch.tensor([token for spelling in spellings for token in spelling], dtype=torch.long),
        [len(emissions)] * len(spellings),
        [len(spelling) for spelling in spellings],
        blank=blank,
        reduction="none",
    )
    return (-losses).tolist()


def _beam_options(beam: int) -> dict[str, Any]:
    return {
        "beam_size": beam,
        "beam_size_token": _TOKENS_PER_FRAME,
        "beam_threshold": _BEAM_THRESHOLD,
        "sil_score": 0.0,
        "log_add": False,
        "criterion_type": flashlight.CriterionType.CTC,
    }


def _open_search(alphabet: Alphabet, beam: int) -> Any:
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
