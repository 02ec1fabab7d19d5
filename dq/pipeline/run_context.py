"""What the attempts of one run share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from dq import dqdl
from dq.config import Dataset, Project
from dq.config.subject import Checked
from dq.core.errors import ConfigError, NotFound
from dq.core.records import Trigger
from dq.dqdl import Ruleset
from dq.engine import ScanExecutor
from dq.engine.diagnosis import require_runnable
from dq.lake import Lake
from dq.lake.ledger.repairs import Corrections
from dq.pipeline.references import References
from dq.rules import plugins, rulesets


@dataclass(frozen=True)
class Request:
    trigger: Trigger = "run"
    run_url: str | None = None
    drop_missing: bool = False  # Whether the rows of expired files may leave curated.
    proposed: Corrections = field(default_factory=dict)  # For a dry run: as if they were stored.
    # As a survey has just read it. In a bucket, reading it again costs requests.
    lake: Lake | None = field(default=None, compare=False, repr=False)


@dataclass
class RunContext:
    """It serves one subject, and reads rules and references again only when they change."""

    request: Request = Request()
    executor: ScanExecutor = field(default_factory=ScanExecutor)
    references: References = field(default_factory=References)
    attempt: ExitStack = field(default_factory=ExitStack)  # Frees what the present one holds.
    _rulesets: dict[tuple[str, ...], Ruleset] = field(default_factory=dict)

    def ruleset(self, subject: Checked) -> Ruleset:
        texts = tuple(_rules_text(subject, index) for index in range(len(subject.rules)))
        if texts not in self._rulesets:
            load_plugins(subject.project)
            parsed = dqdl.combine(map(rulesets.parse, texts, subject.rules))
            self._rulesets[texts] = require_runnable(parsed, tuple(subject.references))
        return self._rulesets[texts]


@contextmanager
def executor_of(dataset: Dataset, scheduler: str | None = None) -> Iterator[ScanExecutor]:
    """This machine, or the cluster that `dask:` names. Its package registers how to connect."""
    if not (address := scheduler or dataset.project.scheduler_of(dataset)):
        yield ScanExecutor()
        return
    from importlib.metadata import entry_points

    connected = entry_points(group="dq.executors")["dask"].load()
    place = dataset.place_of("dask") if dataset.dask else dataset.project.place_of("dask")
    with connected(address, place) as executor:
        yield executor


def load_plugins(project: Project) -> None:
    for index, name in enumerate(project.plugins):
        plugins.load(name, project.folder, project.place_of("plugins", index))


def _rules_text(subject: Checked, index: int) -> str:
    try:
        return rulesets.read_text(url := subject.project.locate(subject.rules[index]))
    except NotFound:
        place = subject.place_of("rules", index)
        raise ConfigError(f"{place}: no rules file {url}; create it or fix the path") from None
