"""A table is read when its meaning is plain, and refused when it is not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SHARED, needs_shared, write

from abstat.analysis.reports import report_on
from abstat.errors import AbstatError
from abstat.formats.files import Reading, read_record


def rows(header, form, values):
    return header + "".join(
        f"\n{form.format(value=value, run=run)}" for run, value in enumerate(values, 1)
    )


@pytest.mark.parametrize(
    ("heading", "unit", "mean", "verdict"),
    [
        ("ops_per_sec", "ops/s", 505, "worse"),
        ("ops/s", "ops/s", 505, "worse"),
        ("MB_per_s", "B/s", 505e6, "worse"),
        ("Requests per second", "requests/s", 505, "worse"),
        ("throughput", "", 505, "worse"),
        ("TIME_MS", "s", 0.505, "better"),
        ("elapsedMillis", "s", 0.505, "better"),
        ("ns_per_op", "s", 505e-9, "better"),
        ("cache_misses", "", 505, "better"),
        ("gzip", "", 505, "better"),
        ("score", "", 505, "changed"),
        ("hit rate (%)", "%", 505, "changed"),
    ],
)
def test_a_headings_unit_and_direction(as_json, heading, unit, mean, verdict):
    old = write("old", rows(f"run,{heading}", "{run},{value}", [1000, 1010, 1020]))
    new = write("new", rows(f"run,{heading}", "{run},{value}", [500, 505, 510]))
    (c,) = as_json("report", old, new).json["comparisons"]
    assert (c["unit"], c["candidate_mean"], c["verdict"]) == (unit, pytest.approx(mean), verdict)


def test_units_are_converted_in_any_case(as_json):
    old, new = write("old", "TIME_MS\n990\n1000\n1010"), write("new", "TIME_S\n1.99\n2\n2.01")
    assert as_json("report", old, new).comparison()["change"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("flags", "code", "verdict"),
    [
        ((), 3, "changed"),
        (("--metric", "value"), 0, "better"),
        (("--higher-is-better", "value"), 1, "worse"),
    ],
)
def test_an_unknown_direction_is_settled_by_a_flag(abstat, as_json, flags, code, verdict):
    files = write("old", "score\n100\n101\n102"), write("new", "score\n50\n51\n52")
    outcome = as_json("report", *files, "--max-slowdown", "2%", *flags)
    assert (outcome.code, outcome.comparison("value")["verdict"]) == (code, verdict)
    assert "--higher-is-better" in abstat("report", *files, "--max-slowdown", "2%").text


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("run,time\n1,\n2,\n3,", "'time' is empty"),
        ("1000 0.5\n2000 1.1\n4000 2.3", "--column"),
        ("widgets,foo\n100,0.5\n200,1.1\n400,2.3", "--key"),
        ("time_ms,foo\n1.5,7\n1.6,9\n1.4,12", "--key"),
        ("time_ms,kind\n1.5,ok\n1.6,ok\n9.4,slow", "--key"),
        ("Running 10s test\n2 threads and 10 connections\nRequests: 1000", "log"),
        ("started 3 workers\nsum 1\ntook 12 ms for 5 items\nfinished 3 workers", ""),
    ],
)
def test_what_is_not_plain_is_refused(abstat, text, advice):
    assert abstat("report", write("t", text), "t").refused("t", advice)


def test_column_and_key_settle_it(as_json):
    write("t", "foo,time_ms,bar\n1,1.5,7\n1,1.6,9\n1,1.4,12\n2,3,8\n2,3.1,4")
    by_foo = as_json("report", "t", "t", "--column", "time_ms", "--key", "foo").json["comparisons"]
    assert [(c["benchmark"], c["n"]) for c in by_foo] == [("foo=1", 3), ("foo=2", 2)]
    assert (
        as_json("report", "t", "t", "--column", "time_ms", "--key", "none").comparison()["n"] == 5
    )


def test_remarks_never_set_slow_rows_apart(as_json):
    write("old", "time_ms,Remarks\n10,fine\n11,fine\n12,fine")
    write("new", "time_ms,Remarks\n10,fine\n50,slow\n12,fine")
    assert as_json("report", "old", "new").comparison()["candidate_mean"] == pytest.approx(0.024)


def test_a_rate_in_a_labelled_line_is_not_taken_for_a_cost(as_json):
    for name, base in (("old", 1000), ("new", 500)):
        write(name, "".join(f"Requests/sec: {base + n}\n" for n in range(3)))
    assert as_json("report", "old", "new", "--max-slowdown", "2%").code == 1


def test_names_that_come_only_after_the_first_rows(as_json):
    write("t", "who,time\n" + "old,1\nold,2\n" * 300 + "new,3\nnew,4\n" * 300)
    assert as_json("report", "t").comparison("value", baseline="old", candidate="new")["n"] == 600


FIGURES = {
    "time_ms": 1,
    "Elapsed (s)": 1,
    "latency": 1,
    "value": 1,
    "Zeit": 1,
    "ops_per_sec": -1,
    "MB/s": -1,
    "QPS": -1,
}
EXTRAS = {
    "run": lambda row, size: row % 4 + 1,
    "": lambda row, size: row,
    "date": lambda row, size: f"2026-01-{row + 1:02}",
    "Notes": lambda row, size: "odd" if row % 5 == 0 else "fine",
    "host": lambda row, size: "ci",
    "iterations": lambda row, size: 7000 // size,
    "exit_code": lambda row, size: 0,
    "blob": lambda row, size: row * 7919 % 101,
    "temperature": lambda row, size: 40 + row * 7919 % 101 / 7,
}


@given(
    figure=st.sampled_from(sorted(FIGURES)),
    key=st.sampled_from(["size", "n", "threads", "widgets", "input_kb", "id"]),
    who=st.sampled_from(["variant", "impl", "name", "algo"]),
    extras=st.sets(st.sampled_from(sorted(EXTRAS)), max_size=3),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("|", ".")]),
    slower=st.booleans(),
    one_file=st.booleans(),
    rng=st.randoms(use_true_random=False),
)
def test_a_table_of_known_truth_never_gets_a_wrong_verdict(
    figure, key, who, extras, dialect, slower, one_file, rng
):
    """The sides have unequal sizes, so that pooling them would reverse the verdict."""
    delimiter, mark = dialect
    headings = [figure, key, *sorted(extras), *([who] if one_file else [])]
    rng.shuffle(headings)
    tables = {}
    for side, factor, sizes in (
        ("old", 1, (1, 100 if slower else 2)),
        ("new", 2 if slower else 0.5, (1, 2 if slower else 100)),
    ):
        lines = tables.setdefault("both" if one_file else side, [delimiter.join(headings)])
        for size in sorted(sizes * 4):
            row = len(lines) - 1
            cells = {name: make(row, size) for name, make in EXTRAS.items()}
            cells |= {
                figure: f"{(size * factor * (1 + row % 4 / 100)) ** FIGURES[figure]:.5f}",
                key: size,
                who: side,
            }
            lines.append(delimiter.join(str(cells[name]).replace(".", mark) for name in headings))
    files = [write(name, "\n".join(lines)) for name, lines in tables.items()]
    try:
        report = report_on(read_record(Reading(files), lambda sentence: None))
    except AbstatError as error:
        assert "--" in str(error)
        assert (
            figure == "Zeit"
            or key in ("widgets", "id", "input_kb")
            or extras & {"blob", "temperature"}
        )
        return
    assert {c.verdict for c in report.comparisons} <= {
        "worse" if slower else "better",
        "changed",
        "inconclusive",
    }
    if figure != "Zeit" and who == "variant" and not extras & {"blob", "temperature"}:
        assert [c.verdict for c in report.comparisons] == ["worse" if slower else "better"]


def test_an_unused_column_that_tells_the_sides_apart_blocks_a_pass(abstat):
    def gate(old, new, *flags):
        files = [
            write(name, rows("query,duration[s],state", f"join,{{value}},{word}", times))
            for name, word, times in (
                ("old.csv", old, [2.0, 2.1, 2.2]),
                ("new.csv", new, [1, 1, 1.1]),
            )
        ]
        return abstat("report", *files, "--max-slowdown", "2%", *flags)

    blocked = gate("true", "false")
    assert blocked.code == 3 and "state is not used" in blocked.text
    for harmless in (gate("ok", "ok"), gate("old", "new"), gate("v1.0", "v1.1")):
        assert harmless.code == 0
    assert gate("true", "false", "--key", "query").code == 0


@needs_shared
@pytest.mark.parametrize(
    ("folder", "command", "code", "said"),
    [
        ("csv-failed-runs", "report --max-slowdown 2%", 3, "success is not used"),
        ("benchmarkdotnet-measurements", "report --key Target", 2, "--column Measurement_Value"),
        (
            "benchmarkdotnet-measurements",
            "report --max-slowdown 2% --column Measurement_Value --key Target --key Params "
            "--key Measurement_IterationMode --key Measurement_IterationStage",
            1,
            "FAIL",
        ),
        ("criterion-raw-csv", "report --column sample_measured_value", 2, "sample.json"),
        ("csv-bare-decimal-comma", "ministat -C 2", 2, "line 2: more fields than the header"),
        ("table-na-cell", "report", 2, "line 2: 'n/a' is not a number"),
        ("libtest-rate-unit", "report", 2, "line 2: send is in MS/s"),
    ],
)
def test_files_that_could_be_misread(abstat, folder, command, code, said):
    files = sorted((SHARED / "faults" / folder).iterdir(), reverse=True)
    outcome = abstat(*command.split(), *files)
    assert outcome.code == code and said in outcome.text + outcome.err
