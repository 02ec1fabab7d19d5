"""`dq land`: a Kafka topic's new records, as files in raw. Nothing else writes there."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from dq import notify
from dq.config import load
from dq.core.errors import ConfigError, DqError, unexpected

if TYPE_CHECKING:
    from dq.operations.land.drain import Landed


def land(
    config: str,
    name: str,
    on_deliveries: Callable[[Sequence[notify.Delivery]], None],
    run_url: str | None = None,
    new_topic: bool = False,
) -> "Landed":
    """A topic that is not landed expires, so the dataset's routes are told of any failure.

    With `new_topic`, a topic that is not the one landed so far is read from its beginning.
    """

    def alert(cause: object) -> None:
        on_deliveries(notify.report_failure(config, name, f"dq land: {cause}", run_url))

    try:
        dataset = load(config).dataset(name)
        if not dataset.stream:
            example = "stream: {kafka: {bootstrap.servers: 'broker:9092'}, topic: NAME}"
            raise ConfigError(f"{dataset.place_of()}: {name} has no topic; add `{example}`")
        if not find_spec("confluent_kafka"):
            raise ConfigError("to read Kafka, run: pip install 'dq-gate[kafka]'")
        dataset.project.require_routes(name)
        from dq.operations.land.drain import drain

        return drain(dataset, dataset.stream, alert, new_topic)
    except Exception as error:
        alert(error if isinstance(error, DqError) else unexpected(error))
        raise
