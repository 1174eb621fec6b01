"""The comparison as one HTML page, with no scripts and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from rescore.report import plots, tables
from rescore.report.comparison import Comparison


def render_html(result: Comparison) -> str:
    environment = Environment(
        loader=PackageLoader("rescore.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = tables.percent
    return environment.get_template("page.html").render(result=result, plots=plots, tables=tables)
