"""The flags, each declared once. Those in a group are named as the fields in model/specs.py."""

from typing import Annotated, Any, Literal, TypedDict

import typer


def option(names: str, metavar: str | None, help: str, **settings: Any) -> Any:
    """A flag, under each of the space-separated names."""
    return typer.Option(*names.split(), metavar=metavar, help=help, show_default=False, **settings)


def arguments(metavar: str, help: str) -> Any:
    """The words of a command line that are not flags."""
    return typer.Argument(metavar=metavar, help=help, show_default=False)


Text = str | None
Texts = list[str] | None
Whole = int | None

MaxTime = Annotated[
    Text,
    option(
        "--max-time",
        "TIME",
        "The time for all the measuring, such as 5s. By default it follows the number of rows.",
    ),
]
Precision = Annotated[
    Text,
    option("--precision", "PERCENT", "Stop once the interval is within, say, 0.5% either way."),
]
Confidence = Annotated[Text, option("--confidence", "PERCENT", "The confidence level (95).")]
Cpu = Annotated[
    Text, option("--cpu", "CPUS", "Where to run: 3, 2-5 or none (the best single core).")
]
Slice = Annotated[
    bool | None,
    option(
        "--slice/--no-slice",
        None,
        "Whether variants take turns every few milliseconds (where it is safe and helps).",
    ),
]
Timeout = Annotated[
    Text, option("--timeout", "TIME", "Fail if one run takes longer (no limit; 60s for kernels).")
]
Names = Annotated[Texts, option("--command-name -n", "NAME", "A name for each variant, in order.")]
Params = Annotated[
    Texts, option("--param", "NAME=VALUES", "Fill {NAME} with 1,2,4 or 1..8. Repeatable.")
]
HigherIsBetter = Annotated[
    Texts, option("--higher-is-better", "NAME", "A metric of which more is better.")
]
SameOutput = Annotated[
    bool, option("--same-output", None, "Refuse variants whose stdout or return values differ.")
]
Builds = Annotated[
    Text, option("--builds", "DIR", "Keep the builds here, and reuse them if they can be.")
]
Explain = Annotated[
    bool | None,
    option(
        "--explain/--no-explain",
        None,
        "Then sample, to name the functions behind a difference (check does, for failures).",
    ),
]
PairedBy = Annotated[
    tuple[str, str] | None,
    option("--pair", "OLD NEW", "Compare rows whose names differ only by these two words."),
]
SameAnswers = Annotated[
    bool | None,
    option(
        "--same-output/--no-same-output",
        None,
        "Whether to compare what benchmarks return or print (check does, under --min-speedup).",
    ),
]
Layouts = Annotated[
    Whole,
    option(
        "--layouts", "N", "Code layouts to relink into; 1 is as built (up to 48).", min=1, max=1000
    ),
]
Filter = Annotated[Text, option("--filter", "REGEX", "Only the benchmarks whose names match.")]
Verbose = Annotated[bool, option("--verbose", None, "Show every metric, and the machine's facts.")]

COLUMN_HELP = "The column to read, by number from 1 or by its header."
DELIMITER_HELP = "The characters between columns (found from the file)."
Decimal = Annotated[
    Literal["point", "comma"] | None,
    option("--decimal", "point|comma", "The decimal mark, where a file leaves it unclear."),
]


class Sampling(TypedDict, total=False):
    """Settings of every command that measures."""

    blocks: Annotated[Whole, option("--blocks", "N", "Measure N rounds.")]
    max_time: MaxTime
    confidence: Confidence
    cpu: Cpu
    seed: Annotated[Whole, option("--seed", "N", "Seed for the order and the padding.")]
    show_output: Annotated[
        bool, option("--show-output", None, "Pass what variants and hooks print to stderr.")
    ]


class Gating(TypedDict, total=False):
    """Settings of every command that judges."""

    max_slowdown: Annotated[
        Text,
        option(
            "--max-slowdown",
            "PERCENT",
            "Gate: exit 1 if a larger slowdown is proven, 0 if ruled out, else 3.",
        ),
    ]
    min_speedup: Annotated[
        Text,
        option(
            "--min-speedup",
            "PERCENT",
            "Gate: pass only if some benchmark is proven so much better, and none is slower.",
        ),
    ]
    metric: Annotated[
        Texts, option("--metric", "NAME", "What to judge: wall, cycles, cpu, rss, ... Repeatable.")
    ]
    metric_margin: Annotated[
        Texts,
        option(
            "--metric-margin",
            "NAME=PERCENT",
            "Gate this metric too, at a margin of its own, as in p99=25%. Repeatable.",
        ),
    ]
    accept: Annotated[
        Texts,
        option(
            "--accept",
            "NAME",
            "Accept a benchmark's slowdown or removal; * matches anything. Repeatable.",
        ),
    ]
    undecided: Annotated[
        Literal["pass", "warn", "fail", "skip"] | None,
        option(
            "--undecided",
            "pass|warn|fail|skip",
            "What an undecided gate exits with, in place of 3. pass: 0. warn: 0 if only noise "
            "is to blame. fail: 1. skip: 125, for git bisect.",
        ),
    ]


