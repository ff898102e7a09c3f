"""Draws the page. Every value is escaped, and only the page's own script and style may run."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from shared.common.presentation import cell_text
from shared.common.redaction import redact_value
from shared.web.exchange import Reply, html_reply

PAGE_PATH = "/api/ui"


@cache
def _templates() -> Environment:
    loader = PackageLoader("shared.web", "page")
    templates = Environment(
        loader=loader, autoescape=True, finalize=_redacted, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"cell": cell_text, "number": "{:,}".format}
    return templates


def _redacted(value: Any) -> Any:
    """Before it is escaped, which would respell a secret. Markup is made of values that have been here."""
    return redact_value(value) if isinstance(value, str) and not hasattr(value, "__html__") else value


def render(template: str, **values: Any) -> str:
    """Fill in an HTML template, with every value redacted and escaped."""
    return _templates().get_template(template).render(values)


def shell() -> Reply:
    """Serve the page's frame, script and style.

    It holds no data, so it needs no key: the key then never has to be part of an address.
    """
    folder = files("shared.web") / "page"
    script, style = ((folder / name).read_text("utf-8") for name in ("script.js", "style.css"))
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; connect-src 'self'; "
        "img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    )
    page = _templates().get_template("shell.html").render(script=script, style=style)
    return html_reply(page, {"Content-Security-Policy": policy})


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
