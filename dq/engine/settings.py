"""What a run is given besides its data and rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.core.series import Point
from dq.engine.lookups import ScanExecutor
from dq.engine.tables import Reference

CHOICES = {"composite": ("column", "row"), "filtered": ("passed", "skipped")}


@dataclass(frozen=True)
class Options:
    references: Mapping[str, Reference] = field(default_factory=dict)
    now: datetime | None = None
    timezone: str = "UTC"  # That rules work in.
    composite: str = "column"
    filtered: str = "passed"  # What rows outside a `where` count as.
    history: Mapping[str, Sequence[float | Point]] = field(default_factory=dict)  # Oldest first.
    day: date | Partition | None = None  # What forecasts are for.
    anomaly_mode: str = "LINEAR"
    distributions: Mapping[str, Any] = field(default_factory=dict)  # The previous run's.
    # Rules that describe the date quarantine nothing, a rule that lacks history is warming up,
    # and history is looked up by series key only.
    gate: bool = False
    key: tuple[str, ...] = ()
    lenient: frozenset[str] = frozenset()  # Texts of rules whose failing rows are not quarantined.
    folder: str = ""  # What file rules' relative paths start from; by default the working one.
    executor: ScanExecutor = field(default_factory=ScanExecutor)

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (chosen := str(getattr(self, name)).lower()) not in choices:
                raise ConfigError(f'{name} is "{choices[0]}" or "{choices[1]}", not "{chosen}"')
            object.__setattr__(self, name, chosen)
