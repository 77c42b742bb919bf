"""Columns of numbers, as people save them."""

import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import column, write

from abstat.errors import AbstatError
from abstat.formats.source import source_of
from abstat.formats.table import _scan
from abstat.formats.table.layout import ColumnOptions
from abstat.formats.table.selection import read_column

CLEAN = "12.68\n12.5\n1300.25\n"
VALUES = [12.68, 12.5, 1300.25]


def read(data, **options):
    data = data if isinstance(data, bytes) else data.encode()
    found, mentions = read_column(source_of(data, "file"), ColumnOptions(**options))
    return found.values.tolist(), mentions


@pytest.mark.parametrize(
    "data",
    [
        *(
            CLEAN.encode(name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
        ),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("\n", " # a remark\n"),
        CLEAN.rstrip(),
        gzip.compress(CLEAN.encode(), mtime=0),
        f"durée (µs)\n{CLEAN}".encode("cp1252"),
        f"Results of 3 runs\n\ntime\n----\n{CLEAN}",
        f"10 runs of gzip\n{CLEAN}",
        f"time\n{CLEAN}Total 1325.43\n",
        "time\n12.68\ntime\n12.5\n1300.25\n",
        "12,68\n12,5\n1300,25\n",
        "12,68\n12,5\n1.300,25\n",
        "12,68\n12,5\n1\u202f300,25\n",
        '"12.68"\n"12.5"\n"1,300.25"\n',
        '"12,68"\n"12,5"\n"1300,25"\n',
        "12.68,1\n12.5,2\n1300.25,3\n",
        "12.68 a\n12.5 b\n1300.25 c\n",
        "12.68,,\n12.5,,\n,,\n1300.25,,\n",
        "run,time\n1,12.68\n2,12.5\n3,1300.25\n",
        "sep=;\nname;time\na;12,68\nb;12,5\nc;1300,25\nMean;441,81\n",
        "my name\ttime\nfirst run\t12.68\nnext run\t12.5\nlast run\t1300.25\n",
        "| time |\n|---|\n| 12.68 |\n| 12.5 |\n| 1300.25 |\n",
        "12.68ms\n12.5ms\n1300.25ms\n",
        "12.68 ms\n12.5 ms\n1300.25 ms\n",
        "0m12.68s\n0m12,5s\n21m40.25s\n",
        "0:12.68\n0:12.50\n0:21:40.25\n",
        "12680ms\n12.5s\n1300250000µs\n",
        "1.268e1\n+12.5\n1.30025E+03\n",
    ],
)
def test_it_reads_as_the_clean_file(data):
    assert read(data)[0] == pytest.approx(VALUES)


def test_what_is_skipped_is_mentioned(abstat):
    outcome = abstat("ministat", write("a", f"time\n{CLEAN}done\n"))
    assert outcome.code == 0 and "line 1" in outcome.err and "line 5" in outcome.err
    assert read(CLEAN)[1] == []


def test_columns_by_number_or_name():
    table = 'a,"b (ms)"\n1,12.68\n5,12.5\n9,1300.25\n'
    assert read(table, column="2")[0] == read(table, column="B")[0] == VALUES
    assert read("1 5\n2\n3 # x\n4 6\n 5 7\n", column="2")[0] == [5, 6, 7]
    assert read("a\t\t5\nbcdefghij\t6\nk\t\t7\n", column="2")[0] == [5, 6, 7]
    with pytest.raises(AbstatError, match="its columns are a, b"):
        read(table, column="c")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("1\n2\noops\n3\n", "line 3: 'oops'"),
        ("1\n2\n3\n4x\n", "line 4: '4x'"),
        ("1O\n2\n3\n4\n", "line 1: '1O'"),
        ("NaN\n2\n3\n4\n", "line 1: 'NaN'"),
        ("1\n#N/A\n3\n4\n", "line 2"),
        ("a,b\n#DIV/0!,1\n3,4\n5,6\n", "line 2"),
        ("old,about 1\nold,2\nold,3\nold,4\n", "line 1"),
        ('1,"two\nlines"\n2,x\noops,y\n3,z\n', "line 4"),
        ("1\n1e999\n3\n4\n", "line 2"),
        ("1,234\n1,250\n1,300\n", "line 1: .*--decimal"),
        ("1,50\n2,52\n3,51\n", "line 1: .*two columns"),
        ("12.5\n13.5\n12,7\n14.5\n", "line 3"),
        ("12ms\n13ms\n14\n", "line 3"),
        ("12ms\n13MB\n14ms\n", "line 2"),
        ("998\n999\n1 002\n997\n", "line 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3"),
        ("time (ms)\nabout 12.5\n13.25\n12.75\n14.5\n", "line 2"),
        ("", "no data"),
        (b"PK\x03\x04", "save it as CSV"),
        (b"1\n2\n\x00\x01\x02", "not text"),
    ],
)
def test_a_bad_or_ambiguous_file_names_the_line(data, message):
    with pytest.raises(AbstatError, match=f"^file.*{message}"):
        read(data)


