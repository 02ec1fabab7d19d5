"""The ways out. Each imports its client only when it first sends."""

import re
from collections import Counter
from pathlib import Path

from dq.config import Dataset, Project
from dq.config.subject import Subject
from dq.notify.channels.amazon import CloudWatchChannel, EventBridgeChannel
from dq.notify.channels.channel import Channel, Undelivered
from dq.notify.channels.lineage import OpenLineageChannel
from dq.notify.channels.prometheus import PrometheusChannel
from dq.notify.channels.services import AppriseChannel
from dq.notify.channels.webhook import WebhookChannel

__all__ = ["Channel", "Undelivered", "channels_of", "route_channels"]


def route_channels(project: Project, dataset: str | None = None) -> list[Channel]:
    """A route is known by its name or its place, so a corrected URL gets what was missed."""
    channels: list[Channel] = []
    taken = Counter(["eventbridge", "cloudwatch", "prometheus", "openlineage"])
    for index, route in enumerate(project.notify):
        stem = re.sub(r"[^\w-]+", "-", route.name or route.kind).lower()
        taken[stem] += 1
        name = stem if taken[stem] == 1 else f"{stem}.{taken[stem]}"
        wanted = dataset is None or not route.datasets or dataset in route.datasets
        if wanted and project.can_send("notify", index):
            channels.append((WebhookChannel if route.webhook else AppriseChannel)(name, route))
    return channels


def channels_of(dataset: Subject) -> list[Channel]:
    channels, sinks = route_channels(project := dataset.project, dataset.name), project.sinks
    if sinks.eventbridge:
        channels.append(EventBridgeChannel(sinks.eventbridge))
    if sinks.cloudwatch:
        channels.append(CloudWatchChannel(sinks.cloudwatch))
    if sinks.prometheus:
        channels.append(PrometheusChannel(Path(project.locate(sinks.prometheus.folder))))
    if sinks.openlineage and isinstance(dataset, Dataset):
        channels.append(OpenLineageChannel(sinks.openlineage, dataset))
    return [channel for channel in channels if project.can_send("sinks", channel.name)]
