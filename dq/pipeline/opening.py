"""Opens a date's files as one source, here or on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from dq import ingest
from dq.ingest.options import Corrections, ReadOptions
from dq.parallel import Cluster, Executor, call_on
from dq.source import Source
from dq.storage import FileInfo


@dataclass(frozen=True)
class Opening:
    files: Sequence[FileInfo]
    options: ReadOptions
    corrections: Corrections

    def here(self) -> Source:
        return ingest.open_files(self.files, self.options, self.corrections)

    def on(self, executor: Executor) -> Source:
        if not isinstance(executor, Cluster):
            return self.here()
        from dq.ingest.assembly import assemble
        from dq.ingest.formats import open_file

        # With no room to keep rows, what comes back says only where they are.
        tables = list(executor.map(partial(open_file, options=self.options, room=0), self.files))
        return call_on(
            executor, partial(assemble, tables, self.options, self.files, self.corrections)
        )
