"""The keys of a snapshot's discarded records. To give up on a record is not to delete its row."""

from collections import defaultdict

from dq.core.source import Source, settled
from dq.pipeline.ingest import DateInputs
from dq.pipeline.rows.split import Split, Splitter


def discarded_keys(inputs: DateInputs, splitter: Splitter) -> Split:
    if not (inputs.discards and (shape := splitter.shape) and splitter.keeps_keys):
        return Split()
    positions = defaultdict(list)
    for discard in inputs.discards:
        positions[discard.file].append(discard.row)

    def search(raw: Source) -> Split:
        shards = inputs.reader.select(raw).source.shards
        return Split.total(
            splitter.keys_failed(batch.rows, batch.numbered().is_in(rows))
            for batch in (batch for shard in shards for batch in shard.read(shape.key))
            if (rows := positions.get(splitter.names[batch.file]))
        )

    return settled(inputs.reader.open(inputs.files, with_discards=True), search)
