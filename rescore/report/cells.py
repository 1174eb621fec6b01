"""Tables of plain text, and writing them so that users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rescore.runtime.parallel import map_blocks

ABSENT = "-"

_FORMULA_STARTS = frozenset("=+-@\t\r")
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be read as arguments of the line break before it.
    "[": "{[}",
    "*": "{*}",
}


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]

    def without_empty_columns(self) -> "Table":
        kept = [i for i in range(len(self.header)) if any(row[i] != ABSENT for row in self.rows)]
        return Table([self.header[i] for i in kept], [[row[i] for i in kept] for row in self.rows])

    def as_text(self) -> str:
        lines = [self.header, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
        )

    def as_latex(self) -> str:
        """A `tabular` that needs no package."""
        header, *rows = (
            " & ".join(map(_latex, cells)) + r" \\" for cells in [self.header, *self.rows]
        )
        columns = "l" + "r" * (len(self.header) - 1)
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
        return "\n".join([*lines, r"\end{tabular}", ""])


def _latex(text: str) -> str:
    return re.sub(r"\s+", " ", text).translate(str.maketrans(_LATEX))


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    table = [header, *rows]

    def write(block: slice) -> str:
        written = io.StringIO()
        csv.writer(written).writerows(
            [f"'{c}" if isinstance(c, str) and c[:1] in _FORMULA_STARTS else c for c in row]
            for row in table[block]
        )
        return written.getvalue()

    return "".join(map_blocks(write, len(table), 4000, "writing"))


def encodable(text: str) -> str:
    """A file's name need not be Unicode."""
    return text.encode(errors="replace").decode()


def percent(rate: float) -> str:
    return f"{rate:.2%}"


def number(value: float | None, spec: str = ",.1f") -> str:
    return ABSENT if value is None else format(value, spec)


def count(value: int | None) -> str:
    return number(value, ",")


def points(difference: float | None) -> str:
    return number(difference and 100 * difference, "+z.2f")


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, ".3f")


def interval(ends: tuple[float, float] | None, sign: str = "") -> str:
    return " to ".join(format(100 * end, f"{sign}z.2f") for end in ends) if ends else ABSENT
