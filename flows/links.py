"""Where an artifact can send its reader: to a form, the report or the project's status."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import (
    ArtifactCollectionFilter,
    ArtifactCollectionFilterKey,
    DeploymentFilter,
    DeploymentFilterName,
)
from prefect.client.schemas.objects import ArtifactCollection
from prefect.client.schemas.responses import DeploymentResponse
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.utilities.urls import url_for
from slugify import slugify

from dq.config import serving
from dq.core.records import Attempt
from dq.flows.connection import is_temporary
from dq.flows.forms import fields_of
from dq.operations.waive import blocking

FORMS = {  # The deployments that can settle a date, by its outcome.
    "blocked": ("reprocess", "waive", "retract"),
    "error": ("reprocess", "retract"),
    "missing": ("run", "retract"),
    "not_ready": ("run",),
    "published": ("reprocess", "retract"),
    "retracted": ("reprocess",),
    "skipped": (),
}


def run_url(run_id: UUID | str | None = None) -> str | None:
    return None if is_temporary() else url_for("flow-run", obj_id=run_id or flow_run.id)


def key_for(*words: object) -> str:
    return slugify(" ".join(map(str, words)))


def latest_artifacts(keys: Sequence[str]) -> dict[str, ArtifactCollection]:
    chosen = ArtifactCollectionFilter(key=ArtifactCollectionFilterKey(any_=list(keys)))
    with get_client(sync_client=True) as client:
        return {each.key: each for each in client.read_latest_artifacts(artifact_filter=chosen)}


def status_key(config_path: str) -> str:
    """From the path alone, so that a dq.yaml which cannot be read still has one."""
    path = Path(config_path).absolute()
    return key_for(path.parent.name, "status", hashlib.sha256(bytes(path)).hexdigest()[:6])


def status_url(config_path: str) -> str | None:
    if is_temporary() or not (found := latest_artifacts([key := status_key(config_path)])):
        return None
    return f"{get_current_settings().ui_url}/artifacts/artifact/{found[key].latest_id}"


class Links:
    """Of one dataset, by label. One that leads nowhere is None."""

    def __init__(self, config_path: str, dataset: str) -> None:
        self._config, self._dataset = config_path, dataset

    def for_date(self, attempt: Attempt) -> dict[str, str | None]:
        partition, actions = attempt.partition, FORMS[str(attempt.outcome)]
        actions = actions if attempt.number else actions[:1]  # The ledger has nothing to retract.
        forms = {action.title(): self._form(action, attempt) for action in actions}
        return forms | {"Report": serving.report_url(self._config, self._dataset, partition)}

    @cached_property
    def overview(self) -> dict[str, str | None]:
        return {"Every dataset": status_url(self._config)}

    def _form(self, action: str, attempt: Attempt) -> str | None:
        if not (found := self._deployments.get(f"{self._dataset}-{action}")):
            return None
        filled = found.parameters | ({} if action == "run" else fields_of(attempt.partition))
        if action == "waive" and (targets := blocking(attempt)):
            filled["rule"] = targets[0]
        return f"{url_for('deployment', found.id)}/run?parameters={quote(json.dumps(filled))}"

    @cached_property
    def _deployments(self) -> dict[str, DeploymentResponse]:
        if is_temporary():
            return {}
        names = [f"{self._dataset}-{action}" for action in set().union(*FORMS.values())]
        chosen = DeploymentFilter(name=DeploymentFilterName(any_=names))
        with get_client(sync_client=True) as client:
            return {each.name: each for each in client.read_deployments(deployment_filter=chosen)}