def test_an_ambiguity_can_be_settled():
    data = "1,234\n1,250\n1,300\n"
    assert read(data, decimal="comma")[0] == [1.234, 1.25, 1.3]
    assert read(data, decimal="point")[0] == [1234, 1250, 1300]
    assert read(data, delimiters=",")[0] == [1, 1, 1]


def test_files_in_different_units_are_converted_or_refused(abstat):
    ms, s = column("ms", ["999ms", "1000ms", "1001ms"]), column("s", ["0.9s", "1s", "1.1s"])
    assert "No difference proven" in abstat("ministat", ms, s).out
    assert abstat("ministat", ms, column("plain", [1, 2, 3])).refused("plain has no unit")


@pytest.mark.parametrize("form", ["{}", "x {}", "{},1", "a;{}"])
def test_a_long_file_reads_the_same_throughout(form):
    values = np.random.default_rng(1).normal(100, 1, 30_000).round(3).tolist()
    rows = [form.format(str(v).replace(".", ",") if ";" in form else v) for v in values]
    assert read("\n".join(rows))[0] == values
    for bad in ("nan", "1.2.3", "5ms"):
        with pytest.raises(AbstatError, match="line 20001"):
            read("\n".join([*rows[:20_000], form.format(bad), *rows[20_000:]]))


@pytest.mark.parametrize(
    ("header", "row", "odd", "outcome"),
    [
        ("name,time", "a,5", "a,1,234", "line 20002"),
        ("time", "5", "1 234", "line 20002"),
        ("time", "5", "5 ms", "line 20002"),
        ("time", "5", "5" + " " * 70_000, "line 20002"),
        ("name;time", "a;5", "Subtotal;99", None),
        ("name time", "a 5", "Total: 99", None),
        ("name\ttime", "a\t5", "a\t", None),
    ],
    ids=lambda text: str(text)[:12],
)
def test_an_odd_line_deep_in_a_long_file_is_seen(header, row, odd, outcome):
    text = "\n".join([header, *[row] * 20_000, odd, *[row] * 20_000])
    if outcome:
        with pytest.raises(AbstatError, match=outcome):
            read(text)
    else:
        assert read(text)[0] == [5] * 40_000


@given(st.from_regex(r"[-+]?[0-9]{0,18}\.?[0-9]{0,18}([eE][-+]?[0-9]{0,3})?[.x-]?", fullmatch=True))
def test_the_compiled_reader_agrees_with_float(text):
    table = np.empty((1, 1))
    rows = _scan.scan(text.encode(), b"", np.zeros(1, np.intc), table, True, 99)
    try:
        expected = float(text)
    except ValueError:
        assert not rows
    else:
        assert rows == 1 and repr(table.item()) == repr(expected)


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=20),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["{}", '"{}"', "  {}\t", "{};x", "{},7"]),
)
def test_any_numbers_survive_being_saved(values, encoding, newline, form):
    text = newline.join(form.format(f"{value:.17e}") for value in values)
    assert read(text.encode(encoding))[0] == values
