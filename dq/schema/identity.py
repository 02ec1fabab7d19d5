"""A column's identity: a number that stays the same through renames and changes of type."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from dq.schema.model import Registry


@dataclass(frozen=True)
class Identities:
    """Columns are numbered as they first appear. Versions are only added, so no number changes."""

    numbers: dict[str, int] = field(default_factory=dict)  # By present name.
    # For every name there has been: each version that gave it to a column, and that column.
    owners: dict[str, list[tuple[int, int]]] = field(default_factory=dict)

    @classmethod
    def of(cls, registry: Registry) -> "Identities":
        found = cls()
        for version in registry.versions:
            for old, new in version.renamed.items():
                if old in found.numbers and new not in found.numbers:
                    found.numbers[new] = found.numbers.pop(old)
            for column in version.fields:
                found.numbers.setdefault(column.name, len(found.numbers) + 1)
            # A frozen schema is renamed in place, so its former names stand only in `renamed`.
            former = {old: new for old, new in version.renamed.items() if old not in found.owners}
            for name, now in (former | {name: name for name in found.numbers}).items():
                owners, number = found.owners.setdefault(name, []), found.numbers[now]
                if not owners or owners[-1][1] != number:
                    owners.append((version.number, number))
        return found

    def owner(self, name: str, version: int) -> int | None:
        """The column that a name stood for under a version, or else the first to take it."""
        owners: Sequence[tuple[int, int]] = self.owners.get(name, ())
        taken = [number for since, number in owners if since <= version]
        return taken[-1] if taken else next((number for _, number in owners), None)

    def name_of(self, number: int | None) -> str | None:
        return next((name for name, own in self.numbers.items() if own == number), None)


def names_on(
    registry: Registry, day: date, judged_under: int | None = None
) -> list[tuple[str, str]]:
    """The names that columns had in a date's time and have lost since, with their present ones.

    Older columns come first, and of one column the later name.
    `judged_under` is the version that the date was published under, if it was.
    """
    identities, names = Identities.of(registry), []

    def precedes(number: int) -> bool:
        since = registry.versions[number - 1].since
        return since is None or day < since or (judged_under or number) < number

    for version in reversed(registry.versions):
        for old in version.renamed:
            reused = [taken for taken, _ in identities.owners[old] if taken > version.number]
            if precedes(reused[0]) if reused else judged_under or precedes(version.number):
                names.append((identities.owner(old, version.number - 1) or 0, old))
    names.sort(key=lambda named: named[0])
    return [(old, new) for n, old in names if (new := identities.name_of(n) or old) != old]
