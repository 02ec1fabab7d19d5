"""Which partitions a person means by a date, an hour, or a date and a file."""

from dq.config import Dataset
from dq.core.errors import BadRequest, did_you_mean
from dq.core.partition import Partition
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.counted import counting
from dq.lake.ledger.file_names import stem
from dq.lake.ledger.summary import has_come, last_files
from dq.notify.wording import last_few
from dq.pipeline.raw.discovery import partitions_near


def named(
    dataset: Dataset,
    given: Partition,
    file: str | None = None,
    ledger: Ledger | None = None,
    with_expected: bool = False,
) -> list[Partition]:
    """A bare date names all that it has, or else itself. An hour need not have come."""
    ledger, whole = ledger or Ledger(dataset), given.whole
    dated, raw = counting(dataset, ledger, given.date), partitions_near(dataset, whole, ledger)
    names = {at: [each.name for each in last_files(attempts)] for at, attempts in dated.items()}
    for at, files in raw.items():
        names[at] = [dataset.project.relative(each.url) for each in files]
    units = {at.unit for at in names if at in raw or has_come(dated[at])} or {dataset.unit}
    if whole in dated and dated[whole][-1].outcome == "skipped":  # It has handed its files on.
        del names[whole]
    if given.unit == "file" and given in names and not file:
        return [given]
    if file or given.unit == "file":
        return [_file(dataset, whole, file or given.file, names)]
    if given.unit == "hour":
        if "hour" not in units:
            raise BadRequest(f"{dataset.name} is not gated by hour on {whole}; give just the date")
        return [given]
    hours = Partition.hours_of(given.date, dataset.timezone) if "hour" in units else []
    if with_expected and not names and units == {"file"}:
        raise BadRequest(f"{dataset.name} has no file for {whole}, and each is judged alone")
    return sorted({*names, *(hours if with_expected else ())}) or [whole]


def _file(
    dataset: Dataset, whole: Partition, wanted: str, names: dict[Partition, list[str]]
) -> Partition:
    """By its path, or the end of that: as it is now, as it first was, or without compression."""
    files = {at: [*names[at], at.file] for at in names if at.unit == "file"}
    path = dataset.project.relative(wanted).removeprefix("./")
    for matches in (
        lambda own: path in own[:-1],
        lambda own: path == own[-1],
        lambda own: any(f"/{stem(name)}".endswith(f"/{stem(path)}") for name in own),
    ):
        if len(found := [at for at, own in files.items() if matches(own)]) == 1:
            return found[0]
        if found:
            ids = last_few([at.argument for at in found])
            raise BadRequest(f"{wanted} could be any of {ids}; name one of those in full")
    if names and not files:
        raise BadRequest(f"{dataset.name} is not gated by file on {whole}; name no file")
    hint = did_you_mean(wanted, (at.file for at in files)) or f"see `dq status {dataset.name}`"
    raise BadRequest(f"{dataset.name} has no file {wanted} that is a partition of {whole}; {hint}")
