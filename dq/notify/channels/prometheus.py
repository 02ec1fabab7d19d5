"""A dataset's last attempt, as a file for the node exporter's textfile collector."""

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from dq.core.records import Outcome
from dq.notify.channels.channel import Channel, Notification


@dataclass
class PrometheusChannel(Channel):
    folder: Path
    name = "prometheus"

    def transmit(self, notification: Notification) -> None:
        from prometheus_client import CollectorRegistry, Gauge, write_to_textfile

        attempt, detail = notification.attempt, notification.event["detail"]
        registry = CollectorRegistry()
        assert attempt

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"dq_{name}", meaning, ["dataset", *labels], registry=registry)

        outcomes = gauge("outcome", "1 for the last attempt's outcome.", "outcome")
        for outcome in get_args(Outcome):
            outcomes.labels(attempt.dataset, outcome).set(outcome == attempt.outcome)
        rows = gauge("rows", "The last attempt's rows, by what became of them.", "fate")
        for fate, count in attempt.rows:
            rows.labels(attempt.dataset, fate).set(count)
        finished = attempt.finished or attempt.started
        day = attempt.partition.start("UTC")
        for name, meaning, value in [
            ("score", "The share of rules that passed.", detail["score"]),
            ("rules_passed", "Rules that passed.", detail["numRulesSucceeded"]),
            ("rules_failed", "Rules that failed or could not run.", detail["numRulesFailed"]),
            ("attempt_timestamp_seconds", "When the last attempt ended.", finished.timestamp()),
            ("partition_timestamp_seconds", "The date that it was about.", day.timestamp()),
        ]:
            gauge(name, meaning).labels(attempt.dataset).set(value)
        self.folder.mkdir(parents=True, exist_ok=True)
        write_to_textfile(str(self.folder / f"dq_{attempt.dataset}.prom"), registry)
