from dataclasses import replace
from typing import Annotated, Literal

from abstat.cli import options as o
from abstat.cli.messages import mention


def report(
    files: Annotated[
        list[str],
        o.arguments("FILE...", "Records or other tools' results; the first is the baseline."),
    ],
    *,
    confidence: o.Confidence = None,
    filter: o.Filter = None,
    sort: Annotated[
        Literal["name", "change"] | None,
        o.option("--sort", "name|change", "Order rows by name, or worst first."),
    ] = None,
    merge: Annotated[bool, o.option("--merge", None, "Join the shards of one check.")] = False,
    command_name: o.Names = None,
    baseline: Annotated[
        o.Text, o.option("--baseline", "NAME", "The variant that the others are compared with.")
    ] = None,
    by: Annotated[
        o.Text, o.option("--by", "KEY", "Make variants of a column, parameter or KEY=value part.")
    ] = None,
    pair: o.PairedBy = None,
    higher_is_better: o.HigherIsBetter = None,
    column: Annotated[o.Text, o.option("--column", "COLUMN", o.COLUMN_HELP)] = None,
    key: Annotated[
        o.Texts, o.option("--key", "COLUMN", "A column that names the rows, or none. Repeatable.")
    ] = None,
    delimiter: Annotated[o.Text, o.option("--delimiter", "CHARS", o.DELIMITER_HELP)] = None,
    decimal: o.Decimal = None,
    gating: o.Gating,
    printing: o.Printing,
    verbose: o.Verbose = False,
) -> None:
    """Judge saved records, or the results of other tools.

    \b
    Example:
      abstat report old.txt new.txt
    """
    from abstat.analysis.reports import in_order, rejudged, report_on
    from abstat.cli.columns import column_options
    from abstat.cli.destination import Destination
    from abstat.cli.parsing import pattern, settings_from, words_to_pair
    from abstat.formats.files import Reading, read_record

    destination = Destination(printing, files)
    settings = settings_from(gating, confidence=confidence)
    keys = None if key is None else tuple(name for name in key if name != "none")
    columns = column_options(column, delimiter, decimal)
    reading = Reading(
        files,
        command_name or (),
        replace(columns, keys=keys, by=by and by.lstrip("/")),
        merge,
        higher_is_better or (),
        pattern(filter),
        baseline,
        words_to_pair(pair),
    )
    record = rejudged(read_record(reading, mention), settings)
    if sort:
        record = in_order(record, sort)
    destination.finish(report_on(record), verbose=verbose, live=False)
