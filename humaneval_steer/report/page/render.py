"""A report as one HTML page that needs nothing outside it."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from humaneval_steer import __version__
from humaneval_steer.report.bundle import vega_bundle
from humaneval_steer.report.page.tables import printed

_TEMPLATES = Path(__file__).with_name("templates")


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


def _page() -> Template:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.get_template("blocks.html")
    return environment.get_template("page.html")


_PAGE = _page()  # Compiled on import, which overlaps with the warehouse's work.


def render(report: object) -> str:
    """The page. Users' text reaches it only escaped: as HTML text, or as JSON through `tojson`."""
    return _PAGE.render(
        report=report,
        version=__version__,
        printed=printed,
        kind=lambda block: type(block).__name__,
        asset=_asset,
        vega=lambda: Markup(vega_bundle().result()),
    )


def framed(html: str) -> str:
    """The page in a frame, which keeps its styles and scripts apart from a notebook's."""
    frame = '<iframe srcdoc="{}" sandbox="allow-scripts allow-downloads" width="100%" height="720"></iframe>'
    return str(Markup(frame).format(html))
