"""Renderers of a `Comparison`. They lay figures out and compute none."""

import json
from dataclasses import asdict
from pathlib import Path

from lmtrain.files import StrPath, write_text
from rescore.report import tables
from rescore.report.comparison import Comparison
from rescore.report.markdown import render_markdown
from rescore.report.page import render_html

__all__ = ["REPORT_FILES", "Comparison", "render_text", "write_reports"]

REPORT_FILES = ("report.json", "report.md", "report.html")


def render_text(result: Comparison) -> str:
    """The summary table and the verdict, for a terminal."""
    caveat = [] if result.perplexity_comparable else [result.perplexity_note]
    return "\n\n".join([tables.summary(result).as_text(), *caveat, result.verdict])


def write_reports(result: Comparison, folder: StrPath) -> None:
    """Write `REPORT_FILES`. All are rendered before any is written."""
    as_json = json.dumps(asdict(result), indent=1, ensure_ascii=False, allow_nan=False) + "\n"
    texts = (as_json, render_markdown(result), render_html(result))
    for name, text in zip(REPORT_FILES, texts, strict=True):
        # A file name that is not Unicode cannot be encoded as it is.
        write_text(Path(folder, name), text.encode(errors="replace").decode())
