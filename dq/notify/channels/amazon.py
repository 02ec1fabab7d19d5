"""Amazon EventBridge and CloudWatch."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dq.config.notify import Aws, CloudWatch, EventBridge, Route
from dq.core.records import Attempt
from dq.notify.channels.channel import TIMEOUT_SECONDS, Channel, Notification, Undelivered


def _client(service: str, settings: Aws) -> Any:
    from botocore.config import Config

    from dq.storage.aws import session

    patience = Config(
        connect_timeout=TIMEOUT_SECONDS, read_timeout=TIMEOUT_SECONDS, retries={"max_attempts": 1}
    )
    aws = session(settings.region)
    if not aws.region_name:
        raise Undelivered("no AWS region; set AWS_REGION, or the sink's `region`")
    return aws.client(service, endpoint_url=settings.endpoint_url, config=patience)


def _call(method: Any, **arguments: Any) -> Any:
    from botocore.exceptions import ClientError

    try:
        return method(**arguments)
    except ClientError as error:
        raise Undelivered(error.response["Error"].get("Code") or "refused") from None


@dataclass
class EventBridgeChannel(Channel):
    settings: EventBridge
    name = "eventbridge"
    route = Route.model_construct()  # Unfiltered, so that a rule can match `detail.alert`.

    @cached_property
    def client(self) -> Any:
        return _client("events", self.settings)

    def transmit(self, notification: Notification) -> None:
        entry = {
            "EventBusName": self.settings.bus,
            "Source": self.settings.source,
            "DetailType": notification.event["detail-type"],
            "Detail": json.dumps(notification.event["detail"]),
        }
        [result] = _call(self.client.put_events, Entries=[entry])["Entries"]
        if "ErrorCode" in result:
            raise Undelivered(result["ErrorCode"])


@dataclass
class CloudWatchChannel(Channel):
    settings: CloudWatch
    name = "cloudwatch"

    @cached_property
    def client(self) -> Any:
        return _client("cloudwatch", self.settings)

    def wants_event(self, attempt: Attempt) -> bool:
        return attempt.outcome in ("published", "blocked")

    def transmit(self, notification: Notification) -> None:
        detail = notification.event["detail"]
        values = {
            "glue.data.quality.rules.passed": detail["numRulesSucceeded"],
            "glue.data.quality.rules.failed": detail["numRulesFailed"],
            "dq.score": detail["score"],
            **{f"dq.rows.{name}": count for name, count in detail["rows"].items()},
        }
        dimensions = [
            {"Name": "JobName", "Value": detail["dataset"]},
            {"Name": "EvaluationContext", "Value": detail["context"]["evaluationContext"]},
        ]
        _call(
            self.client.put_metric_data,
            Namespace=self.settings.namespace,
            MetricData=[
                {"MetricName": name, "Value": value, "Dimensions": dimensions}
                for name, value in values.items()
            ],
        )
