"""Alerts for a run that fails before it reaches a date, even when dq.yaml is the cause."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from dq.errors import DqError
from dq.notify.book import Book, Delivery, Shelf, end_of
from dq.notify.channels import channels_of
from dq.notify.courier import Courier
from dq.notify.dispatch import history_of, visit
from dq.notify.settings import Route

if TYPE_CHECKING:
    from dq.config import Project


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
    project = _project(config_path)
    made: list[Delivery] = []
    for name, dataset in project.datasets.items() if project else ():
        if dataset_name not in (None, name):
            continue

        def announce(courier: Courier, name: str = name) -> None:
            courier.announce_failure(name, str(cause), run_url)

        channels = channels_of(dataset.project, dataset)
        try:
            if channels:
                with Shelf(dataset.audit_url).locked():
                    visit(dataset, channels, end_of(history_of(dataset)), made, announce)
        except DqError:
            for channel in [] if only_once else channels:
                announce(Courier(channel, Book(), made))
    return made


def _project(path: str) -> "Project | None":
    from dq import config

    with suppress(DqError):
        return config.load(path)
    with suppress(DqError):
        return _salvage(path)
    return None


def _salvage(path: str) -> "Project | None":
    """The lake, the datasets' names and the sound routes of a configuration that is not."""
    import yaml

    from dq.config import Project
    from dq.config.document import Document

    try:
        root = yaml.compose(Path(path).read_bytes(), yaml.SafeLoader)
        parts = {key.value: value for key, value in root.value} if root else {}
        names = [key.value for key, _ in parts["datasets"].value]
        document = Document(path)
        routes = []
        for node in parts["notify"].value:
            with suppress(DqError, ValidationError):
                routes.append(Route.model_validate(document.build(node, ())))
        project = Project.model_validate(
            {
                "lake": document.build(parts["lake"], ()) if "lake" in parts else "lake",
                "notify": routes,
                "datasets": {name: {"raw": "{date}", "rules": "unread"} for name in names},
            }
        )
    except (
        OSError,
        yaml.YAMLError,
        RecursionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ):
        return None  # Too broken to say whom to tell.
    project.attach(document)
    return project
