"""Columns whose names say that they were computed from the references."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ANSWER = re.compile(
    r"\b(?:[wcstpm]er|(?:n|num|word|char)?err(?:ors?|s)?|oracle|bleu|accuracy"
    r"|levenshtein|edits|edit dist(?:ance)?|is correct)\b"
)


def names_an_answer(column: str) -> bool:
    """Whether a column is called `wer`, `numErrors` or the like. Tuning would read it off."""
    return _ANSWER.search(" ".join(_WORD.findall(column)).lower()) is not None
