import csv
import errno
import html.parser
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import FIXTURES, QUICK, ROOT, column, write

import abstat as package
from abstat.formats import saved
from abstat.render.checkpoint import Checkpoints

NAMES = ["<script>alert(1)</script>", "=1+1", "a|b*c* $x$ [l](u) \x1b[31m"]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Tags(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.names, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.names.add(tag)
        self.links += [value for key, value in attributes if key.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def exports(*extensions):
    return [word for extension in extensions for word in ("--export", f"out.{extension}")]


def test_hostile_names_stay_text_in_every_export(abstat):
    names = [word for name in NAMES for word in ("-n", name)]
    outcome = abstat(
        "compare",
        "true",
        "true",
        "true",
        *names,
        *QUICK,
        *exports("html", "md", "csv", "svg", "png", "txt"),
    )
    assert (
        outcome.code == 0
        and "\x1b" not in outcome.out
        and outcome.out == Path("out.txt").read_text()
    )
    page = Tags(Path("out.html").read_text())
    assert "script" not in page.names and NAMES[0] in page.text and "$x$" in page.text
    assert "svg" in page.names and all(link.startswith("#") for link in page.links)
    markdown = Path("out.md").read_text()
    assert "<script" not in markdown and r"a\|b\*c\* \$x\$ \[l\]" in markdown
    assert "'=1+1" in {
        row["candidate"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())
    }
    assert "=1+1" in "".join(ElementTree.parse("out.svg").getroot().itertext())
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_hostile_names_stay_text_in_a_history(abstat):
    abstat("track", "true", "-n", NAMES[0], "--against", "true '<b>'", "--to", "h.jsonl", *QUICK)
    abstat("track", "true", "-n", NAMES[1], "--to", "h.jsonl", *QUICK)
    assert abstat("history", "h.jsonl", *exports("html", "md", "csv")).code == 0
    for page in ("out.html", "out.md"):
        assert not {"script", "b"} & Tags(Path(page).read_text()).names
    assert "\n'=1+1," in Path("out.csv").read_text()


def test_csv_has_a_row_for_each_comparison_in_json(abstat, as_json):
    record = FIXTURES / "record-v1.json"
    rows = list(csv.DictReader(abstat("report", record, "--format", "csv").out.splitlines()))
    comparisons = as_json("report", record).json["comparisons"]
    assert [(row["metric"], float(row["baseline_mean"])) for row in rows] == [
        (c["metric"], c["baseline_mean"]) for c in comparisons
    ]


@pytest.fixture
def results(as_json):
    """The JSON for one of the frozen records."""
    return lambda name, *flags: as_json("report", FIXTURES / f"91a210e/{name}.json", *flags).json


def test_json_tells_code_that_only_moved_from_a_true_slowdown(results):
    (moved,) = results("layouts-paired")["as_built"]
    assert moved["only_moved"] is True
    assert moved["low"] < 0.06 < moved["high"]  # the simulated truth
    (slower,) = results("layouts-unpaired")["as_built"]
    assert slower["only_moved"] is False
    assert slower["metric"] == "cost"


def test_json_gives_a_blind_spot_only_with_a_pass(results):
    assert results("layouts-paired")["blind_spot"] == {
        "runs": 24,
        "one_in": 8,
        **dict.fromkeys(["lives", "one_life_in", "calls", "one_call_in", "longest_life"]),
    }
    assert results("blocked")["blind_spot"] is None


def test_json_says_what_blocked_a_pass(results):
    document = results("blocked")
    blocked_by = document["comparisons"][0]["blocked_by"]
    assert blocked_by["code"] == "threads"
    assert blocked_by in document["caveats"]
    assert (
        package.load(FIXTURES / "91a210e/blocked.json").comparisons[0].blocked_by.code == "threads"
    )
    assert results("blocked", "--accept", "*")["comparisons"][0]["blocked_by"] is None
    assert results("pytest")["lacking"] == ["unit/test_max"]


def test_json_ranks_variants_and_names_their_ties(results):
    ranks = results("ranking")["ranking"]["ranks"]
    ties = [(rank["variant"], rank["ties"]) for rank in ranks]
    assert ties == [("./a", []), ("./b", ["./c"]), ("./c", ["./b"]), ("./d", [])]
    assert ranks[0]["change"] is None
    assert ranks[3]["low"] < 0.5 < ranks[3]["high"]  # the simulated truth


def test_a_ranking_against_almost_nothing_is_still_json(as_json):
    files = column("a", [1e-320, 2e-320]), column("b", [1, 2]), column("c", [3, 4])
    ranks = as_json("report", *files).json["ranking"]["ranks"]
    assert [rank["change"] for rank in ranks] == [None, None, None]


def test_a_checkpoint_has_the_keys_of_a_finished_document(results):
    finished = results("ranking")
    checkpoint = json.loads(Checkpoints().document(saved.read(finished)))
    assert checkpoint.keys() == finished.keys()
    assert checkpoint["benchmarks"] == finished["benchmarks"]
    assert checkpoint["ranking"] is None


def keys_within(data):
    """The keys of every object in some JSON data, at any depth."""
    if isinstance(data, dict):
        yield from data
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from keys_within(item)


def test_every_key_of_the_results_is_documented(results):
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/record.md").read_text()))
    for path in FIXTURES.glob("91a210e/*.json"):
        document = results(path.stem)
        del document["benchmarks"]  # its keys include the names of metrics and functions
        assert set(keys_within(document)) <= documented


def test_missing_matplotlib_is_said_before_measuring(abstat, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert abstat("compare", "touch ran", "true", "--export", "out.html").refused("matplotlib")
    assert not Path("ran").exists()


def test_an_export_that_fails_leaves_the_old_file_and_still_prints(abstat, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    write("out.json", "earlier")
    monkeypatch.setattr(os, "fsync", full)
    outcome = abstat("report", column("a", [1, 2]), column("b", [2, 3]), "--export", "out.json")
    assert outcome.refused("No space") and "no difference found" in outcome.text
    assert (
        sorted(os.listdir()) == ["a", "b", "out.json"] and Path("out.json").read_text() == "earlier"
    )


# The page forbids scripts, so a frame around it does the measuring.
FRAMES = """
<body><script>
for (const name of {names}) for (const width of [360, 1200]) {{
  const frame = Object.assign(document.createElement("iframe"), {{width, src: name + ".html"}});
  frame.onload = () => {{
    const page = frame.contentDocument, figure = page.querySelector("svg").getBoundingClientRect();
    page.querySelectorAll("details").forEach(folded => folded.open = true);
    const fits = page.documentElement.scrollWidth <= width && figure.width > 250 && figure.height > 40;
    document.body.append(`[${{name}} ${{width}} ${{fits && page.querySelector(".answer") != null}}]`);
  }};
  document.body.append(frame);
}}
</script>
"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_every_kind_of_page_fits_a_phone_and_a_desktop(abstat, scratch):
    suite = write(
        "go.txt",
        "".join(f"Benchmark{'Long' * 20}{b} 9 {t} ns/op\n" for b in "AB" for t in (5, 6, 7)),
    )
    commands = {
        "compare": ["report", FIXTURES / "record-v1.json"],
        "suite": ["report", suite, suite, "--max-slowdown", "2%"],
        "ministat": ["ministat", column("a", [1, 2, 4]), "a"],
        "history": ["history", FIXTURES / "history-v1.jsonl"],
        "clock": ["clock", "--seconds", 1],
        "doctor": ["doctor", "--max-time", "0.1s"],
    }
    for name, arguments in commands.items():
        abstat(*arguments, "--export", f"{name}.html")
    write("frames.html", FRAMES.format(names=list(commands)))
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    browser = [
        CHROMIUM,
        *flags.split(),
        f"--user-data-dir={scratch}/profile",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    dom = subprocess.run(
        [*browser, (scratch / "frames.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    assert set(re.findall(r"\[(\w+) (\d+) true\]", dom)) == {
        (name, w) for name in commands for w in ("360", "1200")
    }


def test_an_error_takes_the_place_of_an_earlier_pass(abstat, as_json):
    names = [f"run.{kind}" for kind in ("json", "md", "txt", "xml", "html", "csv", "svg")]
    flags = [f"--export={write(name, 'PASS')}" for name in names]
    outcome = as_json("compare", "true", "./<b>missing", "-N", "--max-slowdown", "2%", *flags)
    assert outcome.refused("missing: No such file")
    assert outcome.json == json.loads(Path("run.json").read_text())
    assert (outcome.json["ended"], outcome.json["gate"]) == ("failed", None)
    for name in names[:5]:
        assert "could not be started" in Path(name).read_text()
    assert "b" not in Tags(Path("run.html").read_text()).names
    assert "PASS" not in Path("run.csv").read_text() and not Path("run.svg").exists()
    assert abstat("report", "run.json").refused("No such file")


def test_a_full_disk_names_the_folder(abstat, monkeypatch):
    def fail(*arguments, **keywords):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "mkdtemp", fail)
    assert abstat("compare", "true", "true").refused("No space", tempfile.gettempdir(), "TMPDIR")
