from enum import StrEnum
from typing import Annotated

from abstat.cli import options as o
from abstat.cli.messages import mention
from abstat.cli.parsing import column_options, pattern, plan_from


class SortChoice(StrEnum):
    by_name = "name"
    by_change = "change"


def report(
    files: Annotated[
        list[str],
        o.arguments("FILE...", "Records or other tools' results; the first is the baseline."),
    ],
    confidence: o.Confidence = None,
    filter: o.Filter = None,
    sort: Annotated[
        SortChoice | None, o.option("--sort", "name|change", "Order rows by name, or worst first.")
    ] = None,
    merge: Annotated[bool, o.option("--merge", None, "Join the shards of one check.")] = False,
    command_name: o.Names = None,
    higher_is_better: o.HigherIsBetter = None,
    column: Annotated[o.Text, o.option("--column", "COLUMN", o.COLUMN_HELP)] = None,
    delimiter: Annotated[o.Text, o.option("--delimiter", "CHARS", o.DELIMITER_HELP)] = None,
    decimal: o.Decimal = None,
    max_slowdown: o.MaxSlowdown = None,
    metric: o.Metrics = None,
    undecided: o.Undecided = None,
    format: o.Format = o.FormatChoice.text,
    export: o.Export = None,
    verbose: o.Verbose = False,
) -> None:
    """Judge saved records, or the results of other tools.

    \b
    Example:
      abstat report old.txt new.txt
    """
    from abstat.cli.destination import Output
    from abstat.formats.files import Reading, read_record, report_on

    destination = Output(format, export, files)
    asked = plan_from(
        confidence=confidence, max_slowdown=max_slowdown, metric=metric, undecided=undecided
    )
    reading = Reading(
        files,
        command_name or (),
        column_options(column, delimiter, decimal),
        merge,
        higher_is_better or (),
        pattern(filter),
    )
    record = read_record(reading, mention)
    found = report_on(record, asked, confidence_given=confidence is not None, sort=sort)
    destination.finish(found, verbose=verbose, live=False)
