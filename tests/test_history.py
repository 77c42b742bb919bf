import datetime
import json
import os
import random
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from support import FIXTURES, QUICK, lines, write

from abstat.errors import AbstatError
from abstat.history import store as history_file
from abstat.history.entries import Entry, Point, TrackedFigure
from abstat.model.validation import plain, validated

FIRST_DAY = datetime.datetime(2025, 1, 1, 3, tzinfo=datetime.UTC)


def entry(day, cycles=1e9, ghz=3.0, host="one", waiting=0.0, **figures):
    cpu = cycles / ghz / 1e9
    figures |= {
        "wall": TrackedFigure(cpu + waiting, cpu / 1000, "s"),
        "cpu": TrackedFigure(cpu, unit="s"),
        "cycles": TrackedFigure(cycles, cycles / 1000),
    }
    date = (FIRST_DAY + datetime.timedelta(days=day)).isoformat()
    return Entry(
        date,
        (Point("job", 30, figures, ghz, "./a" if "ratio" in figures else None),),
        {"host": host, "cpu": "x"},
        commit=f"c{day}",
    )


@pytest.fixture
def trend(as_json):
    def of(entries):
        documents = ({"abstat": 1, "kind": "history", **plain(e)} for e in entries)
        return as_json("history", write("perf.jsonl", "\n".join(map(json.dumps, documents)))).json[
            "benchmarks"
        ][0]

    return of


def year(seed, step_day, persistence):
    """The clock wanders from 3.3 to 4.3 GHz, and cycles vary by 0.7% from day to day."""
    rng, ghz, drift = np.random.default_rng(seed), 3.8, 0.0
    for day in range(365):
        ghz = float(np.clip(ghz + rng.normal(0, 0.15), 3.3, 4.3))
        drift = persistence * drift + rng.normal(0, 0.007 * (1 - persistence**2) ** 0.5)
        yield entry(day, 1e9 * (1.03 if day >= step_day else 1) * (1 + drift), ghz)


@pytest.mark.parametrize("persistence", [0, 0.5])
def test_one_step_in_a_year_of_drift_is_named_and_no_other(trend, persistence):
    right = 0
    for seed in range(30):
        day = random.Random(seed).randrange(20, 345)
        steps = trend(year(seed, day, persistence))["steps"]
        right += (
            len(steps) == 1
            and abs(int(steps[0]["commit"][1:]) - day) <= 2
            and abs(steps[0]["change"] - 0.03) < 0.01
        )
    assert right >= 27


def noisy(levels, **settings):
    rng = random.Random(1)
    return [entry(day, level * rng.gauss(1e9, 3e6), **settings) for day, level in enumerate(levels)]


def test_a_regression_that_was_reverted_is_two_steps_and_one_bad_day_is_none(trend):
    steps = trend(noisy([1] * 100 + [1.1] * 5 + [1] * 50 + [1.5] + [1] * 50))["steps"]
    assert [(step["commit"], step["verdict"]) for step in steps] == [
        ("c100", "worse"),
        ("c105", "better"),
    ]


def test_the_commit_is_found_among_a_days_several_runs(trend):
    rng = random.Random(1)
    (step,) = trend(entry(n / 4, rng.gauss(1e9, 3e6) * (1.1 if n >= 42 else 1)) for n in range(80))[
        "steps"
    ]
    assert (step["commit"], step["previous_commit"]) == ("c10.5", "c10.25")


def test_a_change_of_machine_is_marked_and_is_no_regression(trend, abstat):
    found = trend(noisy([1] * 40)[:20] + noisy([1.5] * 40, host="two")[20:])
    assert not found["steps"] and len(found["machine_changes"]) == 1
    text = abstat("history", "perf.jsonl").text
    assert "2025-01-21: change of machine" in text and "worse" not in text


def test_a_job_that_starts_to_wait_is_judged_on_time(trend):
    found = trend(noisy([1] * 40)[:35] + noisy([1] * 40, waiting=0.3)[35:])
    assert found["metric"] == "wall" and [step["commit"] for step in found["steps"]] == ["c35"]


