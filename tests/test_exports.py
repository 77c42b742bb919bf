import csv
import html.parser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import FIXTURES, QUICK, column, write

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
