"""Finishes the retractions, rebuilds and erasures that a crash has cut short."""

from contextlib import suppress
from datetime import UTC, datetime

from dq.core.errors import BadRequest, ConfigError
from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger import erasures


def resume(lake: Lake) -> list[str]:
    """Says what it has finished."""
    found, cut_short = list[str](), settle(lake)
    if not (cut_short or erasures.unfinished(lake.dataset)):
        return found
    from dq.pipeline.erasure import sweep  # Every run starts here.
    from dq.pipeline.undo import rebuild, retraction

    for claim in (claim for claim in cut_short if claim.trigger == "retract"):
        retraction.retract(lake, claim.partition, claim.by or "", claim.reason or "")
        found.append(f"the retraction of {claim.partition}")
    if claims := [claim for claim in cut_short if claim.trigger == "rebuild"]:
        with suppress(BadRequest, ConfigError):  # The lake is as it was, and `dq rebuild` says why.
            if not rebuild.rebuild(lake, claims[0].by or "", claims[0].reason or "").refused:
                found.append("the rebuild")
        abandon(lake, claims)
    if erasures.unfinished(lake.dataset):
        sweep.finish(lake)
        found.append("an erasure")
    return found


def settle(lake: Lake) -> list[Attempt]:
    """Completes the records of those whose commit has landed, and returns the others."""
    cut_short = []
    days = (day for day, each in lake.ledger.summaries().items() if each.is_unfinished)
    for partition, (*_, latest) in lake.ledger.on(*days).items():
        if latest.undoes and latest.state in ("claimed", "prepared"):
            lake.catch_up(partition)
            if lake.curated.published_attempt(partition) != latest.number:
                cut_short.append(latest)
    return cut_short


def abandon(lake: Lake, claims: list[Attempt]) -> None:
    """Those that are still their date's last, so that they are not tried for ever."""
    from dq.lake.maintenance import end_attempt

    for claim in claims:
        partition = claim.partition
        if len(lake.ledger.attempts(partition)) == claim.number:
            end_attempt(lake, partition, claim.number, datetime.now(UTC))
            if lake.curated.published_attempt(partition) != claim.number:
                lake.ledger.save(claim.but(state="abandoned"))
