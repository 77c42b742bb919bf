"""Output that is known, and holds no samples that abstat can use."""

import re

from abstat.formats.source import Source

_GLANCE = 1 << 14
_EXTRACT = "run it under abstat compare --extract NAME=REGEX"
_KNOWN = {
    r"\bname +hz +min +max\b|\"hz\": *[\d.]+,\s*\"period\"": "vitest's summary; run its "
    "benchmarks with abstat check",
    r"^benchmark +(avg|time \(avg\)) +\(min … max\)|^\| benchmark +\| +avg \| +min \| +p75 ": (
        f"mitata's table; {_EXTRACT}"
    ),
    r'\A\s*\{\s*"layout": *\[': f"mitata's JSON; {_EXTRACT}",
    r"^ +(Estimated Cycles|L1 (Accesses|Hits)): ": "iai's counts, which are not samples; "
    + _EXTRACT,
    r"fastest +│ slowest": f"Divan's table; {_EXTRACT}",
    r"│.*\n.*│|vs base|^name +old \S+ +new": "benchstat's summary; give go test's own output",
    r"^Benchmark +Time +CPU": "Google Benchmark's console output; use --benchmark_format=json",
    r"^Name \(time in": "pytest-benchmark's table; use --benchmark-json=FILE",
    r"^name,(param:\S+,)*min,max,mean": "pytest-benchmark's summary; use --benchmark-json=FILE",
    r"^Benchmark .*Mode +(Cnt|Score)": "JMH's console output; use -rf json",
    r"Time \((mean ± σ|abs ≡)\)|^ +Wall Time\b": "hyperfine's console output; use --export-json",
    r"\| *Command\s*\| *\S.*\[\S+\]": "hyperfine's table; use --export-json",
    r"\btime: +\[\S+ \S+ \S+ \S+ \S+ \S+\]": "Criterion's console output; give the folder "
    "target/criterion, or use --output-format bencher",
    r"^group,function,value,.*sample_measured_value": "Criterion's raw.csv, whose samples have "
    "unequal iterations; give the sample.json beside it, or the folder target/criterion",
    r'"medianAbsolutePercentError|^"title";"name";"unit"|\| +err% \|': "nanobench's output; "
    "render it with ankerl::nanobench::templates::pyperf()",
    r"<Catch2TestRun|<BenchmarkResults |^benchmark name +samples": f"Catch2's output; {_EXTRACT}",
    r"BenchmarkDotNet|^\|? *Method *[|,;].*Mean": f"BenchmarkDotNet's summary; {_EXTRACT}",
    r"Mean \+- std dev:|Median \+- (MAD|std dev):": "pyperf's summary; use -o FILE.json",
    r"\d+ loops?, best of \d+:": "timeit's best time; use abstat kernel, or pyperf timeit -o FILE",
    r'"result_columns"': "asv's results; run its suite with abstat check",
    r'^\{.*"counter-value"': "perf stat's JSON; use -x, or its plain output",
    r"^ +N +Min +Max +Median +Avg": "ministat's summary; give the numbers behind it",
    r"^benchmark,baseline,candidate,": "abstat's CSV of results; export .json to read a run again",
    r"\A\s*<(\?xml|!doctype|!DOCTYPE|html)": "XML or HTML; export the samples as JSON or CSV",
}
_TOTALS = "Measurement_Nanoseconds"


def refuse_without_column(source: Source) -> None:
    """Refuse a table whose most obvious figure is not the one to compare."""
    if _TOTALS in source.text[:_GLANCE].partition("\n")[0]:
        raise source.error(
            f"these are BenchmarkDotNet's measurements, and {_TOTALS} is for many operations. Give "
            "--column Measurement_Value, and to --key each of Target, Params, "
            "Measurement_IterationMode and Measurement_IterationStage"
        )


def refuse_if_known(source: Source) -> None:
    """Raise an error that names the kind of output, if it is one of these."""
    for pattern, what in _KNOWN.items():
        if re.search(pattern, source.text[:_GLANCE], re.M):
            raise source.error(f"this is {what}")
