"""Fills a template, with the style, the scripts and the data inside the one file."""

from datetime import UTC, datetime
from typing import Any

import jinja2

from dq.report.wording import counted, moment, percent


def render(template: str, **content: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dq.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "counted": counted, "commas": "{:,}".format}
    templates.filters["moment"] = moment
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template(template).render(now=datetime.now(UTC), **content)
