"""A test alert, which goes to every route whatever its filters and is not remembered."""

from dq.config import Project
from dq.notify import events, wording
from dq.notify.channels import route_channels
from dq.notify.channels.channel import Notification
from dq.notify.log import Delivery, DeliveryLog
from dq.notify.sender import Sender


def send_test(project: Project, dataset: str | None = None) -> list[Delivery]:
    made: list[Delivery] = []
    for channel in route_channels(project, dataset):
        lines = [f"This is a test of the route {channel.name}. Nothing is wrong."]
        message = wording.message("test", "dq test alert", lines, good_news=True, subject="@test")
        alert = Notification(events.notice(dataset or "", message), message)
        Sender(project, channel, DeliveryLog(), made).offer(alert)
    return made
