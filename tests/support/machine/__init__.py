"""Drives a real lake and the model with the same steps, and compares them after each."""

import random
import tempfile
from collections import Counter

from support.grouped import maybe_in_groups
from support.machine.commands import Commands
from support.machine.steps import STEPS
from support.machine.upkeep import Upkeep

from dq.lake import Lake
from dq.operations.verify import verify

UNITS = ("day", "hour", "file", "folder")  # The last is by file, with no date in the pattern.
STEPS_A_LAKE = 70
LEADS_TO = {"carried repairs": "discard", "deleted rows": "deliver"}  # An event, and its step.


class Machine(Commands, Upkeep):
    def take(self, name):
        print(name)
        if STEPS[name].moves_files:
            self.finish_what_was_cut_short()
        if getattr(self, name)():
            self.tally.update([name, "steps"])
            self.the_lake_equals_the_model()
            if self.dataset.deletion_vectors:
                files = Lake(self.dataset).curated.table.whole_files()
                self.tally["steps that end with a vector"] += any(file.vector for file in files)
            if STEPS[name].is_cut_short or self.rng.random() < 0.2:  # It costs as much as a step.
                assert not (found := verify(self.dataset)), found
        elif STEPS[name].is_cut_short:
            self.the_lake_equals_the_model()


def drive(feed, seed, count, envelope=None, unit=None, **settings):
    """At least so many steps on one new lake after another, until each kind has taken effect.

    `unit` is the one that each lake begins with.
    """
    rng, tally = random.Random(f"{feed} {seed}"), Counter()
    units = [each for each in UNITS if (feed, each) != ("snapshots", "file")]
    wanted = {*STEPS, "published", "blocked", "malformed records"}
    wanted |= {"deleted rows"} if feed in ("changes", "snapshots") else set()
    wanted |= {"carried repairs"} if feed == "snapshots" else set()
    while tally["steps"] < count or wanted - set(+tally):
        assert tally["steps"] < count + 400, f"these never happened: {wanted - set(+tally)}"
        with tempfile.TemporaryDirectory(prefix="dq-test-") as folder, maybe_in_groups(rng):
            first = unit if unit in units else rng.choice(units)
            machine = Machine(folder, rng, feed, envelope, first, settings, tally)
            machine.begin()
            for _ in range(STEPS_A_LAKE):
                lacking = wanted - set(+tally)
                if tally["steps"] >= count and not lacking:
                    break
                lacking |= {LEADS_TO[each] for each in lacking & LEADS_TO.keys()}
                weights = [step.weight + 30 * (name in lacking) for name, step in STEPS.items()]
                machine.take(*rng.choices(list(STEPS), weights))
    return tally
