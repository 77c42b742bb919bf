import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats
from support import CORPUS, column, needs_shared, start, write

IGUANA, CHAMELEON = CORPUS / "ministat/iguana", CORPUS / "ministat/chameleon"


def random_case(rng):
    """Files and flags, clear of the faults that abstat does not share."""
    wanted, delimiter = rng.choice([1, 1, 2, 3]), rng.choice([" ", "\t", ",", ":"])
    scale, digits = 10 ** rng.randint(-3, 6), rng.randint(3, 7)
    files = []
    for index in range(rng.randint(1, 7)):
        mean = scale * rng.choice([1, 1.05, 1.5, -1])
        rows = [
            delimiter.join(
                f"{rng.gauss(mean, scale / 8):.{digits}g}" for _ in range(wanted + index % 2)
            )
            for _ in range(rng.choice([3, 4, 5, 10, 30, rng.randint(3, 120)]))
        ]
        rows.insert(rng.randrange(len(rows)), rng.choice(["# a comment", ""]))
        files.append(write(f"set{index}", "\n".join(rows) + "\n"))
    flags = ["-C", str(wanted), "-c", rng.choice(["80", "90", "95", "98", "99"])]
    flags += ["-d", delimiter] if delimiter in ",:" else []
    flags += rng.choice([[], [], ["-s"], ["-n"], ["-w", str(rng.randint(20, 150))], ["-sw60"]])
    return [*flags, *files]


@pytest.mark.skipif(not shutil.which("ministat"), reason="ministat is not installed")
def test_classic_equals_debians_ministat(abstat):
    same_plots = 0
    for seed in range(150):
        arguments = random_case(random.Random(seed))
        theirs = [
            subprocess.run(["ministat", *flag, *arguments], capture_output=True, text=True).stdout
            for flag in (["-A"], [])
        ]
        assert abstat("ministat", "--classic", "-A", *arguments).out == theirs[0], seed
        same_plots += abstat("ministat", "--classic", *arguments).out == theirs[1]
    assert same_plots >= 142


def test_the_published_table(abstat):
    hundredths = {
        "C1": [1268] * 2 + [1269] * 12 + [1284],
        "C2": [1235] * 13 + [1236] * 2,
        "C3": [1241] * 3 + [1242] * 10 + [1243, 1244],
    }
    files = [column(name, [value / 100 for value in values]) for name, values in hundredths.items()]
    text = abstat("ministat", "--classic", "-A", *files).text
    for expected in (
        "12.68 12.84 12.69 12.698667 0.039254966",
        "12.35 12.36 12.35 12.351333 0.0035186578",
        "-0.347333 +/- 0.0208409 -2.7352% +/- 0.164119% (Student's t, pooled s = 0.0278687)",
        "12.41 12.44 12.42 12.42 0.0075592895",
        "-0.278667 +/- 0.0211391 -2.19446% +/- 0.166467% (Student's t, pooled s = 0.0282674)",
    ):
        assert expected in text


@needs_shared
def test_iguana_and_chameleon_in_both_dialects(abstat):
    assert (
        "240 +/- 212.215 80% +/- 70.7384%"
        in abstat("ministat", "--classic", "-c80", IGUANA, CHAMELEON).text
    )
    assert (
        "240 +/- 212.243 80% +/- 102.314%" in abstat("ministat", "-c", 80, IGUANA, CHAMELEON).text
    )
    assert "No difference proven at 95.0% confidence" in abstat("ministat", IGUANA, CHAMELEON).out


@needs_shared
@pytest.mark.parametrize("dialect", [[], ["--classic"]])
@pytest.mark.parametrize(
    "name", ["NumAcc1", "NumAcc2", "NumAcc3", "NumAcc4", "Michelso", "Mavro", "Lew"]
)
def test_nists_certified_values(abstat, name, dialect):
    path = CORPUS / f"nist/{name}.dat"
    mean, stddev = (
        float(re.search(rf"Sample {key}.*:\s+(\S+)", path.read_text())[1])
        for key in ("Mean", "Standard")
    )
    printed = abstat("ministat", "-q", *dialect, path).out.split()
    assert printed[-2] == f"{mean:.8g}"
    assert float(printed[-1]) == pytest.approx(float(f"{stddev:.8g}"), rel=2e-8)


