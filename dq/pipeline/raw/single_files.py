"""Under `unit: file`, which partition each of a date's files is."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import count

from dq import storage
from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt, FileRecord
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import Namesakes, may_be_one, root
from dq.lake.ledger.summary import Dated, has_come, last_done, last_files
from dq.pipeline.raw.delivery import Pairing
from dq.pipeline.raw.listing import below_base
from dq.pipeline.raw.twins import is_twin
from dq.storage import FileInfo


def of_date(
    dataset: Dataset, day: date, files: Sequence[FileInfo], dated: Dated, contents: Contents
) -> dict[Partition, list[FileInfo]]:
    """A file that is changed, compressed or moved stays the partition that it was."""
    whole, present = Partition.of(day), {dataset.project.relative(f.url): f for f in files}
    standing = last_done(dated.get(whole, []), "published", "retracted")
    had = {at: last_files(each) for at, each in dated.items() if at.unit == "file"}
    had |= {whole: standing.files} if standing else {}
    owners = {record.name: at for at in had for record in had[at]}
    found = {name: owners[name] for name in present if name in owners}
    # A file that is moved may equal a copy that has gone too. It is the one that has the rows.
    likeliest = sorted(had, key=lambda at: (not last_done(dated[at], "published"), at))
    gone = [record for at in likeliest for record in had[at] if record.name not in present]
    kin = Namesakes(owners)
    for name in [name for name in present if name not in found]:
        others = kin.of(name)
        if any(o in present and is_twin(present[name], present[o], contents) for o in others):
            del present[name]
        elif old := next((record for record in gone if record.name in others), None):
            found[name] = owners[old.name]
            gone.remove(old)
    unknown = {name: file for name, file in present.items() if name not in found}
    if standing and unknown and _is_bundle(unknown, standing, contents):
        found |= dict.fromkeys(unknown, whole)
    for name, file in unknown.items():
        if name not in found and (old := _moved(dataset, name, file, gone, contents)):
            found[name] = owners[old.name]
            gone.remove(old)
    taken, by_partition = {at for at in dated if has_come(dated[at])}, defaultdict(list)
    for name, file in present.items():
        if name not in found:
            own = dataset.pattern.name_within_date(below_base(dataset, file))
            ids = (Partition.of_file(day, f"{own}~{n}" if n > 1 else own) for n in count(1))
            taken.add(found.setdefault(name, next(at for at in ids if at not in taken)))
        by_partition[found[name]].append(file)
    return dict(by_partition)


def _is_bundle(unknown: dict[str, FileInfo], standing: Attempt, contents: Contents) -> bool:
    """Whether a whole date's files were put into one zip, or taken out of it."""
    return Pairing(unknown, standing.files, contents).as_bundle()


def _moved(
    dataset: Dataset, name: str, file: FileInfo, gone: Sequence[FileRecord], contents: Contents
) -> FileRecord | None:
    """Where every file counts, an equal one under another name is a new one."""
    near = [old for old in gone if may_be_one(name, old.name)]
    if dataset.files == "all":
        near = [old for old in near if has_same_base(name, old.name)]
    if not near:
        return None
    content = contents.of_file(file)
    storage.release_copies([file])
    return next((old for old in near if contents.of(old.sha256) == content), None)


def has_same_base(one: str, other: str) -> bool:
    return root(one).rpartition("/")[2] == root(other).rpartition("/")[2]
