"""A Report's results as JSON data. docs/record.md describes the keys, which are permanent."""

import math
from dataclasses import asdict

from abstat.model.report import Change, Comparison, Outlook, Ranking, Report, Sweep

Fields = dict[str, object]


def _names(comparison: Comparison) -> Fields:
    """The keys that tell which of the document's comparisons is meant."""
    return {
        "benchmark": comparison.benchmark,
        "candidate": comparison.candidate,
        "metric": comparison.metric,
    }


def _change(change: Change | None) -> Fields:
    if change is None or not math.isfinite(change.estimate):  # JSON has no infinity
        return {"change": None, "low": None, "high": None}
    low, high = change.interval or (None, None)
    return {"change": change.estimate, "low": low, "high": high}


def _as_built(report: Report) -> list[Fields]:
    entries = []
    for result in report.results:
        for as_built in result.details.as_built:
            entry = _names(as_built.comparison) | _change(as_built.change)
            entry["only_moved"] = as_built.only_moved
            entries.append(entry)
    return entries


def _ranking(ranking: Ranking | None) -> Fields | None:
    if ranking is None:
        return None
    ranks = []
    for rank in ranking.ranks:
        ties = [ranking.ranks[place - 1].variant for place in rank.ties]
        ranks.append(
            {"variant": rank.variant, "mean": rank.mean, **_change(rank.behind), "ties": ties}
        )
    return {"metric": ranking.metric.name, "ranks": ranks}


def _sweep(sweep: Sweep) -> Fields:
    curves = [
        {"name": name, "values": list(means), "means": list(means.values())}
        for name, means in sweep.curves.items()
    ]
    crossings = [
        {
            "earlier": crossing.earlier,
            "until": crossing.until,
            "later": crossing.later,
            "since": crossing.since,
        }
        for crossing in sweep.crossings
    ]
    return {
        "name": sweep.name,
        "parameter": sweep.parameter,
        "metric": sweep.metric.name,
        "curves": curves,
        "crossings": crossings,
    }


def _geomeans(report: Report) -> list[Fields]:
    entries: list[Fields] = []
    for table, by_candidate in report.geomeans.items():
        for candidate, geomean in by_candidate.items():
            entries.append(
                {
                    "baseline": table.variants[0],
                    "candidate": candidate,
                    "metric": table.metric,
                    **_change(Change(geomean.change, geomean.interval)),
                    "benchmarks": geomean.benchmarks,
                }
            )
    return entries


def _lone_means(report: Report) -> list[Fields]:
    entries = []
    for result in report.results:
        metric = result.main
        if metric is None or len(metric.samples) != 1:
            continue
        ((variant, sample),) = metric.samples.items()
        entry: Fields = {
            "benchmark": result.benchmark.name,
            "variant": variant,
            "metric": metric.name,
            "unit": metric.metric.unit,
            "mean": sample.mean,
            "low": None,
            "high": None,
            "drift": None,
        }
        lone = result.details.lone_mean
        if lone:
            entry["low"] = lone.mean - lone.half_width
            entry["high"] = lone.mean + lone.half_width
            entry["drift"] = lone.drift
        entries.append(entry)
    return entries


def _blind_spot(report: Report) -> Fields | None:
    if report.blind_spot is None:
        return None
    return report.blind_spot._asdict()


def _outlook(outlook: Outlook | None) -> Fields | None:
    if outlook is None:
        return None
    withheld = []
    for finding in outlook.withheld:
        assert finding.withheld_by
        withheld.append(_names(finding.comparison) | {"code": finding.withheld_by.code})
    return {
        "noise_alone": outlook.noise_alone,
        "withheld": withheld,
        "within_reach": [_names(comparison) for comparison in outlook.within_reach],
        "too_close": [_names(comparison) for comparison in outlook.too_close],
        "growth": outlook.growth,
        "seconds": outlook.seconds,
        "blocks": outlook.blocks,
        "layouts": outlook.layouts,
    }


def results_document(report: Report) -> Fields:
    """Every conclusion of a Report. Each key is always there, and may be null or empty."""
    return {
        "gate": report.gate,
        "comparisons": [asdict(comparison) for comparison in report.comparisons],
        "explanations": [asdict(explanation) for explanation in report.explanations],
        "with_callees": [asdict(each.caller) for each in report.breakdowns if each.caller],
        "by_import": [asdict(module) for each in report.breakdowns for module in each.imports],
        "caveats": [asdict(caveat) for caveat in report.caveats],
        "blind_spot": _blind_spot(report),
        "outlook": _outlook(report.outlook),
        "lacking": report.lacking,
        "unmeasured": report.unmeasured,
        "crashed": report.crashed,
        "imprecise": [_names(comparison) for comparison in report.imprecise],
        "as_built": _as_built(report),
        "ranking": _ranking(report.ranking),
        "sweeps": [_sweep(sweep) for sweep in report.sweeps],
        "geomeans": _geomeans(report),
        "lone_means": _lone_means(report),
        "hints": report.hints,
    }
