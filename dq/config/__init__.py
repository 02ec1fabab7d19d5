"""dq.yaml: read, checked, and with every mistake located."""

import os

from pydantic import ValidationError

from dq.config import document, mistakes
from dq.config.dataset import Dataset
from dq.config.defaults import spread_defaults
from dq.config.project import Project
from dq.core.errors import ConfigError

__all__ = ["Dataset", "Project", "load"]


def load(path: str | os.PathLike[str] = "dq.yaml") -> Project:
    source = document.read(os.path.join(path, "dq.yaml") if os.path.isdir(path) else str(path))
    spread_defaults(source)
    try:
        project = Project.model_validate(source.data)
    except ValidationError as invalid:
        lines = [mistakes.describe(error, Project, source) for error in invalid.errors()]
        raise ConfigError("\n".join(dict.fromkeys(lines))) from None
    project.attach(source)
    return project
