"""Fills the templates, with figures inside the page."""

from base64 import b64encode
from io import BytesIO
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure


def render(template: str, **values: Any) -> str:
    """Returns the page that a bundled template gives for these values."""
    templates = Environment(
        loader=PackageLoader("tsrep.reports"), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template(template).render(**values)


def data_url(figure: Figure) -> str:
    """Returns the figure as an SVG data URL, to be embedded in a page."""
    svg = BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
