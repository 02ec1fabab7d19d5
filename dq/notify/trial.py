"""A test alert, which goes to every route whatever its filters and is not remembered."""

from typing import TYPE_CHECKING

from dq.notify import events, wording
from dq.notify.book import Book, Delivery
from dq.notify.channels import route_channels
from dq.notify.channels.base import Parcel
from dq.notify.courier import Courier

if TYPE_CHECKING:
    from dq.config import Project


def send_test(project: "Project", dataset: str | None = None) -> list[Delivery]:
    made: list[Delivery] = []
    for channel in route_channels(project, dataset):
        lines = [f"This is a test of the route {channel.name}. Nothing is wrong."]
        message = wording.message("test", "dq test alert", lines, good_news=True)
        Courier(channel, Book(), made).offer(Parcel(events.notice(dataset or "", message), message))
    return made