def test_a_ratio_is_followed_where_there_is_one(trend):
    found = trend(
        entry(day, 1e9 * (1 + day // 10), ratio=TrackedFigure(1 + day % 2 / 100))
        for day in range(30)
    )
    assert found["metric"] == "ratio" and not found["steps"]


def test_track_appends_what_history_draws(abstat):
    for _ in range(2):
        assert (
            abstat("track", "sleep 0.02", "--against", "true", "--to", "perf.jsonl", *QUICK).code
            == 0
        )
    first, _ = map(json.loads, lines("perf.jsonl"))
    (point,) = first["points"]
    assert point["figures"]["wall"]["mean"] >= 0.02 and point["figures"]["ratio"]["mean"] > 0
    assert (first["abstat"], first["kind"], point["against"]) == (1, "history", "true") and first[
        "machine"
    ]["cpu"]
    assert "needs 6 days" in abstat("history", "perf.jsonl").text


def test_track_adds_nothing_for_a_failure_or_to_another_kind_of_file(abstat):
    assert (
        abstat("track", "false", "--to", "perf.jsonl").refused("status 1")
        and not Path("perf.jsonl").exists()
    )
    for text in ("my notes\n", (FIXTURES / "record-v1.json").read_text()):
        assert abstat("track", "touch ran", "--to", write("other", text)).refused("--to other")
    assert (
        abstat("track", "touch ran", "--to", "absent/perf.jsonl").refused("--to")
        and not Path("ran").exists()
    )


def commits_in(name):
    return [o.commit for o in history_file.read(name, lambda text: None)["job"]["wall"].occasions]


def test_a_line_torn_anywhere_loses_no_other_entry():
    history_file.append("whole", entry(0))
    line = Path("whole").read_bytes()
    for cut in [*range(0, len(line) - 1, 7), 1]:
        for before, junk in ((line, b""), (line, b"\0" * 9), (b"", b"")):
            write("torn", before + line[:cut] + junk)
            history_file.check_appendable("torn")
            history_file.append("torn", entry(1))
            assert commits_in("torn") == ["c0", "c1"][not before :]


def test_a_full_disk_leaves_the_file_as_it_was():
    history_file.append("perf.jsonl", entry(0))
    before, limits = Path("perf.jsonl").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 50, limits[1]))
    try:
        with pytest.raises(AbstatError, match="not added"):
            history_file.append("perf.jsonl", entry(1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("perf.jsonl").read_bytes() == before


def test_two_writers_killed_200_times_lose_no_finished_entry():
    def writer(first_day):
        if pid := os.fork():
            return pid
        try:
            with open("finished", "ab", buffering=0) as finished:
                for day in range(first_day, first_day + 1000):
                    history_file.append("perf.jsonl", entry(day))
                    finished.write(b"c%-15d" % day)
        finally:
            os._exit(0)

    rng = random.Random(1)
    history_file.append("perf.jsonl", entry(-1))
    for pair in range(100):
        for pid in [writer(2000 * pair), writer(2000 * pair + 1000)]:
            time.sleep(rng.uniform(0, 0.015))
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    finished = set(Path("finished").read_text().split())
    assert finished and finished <= set(commits_in("perf.jsonl"))


def test_the_first_format_of_history_still_opens_whole(as_json):
    path = FIXTURES / "history-v1.jsonl"
    (found,) = as_json("history", path).json["benchmarks"]
    assert found["n"] == len(lines(path)) and found["metric"] == "ratio"
    for data in map(json.loads, lines(path)):
        history_file.append("again.jsonl", validated(Entry, data))
    assert lines("again.jsonl") == lines(path)


def test_an_entry_with_every_digit_and_default_spelled_out_opens_whole():
    figure = TrackedFigure(1.0864218055081891, 0.01556472135347406)
    spelled = plain(Entry("2025-01-01", (Point("a", 8, {"ratio": figure}),), {}))
    spelled["points"][0]["figures"]["ratio"] |= {"unit": "", "higher_is_better": False}
    write("perf.jsonl", json.dumps({"abstat": 1, "kind": "history", **spelled}) + "\n")
    course = history_file.read("perf.jsonl", pytest.fail)["a"]["ratio"]
    assert (course.means.item(), course.half_widths.item()) == (figure.mean, figure.half_width)


@pytest.mark.parametrize("bad", ["1e999", "NaN", '"1"', "null", "[]"])
def test_a_bad_figure_names_its_line(abstat, bad):
    for day in range(3):
        history_file.append("perf.jsonl", entry(day, cycles=day + 0.5))
    write("perf.jsonl", Path("perf.jsonl").read_text().replace('"mean":1.5,', f'"mean":{bad},'))
    assert abstat("history", "perf.jsonl").refused("line 2")


def test_entries_with_different_metrics_join_in_order_of_date():
    for day in (2, 0, 3, 1):
        extra = {"rss": TrackedFigure(day)} if day % 2 else {}
        history_file.append("perf.jsonl", entry(day, cycles=day + 1, **extra))
    (courses,) = history_file.read("perf.jsonl", pytest.fail).values()
    assert courses["cycles"].means.tolist() == [1, 2, 3, 4]
    assert courses["rss"].means.tolist() == [1, 3]


def test_a_name_that_is_not_utf8_survives():
    name = os.fsdecode(b"caf\xe9")
    history_file.append(
        "perf.jsonl", Entry("2025-01-01", (Point(name, 8, {"wall": TrackedFigure(1)}),), {})
    )
    assert list(history_file.read("perf.jsonl", pytest.fail)) == [name]
