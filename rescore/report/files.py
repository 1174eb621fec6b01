"""A `Comparison` on the screen and in its files."""

import json
from dataclasses import asdict

from rescore.report import plots, tables
from rescore.report.comparison import Comparison
from rescore.report.markdown import render_markdown
from rescore.report.page import render_page

REPORT_FILES = ("report.json", "report.md", "report.html", "report.csv", "report.tex")


def render_text(result: Comparison) -> str:
    """The summary table and the verdict, for a terminal."""
    caveat = [] if result.perplexity_comparable else [result.perplexity_note]
    shown = [
        each.as_text() for each in (tables.summary(result), tables.hotwords(result)) if each.rows
    ]
    return "\n\n".join([*shown, *caveat, result.verdict])


def report_files(result: Comparison) -> dict[str, str]:
    """The contents of `REPORT_FILES`."""
    contents = (
        json.dumps(asdict(result), indent=1, ensure_ascii=False, allow_nan=False) + "\n",
        render_markdown(result),
        render_page("comparison.html", result=result, plots=plots, tables=tables),
        tables.figures_as_csv(result),
        tables.summary(result).as_latex(),
    )
    return dict(zip(REPORT_FILES, contents, strict=True))
