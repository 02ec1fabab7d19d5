"""The steps that change raw."""

import gzip
import os
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

from support.feeds import any_row, good_row, some_rows
from support.machine.bench import BY_DATE, BY_HOUR, DAYS, Bench
from support.machine.steps import step
from support.model import File, Malformed

from dq.lake import Lake

HOURS = ("00", "23")  # They touch the dates before and after.


class Deliveries(Bench):
    def begin(self):
        self.copied = set()  # The notes of files that were ever copied, or compressed.
        self.texts = set()
        for day in DAYS[:2]:
            rows = [good_row(self.rng) for _ in range(self.rng.randint(1, 4))]
            self.put(day, [[*rows, Malformed(good_row(self.rng))] if day == DAYS[1] else rows])

    def a_place(self, day, label):
        hour = self.rng.choice(HOURS)
        return day if self.partitions.is_dated else None, f"{hour}-{label}"

    def a_file(self):
        place = self.pick(self.partitions.files)
        return place, self.partitions.files[place]

    def owner(self, place):
        owners = (p for p, files in self.model.raw.items() if place[1] in files)
        return next(p for p in owners if self.partitions.place(p, place[1]) == place)

    def a_moment(self, day=None):
        """Many are equal, so that names settle ties."""
        start = datetime.combine((day or self.pick(DAYS)).date, time(), UTC)
        return start + timedelta(seconds=self.rng.choice([0, 0, 1, 43200, 86399]))

    def path(self, place):
        folder = self.project.folder / "raw" / (f"dt={place[0]}" if place[0] else "")
        return folder / self.partitions.paths[place]

    def store(self, place, file, packed=False):
        if place in self.partitions.files:
            self.path(place).unlink()
        hour = f"{place[1][:2]}/" if self.project.settings["raw"] == BY_HOUR else ""
        self.partitions.paths[place] = hour + place[1] + self.spelling.suffix + ".gz" * packed
        self.partitions.files[place], content = file, file.text.encode()
        (path := self.path(place)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(content, mtime=0) if packed else content)
        os.utime(path, (file.modified.timestamp(),) * 2)
        rows = [("malformed", row) if isinstance(row, Malformed) else row for row in file.rows]
        print("  writes", place[0] or file.modified, path.name, file.number, rows)
        self.divide()

    def is_packed(self, place):
        return self.path(place).suffix == ".gz"

    def remove(self, place):
        print("  removes", *place)
        self.path(place).unlink()
        del self.partitions.files[place]
        self.divide()

    def header(self):
        return tuple(names[0] for names in self.names.values())

    def write(self, place, rows, day=None):
        number = next(self.numbers)
        # A file of mostly malformed records is refused as a whole.
        spoilt = [at for at, row in enumerate(rows) if at > 1 and isinstance(row, Malformed)][:1]
        rows = tuple(row if at in spoilt else tuple(row) for at, row in enumerate(rows))
        self.tally["malformed records"] += len(spoilt)
        note = self.a_repeated_note(place) or number
        notes = {c: 1000 * c + note + 0.5 * (c in self.fractional) for c in self.names}
        file = File(rows, tuple(notes.items()), number, header=self.header())
        file = self.spelling.written(file, older=3 + number % 4)
        while file.text in self.texts:
            file = replace(file, text=file.text + "\n")
        self.texts.add(file.text)
        self.store(place, replace(file, modified=self.a_moment(day)))

    def a_repeated_note(self, place):
        """Snapshots must often repeat a row, though two files of one date must not.

        Nor may a file with no date begin by chance like the last of its name.
        """
        day, name = place
        if not self.model.snapshot:
            return None
        if not day:
            had = [self.partitions.on(None), *self.partitions.last_files.values()]
            return None if any(name in files for files in had) else 1
        taken = {int(f.notes[0][1]) for n, f in self.partitions.on(day).items() if n != name}
        return min(set(range(1, 10)) - taken, default=None)

    def put(self, day, files, at_once=True, first=None):
        """In place of the date's files. A folder with no date keeps what it has."""
        for name in self.partitions.on(day):
            self.remove((day, name))
        first = 0 if self.partitions.is_dated else first or self.rng.randrange(3)
        places = [self.a_place(day, first + number) for number in range(len(files))]
        for place, rows in zip(places, files, strict=True):
            self.write(place, rows, day)
        owners = sorted({self.owner(place) for place in places}) if at_once else []
        for partition in self.rng.sample(owners, len(owners)):
            self.agree(self.gate(partition, "run"))
        return True

    def deliver_again(self, partition):
        """A repaired snapshot's records come again, on its own date or a later one."""
        files = [file.rows for _, file in sorted(self.model.raw[partition].items())]
        day = self.pick([each for each in DAYS if each >= partition.whole] or DAYS)
        self.put(day, files, first=100 * next(self.numbers))
        later = (each for each in self.model.raw if each.whole == day)
        self.tally["carried repairs"] += sum(len(self.model.carried(each)) for each in later)

    def put_some(self):
        return self.put(self.pick(DAYS), [some_rows(self.rng)])

    def with_a_new_row(self, rows):
        rows = list(rows) or [None]
        rows[self.rng.randrange(len(rows))] = any_row(self.rng)
        return rows

    @step(3, moves_files=True)
    def deliver(self):
        files = [some_rows(self.rng) for _ in range(self.rng.randint(1, 3))]
        return self.put(self.pick(DAYS), files, at_once=self.rng.random() < 0.75)

    @step(2, moves_files=True)
    def deliver_much_the_same(self):
        rows = [row for file in self.model.raw[self.pick()].values() for row in file.rows]
        return self.put(self.pick(DAYS), [self.with_a_new_row(rows)])

    @step(moves_files=True)
    def add_a_late_file(self):
        day = self.pick().whole
        self.write(self.a_place(day, f"late-{next(self.numbers)}"), some_rows(self.rng), day)
        return self.rng.random() < 0.5 or self.run()

    @step(moves_files=True)
    def change(self):
        place, file = self.a_file()
        self.write(place, self.with_a_new_row(file.rows))
        return True

    @step(moves_files=True)
    def shrink_or_empty(self):
        place, file = self.a_file()
        self.write(place, file.rows[: self.rng.randint(0, 2)])
        return True

    @step(moves_files=True)
    def grow(self):
        """As a file does that was read while it was being written."""
        place, file = self.a_file()
        is_shared = file.number in self.copied or file.text.endswith("\n\n")
        if is_shared or not file.rows or file.header != self.header():
            return False
        rows = (*file.rows, *(tuple(row) for row in some_rows(self.rng)[:2]))
        grown = replace(file, rows=rows, modified=self.a_moment())
        self.store(place, self.spelling.written(grown, older=3 + file.number % 4))
        self.texts.add(self.partitions.files[place].text)
        return self.rng.random() < 0.3 or self.run()

    @step(moves_files=True)
    def expire_a_file(self):
        """Some are all that their partition has."""
        if len(self.partitions.files) < 2:
            return False
        if len(self.model.raw[self.owner(place := self.a_file()[0])]) == 1 and self.unfinished:
            return False
        self.remove(place)
        return self.run()

    @step(moves_files=True)
    def replace_expired_files(self):
        """All of a partition's files expire, and then one comes under a new name."""
        files = self.model.raw[partition := self.pick()]
        rows = self.with_a_new_row(row for file in files.values() for row in file.rows)
        name = f"{min(files)[:2]}-late-{next(self.numbers)}"
        self.write(self.partitions.place(partition, name), rows)
        for name in files:
            self.remove(self.partitions.place(partition, name))
        return self.run()

    @step(moves_files=True)
    def move(self):
        """To another name, and perhaps another hour."""
        place, file = self.a_file()
        new = self.a_place(place[0], f"again-{next(self.numbers)}")
        if file.header != self.header():  # Only its own partition knows what its names meant.
            new = place[0], place[1][:2] + new[1][2:]
        self.store(new, file, self.is_packed(place))
        self.remove(place)
        return self.run()

    @step(2, moves_files=True)
    def copy(self):
        """Mostly within its date. Of two in one partition, the copy is then taken away."""
        place, file = self.a_file()
        day = self.rng.choice([place[0]] * 4 + [self.pick(DAYS)])
        new = self.a_place(day, f"again-{next(self.numbers)}")
        beside = self.partitions.on(new[0])
        singles = [n for n in beside if self.owner((new[0], n)).unit == "file" and n != place[1]]
        if singles and self.rng.random() < 0.2:
            new = new[0], self.pick(singles)
        is_like_another = new[0] != place[0] and any(
            each.notes[0][1] // 1 == file.notes[0][1] // 1 for each in beside.values()
        )
        is_repaired = any(rows for (_, f), rows in self.model.repairs.items() if f == file)
        if not file.rows or file.header != self.header() or is_like_another or is_repaired:
            return False
        self.copied.add(file.number)
        moment = self.a_moment() + timedelta(microseconds=next(self.numbers))
        is_alone = not new[0] or self.partitions.unit_of(new[0]) == "file"
        packed = self.rng.random() < 0.3 if is_alone else self.is_packed(place)
        self.store(new, replace(file, modified=moment), packed)
        self.run()
        if self.model.has_a_copy(self.owner(new)):
            self.remove(new)
        return True

    @step(moves_files=True)
    def resend_with_more(self):
        """A file that overlaps another of its date is blocked, be that in its partition or not."""
        day, rows = self.pick(DAYS), [(key, 1, 5) for key in (1, 2, 3)]
        if self.model.snapshot or self.partitions.unit_of(day) != "file":
            return self.put(day, [rows])
        first, second = (self.a_place(day, f"part-{next(self.numbers)}") for _ in range(2))
        self.write(first, rows, day)
        self.agree(self.gate(self.owner(first), "run"))
        file = self.partitions.files[first]
        self.copied.add(file.number)
        longer = replace(file, rows=(*file.rows, (4, 1, 6)))
        self.store(second, self.spelling.written(longer, older=3 + file.number % 4))
        has_rows = not all(map(self.model.is_erased, rows))
        self.agree(self.gate(self.owner(second), "run"), overlaps=has_rows)
        self.remove(second)
        return True

    @step(moves_files=True)
    def compress_or_unpack(self):
        place, file = self.a_file()
        self.copied.add(file.number)
        self.store(place, file, not self.is_packed(place))
        return self.run()

    @step(moves_files=True)
    def rename_a_column(self):
        self.names[self.pick(self.names)].insert(0, f"n{next(self.numbers)}")
        self.declare_columns()
        return self.put_some()

    @step(moves_files=True)
    def widen_a_column(self):
        self.fractional.add(self.pick(self.names))
        return self.put_some()

    @step(moves_files=True)
    def reuse_a_name(self):
        names = self.names[self.pick(self.names)]
        if len(names) < 2 or len(self.names) > 2 or self.unfinished:
            return False
        if names[0] not in Lake(self.dataset).registry().stored_types():
            return False
        self.names[len(self.names)] = [names.pop()]
        self.declare_columns()
        # In a file that was never published, nothing could tell which column the name means.
        for partition, files in list(self.model.raw.items()):
            if self.partitions.published_files(partition) != files:
                for name, file in files.items():
                    self.write(self.partitions.place(partition, name), file.rows)
        return self.put_some()

    def set_unit(self, unit):
        """For a folder with no date, what a name that is used again means."""
        print("  sets", unit)
        if self.partitions.is_dated:
            self.partitions.unit = unit
            self.configure(unit=unit)
        else:
            self.partitions.same_name = unit
            self.configure(same_name=unit)
        self.divide()

    def units(self):
        """The first is the one under which a block can gather files."""
        if not self.partitions.is_dated:
            return ["corrects", "new"]
        has_hours = self.project.settings["raw"] != BY_DATE
        return ["day", *["hour"] * has_hours, *["file"] * (not self.model.snapshot)]

    @step(moves_files=True)
    def change_the_unit(self):
        now = self.partitions.unit if self.partitions.is_dated else self.partitions.same_name
        self.set_unit(self.pick(set(self.units()) - {now}))
        return self.rng.random() < 0.5 or self.run()

    @step(moves_files=True, is_cut_short=True)
    def hand_over_a_block(self):
        """A bad file blocks what it has joined, and then a setting makes it a partition."""
        (whole, *others), bad = self.units(), [(1, 1, -1), (2, 1, -1), (None, 1, 4)] * 3
        days = [day for day in DAYS if all(p == day for p in self.model.raw if p.whole == day)]
        if self.partitions.is_dated and not days:
            return False
        self.set_unit(whole)
        place = self.a_file()[0]
        if self.partitions.is_dated:
            place = self.a_place(self.pick(days), f"bad-{next(self.numbers)}")
        self.write(place, bad)
        self.agree(self.gate(self.owner(place), "run"))
        self.set_unit(self.pick(others))
        self.finish_what_was_cut_short()
        if self.rng.random() < 0.5:
            self.kill_a_handover()
        return self.rng.random() < 0.3 or self.run()
