"""A character CTC model's tokens: from alignments to spellings to words, and back."""

from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmtrain.errors import InputError

Emissions = NDArray[np.float32]
"""Log posteriors, frames by tokens."""

Spelling = tuple[int, ...]
"""Tokens with one word delimiter after each word."""

_IMPOSSIBLE = -1e4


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
