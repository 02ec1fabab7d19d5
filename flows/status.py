"""The project's one artifact: where each dataset stands now. It is changed in place."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.objects import ArtifactCollection

from dq.config import Project, serving
from dq.flows import markdown
from dq.flows.links import Links, latest_artifacts, status_key
from dq.flows.markdown import code, item, literal, page, plain, prose, section
from dq.notify import audits
from dq.notify.wording import command
from dq.operations.standing import STATES, TROUBLE, Standing, about, standing
from dq.operations.watch import AUDIT, audit_name, audit_standing


@dataclass(frozen=True)
class Entry:
    name: str
    state: str
    text: str


def _entry(config_path: str, found: Standing) -> Entry:
    since = f", since {found.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if found.since else ""
    is_audit = found.dataset.startswith(AUDIT)
    state = audits.RESULTS.get(found.state, found.state) if is_audit else found.state
    lines = [f"**{plain(found.dataset)}: {state}**{since}"]
    if is_audit or found.state == "broken" or not found.open:
        lines.append(prose(found.detail))
    if found.open and not is_audit:
        links = Links(config_path, found.dataset)
        for each in found.named:
            forms = markdown.links(links.for_date(each))
            lines.append(literal(about(each)) + (forms and f": {forms}"))
        if more := len(found.open) - len(found.named):
            lines.append(f"and {more:,} more: {code(command('status', found.dataset))}")
    if found.command:
        lines.append(f"Next: {code(found.command)}")
    return Entry(found.dataset, found.state, item(*lines))


def shown(config_path: str) -> list[Entry]:
    with suppress(httpx.HTTPError):
        return _entries_of(_stored(config_path))
    return []


def show_all(config_path: str, standings: Sequence[Standing], before: Sequence[Entry] = ()) -> None:
    """`before` are the entries from before `standings` were read. A run's newer one is kept."""
    with suppress(httpx.HTTPError):  # The watchdog's next round tries again.
        found, stored = [_entry(config_path, each) for each in standings], _stored(config_path)
        newer = {each.name: each for each in _entries_of(stored) if before and each not in before}
        _write(config_path, [newer.get(each.name, each) for each in found], stored)


def show_one(project: Project, changed: Standing) -> None:
    """The others keep their entries, so that a run does not read every dataset's ledger."""
    with suppress(httpx.HTTPError):
        entry, stored = _entry(project.path, changed), _stored(project.path)
        known = {each.name: each for each in [*_entries_of(stored), entry]}
        entries = [
            known.get(name) or _entry(project.path, standing(dataset))
            for name, dataset in project.datasets.items()
        ] + [
            known.get(audit_name(audit)) or _entry(project.path, audit_standing(audit))
            for audit in project.audits.values()
        ]
        _write(project.path, entries, stored)


def _stored(config_path: str) -> ArtifactCollection | None:
    return latest_artifacts([key := status_key(config_path)]).get(key)


def _worst_first(name: str, state: str) -> tuple[int, str]:
    return STATES.index(state), name


def _entries_of(stored: ArtifactCollection | None) -> list[Entry]:
    """The metadata has each one's state, and the text has their items in the same order."""
    if not stored or not stored.metadata_:
        return []
    states = sorted(stored.metadata_.items(), key=lambda each: _worst_first(*each))
    texts = [text.partition("\n\n")[0] for text in str(stored.data).split("\n- ")[1:]]
    return [Entry(*state, text) for state, text in zip(states, texts, strict=True)]


def _write(config_path: str, entries: Sequence[Entry], stored: ArtifactCollection | None) -> None:
    entries = sorted(entries, key=lambda entry: _worst_first(entry.name, entry.state))
    troubled = [entry for entry in entries if entry.state in TROUBLE]
    title = f"{len(troubled) or 'None'} of {len(entries)} in trouble"
    report = markdown.links({"Report": serving.report_url(config_path)})
    text = page(
        title,
        f"As of {datetime.now(UTC):%Y-%m-%d %H:%M} UTC. {report}",
        "\n".join(f"- {entry.text}" for entry in troubled),
        section("Not in trouble", (entry.text for entry in entries[len(troubled) :])),
    )
    names = plain(", ".join(entry.name for entry in troubled[:5]))
    content = ArtifactUpdate(
        data=text,
        description=f"{title}: {names}" if troubled else title,
        metadata_={entry.name: entry.state for entry in entries},
    )
    with get_client(sync_client=True) as client:
        if stored:
            client.update_artifact(stored.latest_id, content)
        else:
            key = status_key(config_path)
            client.create_artifact(ArtifactCreate(key=key, type="markdown", **dict(content)))
