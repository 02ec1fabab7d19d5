"""The alert for partitions whose borrowed values may be outdated, and cannot be renewed."""

from collections.abc import Sequence

from dq.config.subject import Subject
from dq.core.partition import Partition
from dq.notify import events, wording
from dq.notify.changes import USUAL
from dq.notify.channels import channels_of
from dq.notify.channels.channel import Notification
from dq.notify.dispatch import history_of, visit
from dq.notify.log import Delivery, end_of
from dq.notify.sender import Sender

SUBJECT = "@stranded"
ABOUT = (
    "took unchanged values from earlier changes, which have changed since. Its raw files have"
    " expired, so its rows stay as they are"
)
CURE = "put the files back, and the next run gates it again"


def report_stranded(dataset: Subject, partitions: Sequence[Partition]) -> list[Delivery]:
    """Each is told once, to the routes that hear of blocked partitions."""

    def tell(sender: Sender) -> None:
        route, told = sender.channel.route, sender.log.told.get(SUBJECT, [])
        if not route or route.labels or "blocked" not in (route.outcomes or USUAL):
            return
        if new := [each.id for each in partitions if each.id not in told]:
            message = wording.message(
                "alert",
                f"{dataset.name} may have outdated values",
                wording.first_few([f"{each} {ABOUT}." for each in new]),
                [f"To renew its rows, {CURE}."],
                subject=f"{dataset.name}/{SUBJECT}",
            )
            if sender.offer(Notification(events.notice(dataset.name, message), message)):
                sender.log.told[SUBJECT] = [each.id for each in partitions]

    channels = channels_of(dataset) if partitions else []
    return visit(dataset, channels, lambda: (lambda: end_of(history_of(dataset)), tell), tell)
