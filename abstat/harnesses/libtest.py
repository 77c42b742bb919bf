"""The `#[bench]` functions of nightly Rust. No flag says how long they run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from abstat.errors import AbstatError
from abstat.formats.tools import libtest
from abstat.harnesses import toolchains
from abstat.harnesses.cargo_flags import CargoFlags
from abstat.harnesses.cargo_target import Target
from abstat.harnesses.protocol import Listing, Output, Results, Revision
from abstat.model.specs import HarnessRow

MARK = b"Run benchmarks instead of tests"  # from its --help, so in every program that has it
_LISTED = re.compile(r"^(.+): bench(?:mark)?$", re.M)
# Seconds. The figure comes from a run's last batch, which is over half of the run. So that batch
# lasts at least 100 ms, which is the least that libtest itself accepts.
LEAP_AFTER = 0.2


def list_rows(target: Target, flags: CargoFlags, revision: Revision) -> Listing:
    """A target's benchmarks, apart from those marked `#[ignore]` unless they are asked for."""
    names = _names(target, [*flags.filters, *flags.run], revision)
    ignored = []
    if names and {"--ignored", "--include-ignored"}.isdisjoint(flags.run):
        ignored = _names(target, [*flags.filters, "--ignored"], revision)
    rows = []
    skipped = {}
    for name in names:
        if name in ignored:
            skipped[toolchains.qualified(target.label, name)] = "it is marked #[ignore]"
        else:
            rows.append(target.row(name, name, ["--exact", *flags.run]))
    return Listing(rows, skipped)


def read(row: HarnessRow, output: Output) -> Results:
    """The one figure that libtest prints, which is the median of its samples."""
    text = output.stdout.text
    if libtest.recognises_text(text):
        for benchmark in libtest.read_text(output.stdout).benchmarks:
            if benchmark.name == row.selector:
                return Results({row.name: replace(benchmark, name=row.name)})
    raise AbstatError(f"{row.name} ended with no result:\n{text.strip()}")


def _names(target: Target, arguments: Sequence[str], revision: Revision) -> list[str]:
    return _LISTED.findall(target.run(["--list", *arguments], revision))
