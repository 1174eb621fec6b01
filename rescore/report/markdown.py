"""The comparison as Markdown."""

import html
import re

from rescore.report import tables
from rescore.report.cells import Table
from rescore.report.comparison import Change, Comparison, Word

CHANGES_SHOWN = 5


def render_markdown(result: Comparison) -> str:
    sections = [
        "# Language model comparison",
        escape(result.verdict),
        f"## {result.title}",
        _table(tables.error_rates(result)),
        escape(tables.method_note(result)),
        "## Perplexity and size",
        _table(tables.perplexities(result)),
        escape(result.perplexity_note),
    ]
    for title, table in (
        ("Search", tables.searches(result)),
        ("Edits", tables.edits_by_source(result)),
        ("Hotwords", tables.hotwords(result)),
    ):
        if table.rows:
            sections += [f"## {title}", _table(table)]
    for effect in ("helped", "hurt"):
        changes = [change for change in result.changes if change.effect == effect]
        if changes:
            header = ["utterance", "reference", "first pass", "rescored"]
            rows = list(map(_change_row, changes[:CHANGES_SHOWN]))
            sections.append(f"## Where {escape(result.best)} {effect} most")
            sections.append(_table(Table(header, rows), numeric=False))
    sections += ["## Inputs and settings", _table(tables.provenance(result), numeric=False)]
    return "\n\n".join(sections) + "\n"


def escape(text: str) -> str:
    """Make text stay text, in a table cell too. An underscore inside a word is harmless."""
    text = html.escape(" ".join(text.split()), quote=False)
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _table(table: Table, numeric: bool = True) -> str:
    rule = ["---", *["--:" if numeric else "---"] * (len(table.header) - 1)]
    lines = [table.header, rule, *table.rows]
    return "\n".join("| " + " | ".join(map(escape, cells)) + " |" for cells in lines)


def _change_row(change: Change) -> list[str]:
    def sentence(words: list[Word | None]) -> str:
        return " ".join(word.text for word in words if word and word.text != "</s>")

    reference = [Word(slot.reference, True) if slot.reference else None for slot in change.slots]
    before, after = [s.before for s in change.slots], [s.after for s in change.slots]
    return [change.id, *map(sentence, (reference, before, after))]
