"""The Choice as a step: gathers the facts that the pure function needs."""

from dq import gate
from dq.lake.table import rows_in
from dq.pipeline.work import Work


def choose(work: Work) -> bool:
    """True to publish."""
    attempt, dataset, curated = work.attempt, work.dataset, work.lake.curated
    if work.split and (not attempt.causes or not attempt.rows.read):
        if attempt.rows.read:
            attempt.withdrawn = curated.withdrawn(
                work.day, work.split.passed, work.shape, work.executor
            )
        critical = {n.casefold() for n, t in dataset.column_scores.items() if t.on_miss == "block"}
        facts = gate.Facts(
            attempt,
            curated_rows=rows_in(curated.files_of(work.day)) if attempt.withdrawn else 0,
            discarded=len(work.discards),
            critical_columns=frozenset(
                n for n in attempt.column_scores if n.casefold() in critical
            ),
        )
        attempt.causes = gate.choose(facts, dataset.gate)
    attempt.outcome = "blocked" if attempt.causes else "published"
    return attempt.outcome == "published"
