"""OpenLineage run events: raw to curated and quarantine, with quality facets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from dq import storage
from dq.config import Dataset
from dq.config.notify import OpenLineage
from dq.config.raw_pattern import RawPattern
from dq.core.records import Attempt
from dq.notify.channels.channel import TIMEOUT_SECONDS, Channel, Notification
from dq.notify.events import identity

PRODUCER = "pkg:pypi/dq-gate"
ENDPOINT = "/api/v1/lineage"


def _named(url: str) -> dict[str, Any]:
    """OpenLineage's naming convention for objects and local files."""
    if storage.is_remote(url):
        bucket, key = storage.split(url)
        return {"namespace": bucket, "name": key or "/"}
    return {"namespace": "file", "name": url}


def _quality_facets(attempt: Attempt) -> dict[str, Any]:
    from openlineage.client.facet_v2 import data_quality_assertions_dataset as assertions
    from openlineage.client.facet_v2 import data_quality_metrics_input_dataset as metrics

    verdicts = [
        assertions.Assertion(
            assertion=rule.rule,
            success=rule.result == "PASS",
            severity="warn" if rule.on_fail == "warn" else "error",
        )
        for rule in attempt.rules
    ]
    return {
        "dataQualityAssertions": assertions.DataQualityAssertionsDatasetFacet(
            verdicts, producer=PRODUCER
        ),
        "dataQualityMetrics": metrics.DataQualityMetricsInputDatasetFacet(
            columnMetrics={},
            rowCount=attempt.rows.read,
            bytes=sum(file.size for file in attempt.files),
            fileCount=len(attempt.files),
            producer=PRODUCER,
        ),
    }


def _written(url: str, rows: int) -> Any:
    from openlineage.client.event_v2 import OutputDataset
    from openlineage.client.facet_v2 import output_statistics_output_dataset as statistics

    facet = statistics.OutputStatisticsOutputDatasetFacet(rowCount=rows, producer=PRODUCER)
    return OutputDataset(**_named(url), outputFacets={"outputStatistics": facet})


@dataclass
class OpenLineageChannel(Channel):
    settings: OpenLineage
    dataset: Dataset
    name = "openlineage"

    @cached_property
    def transport(self) -> Any:
        from openlineage.client.transport.http import ApiKeyTokenProvider, HttpConfig, HttpTransport

        url = urlsplit(self.settings.url.get_secret_value())
        # The client's own, relative endpoint would replace the last segment of the URL's path.
        path = f"{url.path.rstrip('/').removesuffix(ENDPOINT)}{ENDPOINT}"
        endpoint = url._replace(path=path).geturl()
        config = HttpConfig(url.geturl(), endpoint, timeout=TIMEOUT_SECONDS, retry={"total": 0})
        if key := self.settings.api_key:
            config.auth = ApiKeyTokenProvider({"api_key": key.get_secret_value()})
        return HttpTransport(config)

    def wants_event(self, attempt: Attempt) -> bool:
        return attempt.outcome in ("published", "blocked", "error")

    def transmit(self, notification: Notification) -> None:
        from openlineage.client.event_v2 import InputDataset, Job, Run, RunEvent, RunState

        attempt, dataset = notification.attempt, self.dataset
        assert attempt
        published, rows = attempt.outcome == "published", attempt.rows
        outputs = [_written(dataset.curated_url, rows.published)] if published else []
        if rows.quarantined + rows.held:
            outputs.append(_written(dataset.quarantine_url, rows.quarantined + rows.held))
        run = Run(str(identity(attempt)))
        job = Job(self.settings.namespace, f"gate.{dataset.name}")
        folder = dataset.project.locate(RawPattern(dataset.raw).base)  # As its producer names it.
        raw = InputDataset(**_named(folder), inputFacets=_quality_facets(attempt))
        ending = RunState.COMPLETE if published else RunState.FAIL
        for state, at, tables in [
            (RunState.START, attempt.started, {}),
            (ending, attempt.finished or attempt.started, {"inputs": [raw], "outputs": outputs}),
        ]:
            common: dict[str, Any] = {"run": run, "job": job, "producer": PRODUCER, **tables}
            self.transport.emit(RunEvent(eventType=state, eventTime=at.isoformat(), **common))
