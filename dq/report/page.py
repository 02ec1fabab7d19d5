"""Fills a template, with the style, the scripts and the data inside the one file."""

from datetime import UTC, datetime
from typing import Any

import jinja2

from dq.core.partition import Partition
from dq.core.plural import counted
from dq.notify.wording import spoken
from dq.report.phrases import moment, percent


class Pages:
    """Compiles each template once, however often it is filled."""

    def __init__(self) -> None:
        self._templates = templates = jinja2.Environment(
            loader=jinja2.PackageLoader("dq.report", "templates"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {each.__name__: each for each in (counted, moment, percent, spoken)}
        templates.filters["key"] = lambda partition: Partition(str(partition)).key
        templates.filters["commas"] = "{:,}".format
        templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}

    def render(self, template: str, **content: Any) -> str:
        return self._templates.get_template(template).render(now=datetime.now(UTC), **content)
