"""The rows of CSV, TSV and bar-separated tables, as scripts and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lmtrain.runtime.console import notes
from rescore.formats.source import Source, shorten

DELIMITERS = "\t,;|"
MAX_CELL = 10_000_000

_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|average|mean|overall):?")
_FIGURE = re.compile(r"[-+−\d.,%\s]*")


@dataclass
class Table:
    source: Source
    names: list[str]
    rows: list[list[str]]
    lines: list[int]
    """The line on which each row ends."""

    def column(self, index: int) -> list[str]:
        return [row[index].strip() for row in self.rows]

    def drop_totals(self, text_column: int) -> None:
        """Leave out the rows of totals with which a spreadsheet ends."""
        while len(self.rows) > 1:
            row = [cell.strip() for cell in self.rows[-1]]
            place, label = next((place, cell) for place, cell in enumerate(row) if cell)
            others = row[place + 1 :] if place == text_column else [row[text_column]]
            if not _TOTAL.fullmatch(label) or (place == text_column and len(row) == 1):
                return
            if not all(map(_FIGURE.fullmatch, others)):
                raise self.source.fault(
                    f"the last row, {shorten(label)}, could be an utterance or a row of totals; "
                    "remove it or give it another id",
                    self.lines[-1],
                )
            self.rows.pop()
            notes.info(f"{self.source.path}:{self.lines.pop()}: skipping the row {label!r}")


def plain_name(header: str) -> str:
    """A column's name without case or punctuation, as in `utt_id` for `Utt ID`."""
    return re.sub(r"[\W_]+", "_", header.lower()).strip("_")


def find_header(source: Source, is_header: Callable[[list[str]], bool]) -> tuple[str, str] | None:
    """The header's line and delimiter. Spreadsheets may put a title above it."""
    for line in source.head:
        if line[0] in "{[":
            break
        for delimiter in DELIMITERS:
            if is_header(line.split(delimiter, 1000)):
                return line, delimiter
    return None


def read_table(source: Source, header: str, delimiter: str) -> Table:
    """The rows below `header`, each as wide as it. Repeats of the header are left out."""
    records = read_rows(source, delimiter, source.text.count("\n", 0, source.text.index(header)))
    _, names = next(records, (0, []))
    while names and not names[-1].strip():
        names.pop()
    table = Table(source, names, [], [])
    for line, row in records:
        if len(row) != len(names):
            # An editor that trims lines takes the tab before an empty last cell.
            trimmed = delimiter == "\t" and len(row) == len(names) - 1 and len(names) == 2
            short = len(row) < len(names) and not (trimmed or _TOTAL.fullmatch(row[0].strip()))
            if short or "".join(row[len(names) :]).strip():
                raise source.fault(
                    f"has {len(row)} cells under a header of {len(names)}; "
                    f"quote any text or number that holds {delimiter!r}",
                    line,
                )
            row = (row + [""] * len(names))[: len(names)]
        if row != names:
            table.lines.append(line)
            table.rows.append(row)
    return table


def read_rows(source: Source, delimiter: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold anything, after `skip` lines, with their line numbers."""
    body = source.text.split("\n", skip)[-1]
    unquoted = delimiter in "\t|" and _quotes_are_text(body, delimiter)
    csv.field_size_limit(max(MAX_CELL, csv.field_size_limit()))
    reader = csv.reader(
        io.StringIO(body),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for row in reader:
            if "".join(row).strip():
                yield skip + reader.line_num, row
    except csv.Error as error:
        raise source.fault(f"{error}; check the quotes", skip + reader.line_num) from None


def _quotes_are_text(table: str, delimiter: str) -> bool:
    """Scripts write TSV unquoted, so stray quotes in a table that is regular without them stay."""
    opening = rf'(?:^|(?<=[{delimiter}\n])) *("[^{delimiter}\n]*)'
    cells = re.findall(opening, table) if '"' in table else []
    if all(re.fullmatch(r'"(?:[^"]|"")*"', cell) for cell in cells):
        return False
    return len({line.count(delimiter) for line in table.split("\n") if line.strip()}) == 1