@needs_shared
def test_nists_pooled_deviation(abstat):
    rows = [line.split() for line in (CORPUS / "nist/AtmWtAgt.dat").read_text().splitlines()[60:84]]
    files = [
        column(f"instrument{index}", values) for index, values in enumerate(zip(*rows, strict=True))
    ]
    assert "pooled s = 1.51048e-05" in abstat("ministat", *files).out


def test_welch_paired_and_any_confidence_match_scipy(abstat, as_json):
    a, b = np.random.default_rng(1).normal([[10], [15]], [[1], [2]], (2, 9))
    files = column("a", a), column("b", b)
    for flags, test in (
        ([], stats.ttest_ind(b, a)),
        (["--welch"], stats.ttest_ind(b, a, equal_var=False)),
        (["--paired"], stats.ttest_rel(b, a)),
    ):
        margin = np.ptp(test.confidence_interval(0.995)) / 2
        assert f"+/- {margin:g}\n" in abstat("ministat", "-c", "99.5", *flags, *files).out
        assert as_json("ministat", "-c", "99.5", *flags, *files).comparison("value")[
            "difference_margin"
        ] == pytest.approx(margin)


def test_an_even_counts_median_differs_by_dialect(abstat):
    data = column("a", [1, 2, 4, 8])
    assert [
        abstat("ministat", "-q", *flag, data).out.split()[-3] for flag in ([], ["--classic"])
    ] == ["3", "4"]


@pytest.mark.parametrize("dialect", [[], ["--classic"]])
def test_ministats_faults_are_not_inherited(abstat, dialect):
    def ministat(*arguments):
        return abstat("ministat", *dialect, *arguments)

    tenths = ministat(column("a", [0.1] * 3), column("b", [0.2] * 3)).text
    assert "Difference at 95.0% confidence 0.1 +/- 0 100% +/- 0%" in tenths
    zero = ministat(column("zero", [0] * 3), "b").out
    assert "unavailable" in zero and "inf" not in zero and "nan" not in zero
    assert ministat(column("nan", [1, "nan", 2, 3])).refused("nan, line 2")
    assert ministat("-w", 1, "a", "b").code == 0
    assert ministat("-qd,", "-C3", write("gaps", "a,,1\nb,5,2\nc,,3\n")).out.split()[-6:-3] == [
        "3",
        "1",
        "3",
    ]
    plot = ministat(column("many", np.random.default_rng(1).normal(size=200))).out.splitlines()[
        2:-4
    ]
    assert "".join(plot).count("x") == 200


def test_the_default_plot_keeps_a_tall_set_beside_a_flat_one(abstat):
    plot = abstat("ministat", column("a", [4, 4, 4, 7]), column("b", [1, 2, 9])).out.splitlines()
    assert "".join(plot[3:6]).count("x") == 4


def test_stdin_and_clustered_flags():
    out, err = start("ministat", "-As", stdin=subprocess.PIPE).communicate("1\n2\n3\n")
    assert out.startswith("x <stdin>\n    N ") and not err


def test_errors_exit_2(abstat):
    data = column("a", [1, 2, 3])
    assert abstat("ministat", column("thin", [1, 2])).refused("thin", "3 data points")
    assert abstat("ministat", *[data] * 8).refused("at most 7")
    assert abstat("ministat", "absent").refused("absent")
    assert abstat("ministat", "-c", "100", data).refused("-c")
    assert abstat("ministat", "-C", "0", data).refused("-C")
    assert abstat("ministat", "--paired", data, column("b", [1, 2, 3, 4])).refused("--paired")
    assert abstat("ministat", write("a.csv", "1\n2\n3\n"), "--export", "a.csv").refused("overwrite")
