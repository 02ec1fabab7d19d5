"""The pipeline's steps as Prefect tasks, chained so that the graph shows the branch taken."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from prefect import Task, allow_failure, task
from prefect.assets import Asset, AssetProperties, materialize
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import AssetContext
from prefect.states import Completed

from dq import storage
from dq.config import Dataset
from dq.flows.states import error_state, state_of
from dq.pipeline.attempt import Step
from dq.pipeline.failure import FAILURES

T = TypeVar("T")

# By default Prefect hashes a task's inputs, and a profile may have it store results or retry.
PLAIN: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False, "retries": 0}


class Job:
    """A call for a task to make. Prefect sees neither its arguments, result nor exception."""

    def __init__(self, call: Callable[[], Any], state_of: Callable[[Any], State]) -> None:
        self.call, self.state_of = call, state_of
        self.result: Any = None
        self.error: BaseException | None = None


def perform(job: Job) -> State:
    try:
        job.result = job.call()
    except FAILURES as error:
        job.error = error
        return error_state(error)
    return job.state_of(job.result)


def asset(dataset: Dataset, area: str, url: str) -> Asset:
    # Keys allow neither wildcards nor percent signs.
    scheme, place = url.split("://", 1) if storage.is_remote(url) else ("file", url)
    path = quote(place.partition("{")[0], safe="/=").replace("%", "-")
    key = f"{scheme}://{path[-400:]}"
    return Asset(key=key, properties=AssetProperties(name=f"{dataset.name} ({area})"))


class Chain:
    """Runs calls as tasks, each after the one before."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._last: State | None = None
        self._tasks: dict[str, Task] = {}
        self._run_name = ""
        self._raw = asset(dataset, "raw", dataset.project.locate(dataset.raw))
        curated = asset(dataset, "curated", dataset.curated_url)
        quarantine = asset(dataset, "quarantine", dataset.quarantine_url)
        self._writes = {"publish": curated, "quarantine": quarantine}

    def run(
        self,
        name: str,
        call: Callable[[], T],
        about: object = "",
        state_of: Callable[[T], State] = lambda result: Completed(),
    ) -> T:
        job = Job(call, state_of)
        self._run_name = f"{name} {about}".strip()
        before = [allow_failure(self._last)] if self._last else None
        self._last = self._task(name)(job, wait_for=before, return_state=True)
        if job.error:
            raise job.error
        return job.result

    def step(self, about: str) -> Step:
        """Makes each of an attempt's steps a task of the step's name."""

        def step(work: Callable[..., Any], /, *values: Any) -> Any:
            if work.__name__ != "hold":
                return self.run(work.__name__, partial(work, *values), about)
            # The task is red, as its date is blocked, but quarantine was written all the same.
            held = self.run("hold", partial(work, *values), about, lambda one: state_of([one]))
            self.record("quarantine")
            return held

        return step

    def record(self, name: str) -> None:
        """Say that a step's asset was written, with no task of that name."""
        written = {self._writes[name]}
        context = AssetContext(downstream_assets=written, direct_asset_dependencies={self._raw})
        context.emit_events(Completed())

    def _task(self, name: str) -> Task:
        if name not in self._tasks:
            options = {"name": name, "task_run_name": lambda: self._run_name, **PLAIN}
            if name in self._writes:
                decorate = materialize(self._writes[name], asset_deps=[self._raw], **options)
                self._tasks[name] = decorate(perform)
            else:
                self._tasks[name] = task(**options)(perform)
        return self._tasks[name]
