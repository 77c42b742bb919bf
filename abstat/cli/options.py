"""The flags that commands share, so that each means the same everywhere."""

from enum import StrEnum
from typing import Annotated, Any

import typer


class FormatChoice(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"
    csv = "csv"


class UndecidedChoice(StrEnum):
    pass_ = "pass"
    fail = "fail"
    skip = "skip"


class DecimalChoice(StrEnum):
    point = "point"
    comma = "comma"


def option(names: str, metavar: str | None, help: str, **settings: Any) -> Any:
    return typer.Option(*names.split(), metavar=metavar, help=help, show_default=False, **settings)


def arguments(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, show_default=False)


Text = str | None
Texts = list[str] | None

Blocks = Annotated[int | None, option("--blocks", "N", "Measure N rounds.", min=2, max=10**7)]
MaxTime = Annotated[
    Text,
    option(
        "--max-time",
        "TIME",
        "The time budget, such as 5s (10s a benchmark; 30s when it may stop early).",
    ),
]
Precision = Annotated[
    Text,
    option("--precision", "PERCENT", "Stop once the interval is within, say, 0.5% either way."),
]
Confidence = Annotated[Text, option("--confidence", "PERCENT", "The confidence level (95).")]
Seed = Annotated[
    int | None, option("--seed", "N", "Seed for the order and the padding.", min=0, max=2**63)
]
Cpu = Annotated[
    Text, option("--cpu", "CPUS", "Where to run: 3, 2-5 or none (the best single core).")
]
RunsPerBlock = Annotated[
    int | None,
    option(
        "--runs-per-block",
        "N",
        "Runs in a block (enough for 20 ms; 1 ms for kernels).",
        min=1,
        max=10**9,
    ),
]
Warmup = Annotated[
    int | None, option("--warmup -w", "N", "Untimed runs of each variant (1 to 3).", min=0)
]
Slice = Annotated[
    bool, option("--slice", None, "Let CPU-bound variants take turns every few milliseconds.")
]
Timeout = Annotated[
    Text, option("--timeout", "TIME", "Fail if one run takes longer (no limit; 60s for kernels).")
]

Names = Annotated[Texts, option("--command-name -n", "NAME", "A name for each variant, in order.")]
Param = Annotated[
    Texts, option("--param", "NAME=VALUES", "Fill {NAME} with 1,2,4 or 1..8. Repeatable.")
]
Env = Annotated[
    Texts, option("--env", "NAME=VALUE", "Set a variable for all variants. Repeatable.")
]
Shell = Annotated[
    Text, option("--shell -S", "SHELL", "A shell, default or none (one only if needed).")
]
Input = Annotated[Texts, option("--input", "FILE", "Give each run this file on stdin.")]
OkExit = Annotated[
    Text, option("--ok-exit", "CODES", "Exit codes that are not failures, as in 0,1.")
]
ShowOutput = Annotated[
    bool, option("--show-output", None, "Pass what variants and hooks print to stderr.")
]
Setup = Annotated[
    Texts, option("--setup -s", "COMMAND", "Run before the comparison. Once, or once per variant.")
]
Cleanup = Annotated[Texts, option("--cleanup -c", "COMMAND", "Run after the comparison. Likewise.")]
Prepare = Annotated[Texts, option("--prepare -p", "COMMAND", "Run before each run. Likewise.")]
Conclude = Annotated[Texts, option("--conclude -C", "COMMAND", "Run after each run. Likewise.")]
HigherIsBetter = Annotated[
    Texts, option("--higher-is-better", "NAME", "A metric of which more is better.")
]

MaxSlowdown = Annotated[
    Text,
    option(
        "--max-slowdown",
        "PERCENT",
        "Gate: exit 1 if a larger slowdown is proven, 0 if ruled out, else 3.",
    ),
]
Metrics = Annotated[
    Texts, option("--metric", "NAME", "What to judge: wall, cycles, cpu, rss, ... Repeatable.")
]
Undecided = Annotated[
    UndecidedChoice | None,
    option("--undecided", "pass|fail|skip", "Exit 0, 1 or 125 in place of 3."),
]
Filter = Annotated[Text, option("--filter", "REGEX", "Only the benchmarks whose names match.")]

Format = Annotated[
    FormatChoice, option("--format", "text|markdown|json|csv", "What to print (text).")
]
Export = Annotated[
    Texts,
    option(
        "--export", "FILE", "Also write .json, .csv, .md, .txt, .html, .svg or .png. Repeatable."
    ),
]
Verbose = Annotated[bool, option("--verbose", None, "Show every metric, and the machine's facts.")]

COLUMN_HELP = "The column to read, by number from 1 or by its header."
DELIMITER_HELP = "The characters between columns (found from the file)."
Decimal = Annotated[
    DecimalChoice | None,
    option("--decimal", "point|comma", "The decimal mark, where a file leaves it unclear."),
]
