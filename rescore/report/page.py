"""HTML pages, each one file with no scripts and nothing to fetch."""

from rescore.report import cells


def render_page(template: str, **values: object) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("rescore.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = cells.percent
    return environment.get_template(template).render(values)
