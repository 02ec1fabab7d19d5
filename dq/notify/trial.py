"""A test alert, which goes to every route whatever its filters and is not remembered."""

from collections.abc import Sequence

from dq.notify import events, wording
from dq.notify.book import Book, Delivery
from dq.notify.channels import route_channels
from dq.notify.channels.base import Parcel
from dq.notify.courier import Courier
from dq.notify.settings import Route


def send_test(routes: Sequence[Route], dataset: str | None = None) -> list[Delivery]:
    made: list[Delivery] = []
    for channel in route_channels(routes, dataset):
        lines = [f"This is a test of the route {channel.name}. Nothing is wrong."]
        message = wording.message("test", "dq test alert", lines, good_news=True)
        Courier(channel, Book(), made).offer(Parcel(events.notice(dataset or "", message), message))
    return made
