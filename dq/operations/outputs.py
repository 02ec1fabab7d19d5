"""Where a command may write a file that the user asked for."""

import os

from dq import storage
from dq.config import Project
from dq.core.errors import ConfigError
from dq.pipeline.raw.listing import base_of

AREAS = (
    "curated",
    "quarantine",
    "versions",
    "audit",
    "repairs",
    "staging",
    "quality",
    "landing",
    "markers",
)


def require_outside(project: Project, path: str) -> None:
    """Not on a project's inputs, nor where it would become one, nor in the lake."""
    given = path if storage.is_remote(path) else os.path.abspath(path)
    for target in (given, _real(given)):
        if role := _role_of(project, target):
            raise ConfigError(f"{path} would be written {role}; write it somewhere else")


def _role_of(project: Project, target: str) -> str | None:
    for dataset in project.datasets.values():
        for base in (base_of(dataset), _real(base_of(dataset))):
            below = _below(base, target)
            if below and dataset.pattern.names(below):
                return f"among the raw files of {dataset.name}"
    inputs = [project.path]
    for each in (*project.datasets.values(), *project.audits.values()):
        inputs += [*each.rules, *(other.path for other in each.references.values() if other.path)]
    inputs += [audit.table for audit in project.audits.values()]
    for read in (_real(project.locate(path)) for path in inputs):
        if target == read or _below(read, target):
            return f"over or into {project.relative(read)}"
    if any(_below(_real(storage.join(project.lake, area)), target) for area in AREAS):
        return "into the lake"
    return None


def _real(url: str) -> str:
    return url if storage.is_remote(url) else os.path.realpath(url)


def _below(folder: str, url: str) -> str | None:
    prefix = folder.rstrip("/") + "/"
    return url.removeprefix(prefix) if url.startswith(prefix) else None
