"""The names under which a matched column can stand, in curated and in the records as they came."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dq.config import Dataset
from dq.ingest.options import folded
from dq.lake.ledger.erasures import Match
from dq.schema.identity import Identities
from dq.schema.model import Registry

if TYPE_CHECKING:
    from sqlglot import exp

Path = tuple[str, ...]  # A column of the files, and the fields below it.


@dataclass(frozen=True)
class Names:
    """All are folded."""

    columns: frozenset[str]  # After `select`.
    fields: frozenset[str]  # Also the files' columns and fields that they are made from.
    paths: frozenset[Path]  # Where the files have those values as they are.
    formulas: frozenset["exp.Expr"]  # The items of `select` that compute them instead.

    @classmethod
    def of_match(cls, dataset: Dataset, registry: Registry, match: Match) -> "Names":
        identities, given = Identities.of(registry), [match.column, *match.joined]
        owners = (identities.owner(name, match.schema_version) for name in given)
        present = [identities.name_of(n) or name for n, name in zip(owners, given, strict=True)]
        return cls.of(dataset, registry, present)

    @classmethod
    def of(cls, dataset: Dataset, registry: Registry, present: Iterable[str]) -> "Names":
        """With their aliases, and the former names that are not declared as other columns."""
        meant = dataset.read_options(registry).spellings()
        own = {folded(name) for name in present}
        own |= {folded(meant.get(name, name)) for name in own}
        own |= {alias for alias, name in meant.items() if folded(name) in own}
        identities = Identities.of(registry)
        numbers = {number for name, number in identities.numbers.items() if folded(name) in own}
        own |= {
            folded(name)
            for name, owners in identities.owners.items()
            if any(number in numbers for _, number in owners)
        } - set(dataset.read_options().spellings())
        sources = [source for name in own for source in _sources(dataset, name)]
        fields = own | {path[-1] for path, _ in sources}
        made = {name for name in own if not all(same for _, same in _sources(dataset, name))}
        items = select.items if (select := dataset.select_list()) else ()
        formulas = (item for item in items if folded(item.output_name) in made)
        paths = (path for path, same in sources if same)
        return cls(frozenset(own), frozenset(fields), frozenset(paths), frozenset(formulas))


def _sources(dataset: Dataset, name: str) -> Iterator[tuple[Path, bool]]:
    """What a result of `select` is made from, and whether it has that very value."""
    if not (select := dataset.select_list()):
        yield (name,), True
        return
    from sqlglot import exp

    named = [i.unalias() for i in select.items if not i.is_star and folded(i.output_name) == name]
    for node in named:
        choices = node.expressions if node.name.lower() == "coalesce" else [node]
        for found in node.find_all(exp.Column, exp.Dot):
            if not isinstance(found.parent, exp.Dot):
                yield _path(found), any(found is choice for choice in choices)
    for star in (item for item in select.items if item.is_star and not named):
        yield (*(() if isinstance(star, exp.Star) else _path(star)), name), True


def _path(node: "exp.Expr") -> Path:
    from sqlglot import exp

    if isinstance(node, exp.Dot):
        return (*_path(node.this), *_path(node.expression))
    parts = node.parts if isinstance(node, exp.Column) else [node]
    return tuple(folded(part.name) for part in parts if not isinstance(part, exp.Star))
