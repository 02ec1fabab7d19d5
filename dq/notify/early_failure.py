"""Alerts for a run that fails before it reaches a date, even when dq.yaml is the cause."""

from contextlib import suppress
from pathlib import Path

import yaml
from pydantic import ValidationError

from dq import config
from dq.config import Project
from dq.config.document import Document
from dq.config.kinds import NAME
from dq.config.notify import Route
from dq.config.subject import Subject
from dq.core.errors import DqError
from dq.notify.channels import channels_of
from dq.notify.dispatch import history_of, visit
from dq.notify.log import Cursor, Delivery, end_of
from dq.notify.sender import Sender

MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)


def report_failure(
    config_path: str,
    dataset_name: str | None,
    cause: object,
    run_url: str | None = None,
    only_once: bool = False,
) -> list[Delivery]:
    """Tell a dataset's routes, or every dataset's, once for each cause. Never raises.

    With the lake out of reach nothing remembers an alert, so each call repeats it. A caller
    that comes back every few minutes passes `only_once`, and then stays silent instead.
    """

    def tell(dataset: Subject) -> list[Delivery]:
        def announce(sender: Sender) -> None:
            sender.announce_failure(dataset.name, str(cause), run_url)

        def start() -> Cursor:
            return end_of(history_of(dataset))

        channels = channels_of(dataset)
        without_log = (lambda sender: None) if only_once else announce
        return visit(dataset, channels, lambda: (start, announce), without_log)

    chosen = (each for each in _datasets(config_path) if dataset_name in (None, each.name))
    return [delivery for dataset in chosen for delivery in tell(dataset)]


def _datasets(path: str) -> list[Subject]:
    with suppress(DqError):
        return list(config.load(path).datasets.values())
    with suppress(DqError):
        return _salvage(path)
    return []


def _salvage(path: str) -> list[Subject]:
    """The lake, the datasets' names and the sound routes of a configuration that is not."""
    try:
        root = yaml.compose(Path(path).read_bytes(), yaml.SafeLoader)
        parts = {key.value: value for key, value in root.value} if root else {}
        names = [key.value for key, _ in parts["datasets"].value]
        document = Document(path)
        routes = []
        for node in parts["notify"].value:
            with suppress(DqError, ValidationError):
                routes.append(Route.model_validate(document.build(node, ())))
        lake = document.build(parts["lake"], ()) if "lake" in parts else "lake"
        project = Project.model_validate({"lake": lake, "notify": routes})
    except (OSError, yaml.YAMLError, RecursionError, *MISSHAPEN):
        return []  # Too broken to say whom to tell.
    project.attach(document)
    return [Subject().within(project, name) for name in names if NAME.fullmatch(name)]