class _AnyBenchmark(TypedDict, total=False):
    name: Names
    env: Annotated[
        Texts, option("--env", "NAME=VALUE", "Set a variable for all variants. Repeatable.")
    ]
    runs_per_block: Annotated[
        Whole,
        option("--runs-per-block", "N", "Runs in a block (enough for 20 ms; 1 ms for kernels)."),
    ]
    timeout: Timeout


class TimingFlags(_AnyBenchmark, total=False):
    """What compare and track both take."""

    slice: Slice
    warmup: Annotated[Whole, option("--warmup -w", "N", "Untimed runs of each variant (1 to 3).")]
    shell: Annotated[
        Text, option("--shell -S", "SHELL", "A shell, default or none (one only if needed).")
    ]
    input: Annotated[Texts, option("--input", "FILE", "Give each run this file on stdin.")]
    ok_exit: Annotated[
        Text, option("--ok-exit", "CODES", "Exit codes that are not failures, as in 0,1.")
    ]
    setup: Annotated[
        Texts,
        option("--setup -s", "COMMAND", "Run before the comparison. Once, or once per variant."),
    ]
    cleanup: Annotated[
        Texts, option("--cleanup -c", "COMMAND", "Run after the comparison. Likewise.")
    ]
    prepare: Annotated[Texts, option("--prepare -p", "COMMAND", "Run before each run. Likewise.")]
    conclude: Annotated[Texts, option("--conclude -C", "COMMAND", "Run after each run. Likewise.")]


class _Load(TypedDict, total=False):
    work: Annotated[
        float | None,
        option("--work", "N", "Requests in each run of the load, if it does not count them."),
    ]
    fail_on: Annotated[
        Text, option("--fail-on", "REGEX", "Withhold a pass if the load prints this.")
    ]
    trust_load: Annotated[
        bool, option("--trust-load", None, "The load exits with an error if a request fails.")
    ]


class Serving(_Load, total=False):
    """What check takes, to make each --run the load on a server."""

    serve: Annotated[
        Text, option("--serve", "COMMAND", "A server on {port} to measure; --run is its load.")
    ]
    ready: Annotated[
        Text, option("--ready", "COMMAND", "Succeeds once it is ready (its port accepts).")
    ]


class CommandFlags(TimingFlags, _Load, total=False):
    """The flags that say how commands and servers are run."""

    serve: Annotated[
        Texts,
        option(
            "--serve",
            "COMMAND",
            "A server on {port} to measure; the command is its load. Once, or once per variant.",
        ),
    ]
    ready: Annotated[
        Texts,
        option("--ready", "COMMAND", "Succeeds once it is ready (its port accepts). Likewise."),
    ]
    params: Params
    build: Annotated[
        Texts, option("--build", "COMMAND", "How to build: run once for each variant, first.")
    ]
    output: Annotated[
        Texts,
        option("--output", "WHERE", "Send stdout to a file, null, pipe or inherit (discarded)."),
    ]
    same_output: SameOutput
    results: Annotated[
        Texts,
        option("--results", "FILE", "Read the results that each run writes here; - for stdout."),
    ]
    extract: Annotated[
        Texts,
        option("--extract", "NAME=REGEX", "Take a number from each run's output. Repeatable."),
    ]
    higher_is_better: HigherIsBetter


class KernelFlags(_AnyBenchmark, total=False):
    """The flags that say how kernels are set up and called."""

    params: Params
    init: Annotated[
        Texts, option("--init", "CODE", "Code to run first. Once, or once per variant.")
    ]
    init_each: Annotated[
        Texts, option("--init-each", "CODE", "Code to run, untimed, before each call. Likewise.")
    ]
    cflags: Annotated[Texts, option("--cflags", "FLAGS", "Flags for $CC, after -O2. Likewise.")]
    python: Annotated[
        Texts, option("--python", "PROGRAM", "The interpreter (abstat's own). Likewise.")
    ]
    node: Annotated[
        Texts, option("--node", "PROGRAM", "What runs JavaScript kernels (node). Likewise.")
    ]
    same_output: SameOutput
    work: Annotated[
        float | None, option("--work", "N", "Items that a call handles, for items per cycle.")
    ]


class Printing(TypedDict, total=False):
    """The flags that say where a result goes, and in what format."""

    format: Annotated[
        Literal["text", "markdown", "json", "short-json", "csv"] | None,
        option("--format", "FORMAT", "What to print: text, markdown, json, short-json or csv."),
    ]
    export: Annotated[
        Texts,
        option(
            "--export",
            "FILE",
            "Also write .json, .csv, .md, .txt, .xml, .html, .svg or .png. Repeatable.",
        ),
    ]
