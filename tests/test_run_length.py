"""A harness's row whose change depends on how long it runs."""

import random

import pytest
from support import commit, write

from abstat.formats.builder import RecordBuilder
from abstat.measure.commands.long_runs import long_runs_differ
from abstat.model.pacing import Pacing
from abstat.model.specs import ToolRow
from abstat.tools.harness import Command, Harness, Results
from abstat.tools.known import TOOLS
from abstat.tools.protocol import Listing

PACING = Pacing()
FIRST_PHASE = 0.1  # seconds


class TwoPhases(Harness):
    """The file `costs` has an iteration's cost at first, and later."""

    def list_rows(self, text, revision):
        row = ToolRow(name="row", program="/bin/sh", directory=str(revision.folder), selector="")
        return Listing(rows=[row])

    def command(self, rows, work, scratch):
        phases = 1 if work.seconds < FIRST_PHASE else 2
        script = f"echo {work.seconds}; head -{phases} costs"
        return Command([rows[0].program, "-c", script])

    def read(self, rows, output, scratch):
        seconds, early, *late = map(float, output.stdout.text.split())
        cost = early
        if late:
            cost = late[0] + (early - late[0]) * FIRST_PHASE / seconds
        builder = RecordBuilder("two phases")
        builder.readings("row").add("wall", [cost], "ns")
        return Results({"row": builder.record().benchmarks[0]})


@pytest.mark.parametrize(
    ("early", "late", "code", "change", "is_lengthened"),
    [(130, 70, 0, -0.24, True), (100, 200, 1, 0.9, True), (130, 130, 1, 0.3, False)],
)
def test_the_verdict_is_that_of_long_runs(
    as_json, repository, monkeypatch, early, late, code, change, is_lengthened
):
    monkeypatch.setitem(TOOLS, "phases", TwoPhases())
    write("abstat.toml", "[benchmarks.s]\nphases = ''\nexternal = true")
    write("costs", "100\n100")
    commit()
    write("costs", f"{early}\n{late}")
    flags = ("--blocks", 8, "--no-slice", "--no-explain", "--measure-identical")
    outcome = as_json("check", "HEAD", *flags)
    assert outcome.code == code
    assert outcome.comparison()["n"] == 8
    assert outcome.comparison()["change"] == pytest.approx(change, abs=0.05)
    assert ("long runs" in outcome.out) == is_lengthened


def share_lengthened(departure, short_noise, long_noise):
    rng = random.Random(1)
    count = 0
    for _ in range(1000):
        short = [{("row", 1): rng.gauss(0.1, short_noise)} for _ in range(6)]

        def long_round():
            return {("row", 1): rng.gauss(0.1 + departure, long_noise)}

        count += long_runs_differ(short, long_round, PACING)
    return count / 1000


@pytest.mark.parametrize(
    ("short_noise", "long_noise"), [(0.005, 0.005), (0.03, 0.02), (0.1, 0.1), (0.03, 0.08)]
)
def test_noise_seldom_lengthens_the_runs(short_noise, long_noise):
    assert share_lengthened(0, short_noise, long_noise) < 0.03


@pytest.mark.parametrize("departure", [-0.2, 0.2])
def test_a_change_that_comes_late_is_seen_through_usual_noise(departure):
    assert share_lengthened(departure, 0.03, 0.02) > 0.95


def test_a_row_that_agrees_costs_one_long_round():
    rounds = iter([{("row", 1): 0.01}])
    assert not long_runs_differ([{("row", 1): 0.0}] * 6, lambda: next(rounds), PACING)
