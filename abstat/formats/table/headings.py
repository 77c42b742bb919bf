"""What a column's heading says: its unit, and what kind of column it is."""

import re
from typing import Literal

from abstat.formats.directions import COSTS, DOUBTS, RATES, vocabulary, words_of
from abstat.units import BYTES, SECONDS

Kind = Literal[
    "run", "remark", "unit", "metric", "variant", "benchmark", "key", "spread", "figure", "unknown"
]

_UNITS = {
    **{unit.lower(): unit for unit in (*SECONDS, *BYTES)},
    **{"kb": "kB", "millis": "ms", "micros": "us", "nanos": "ns", "msecs": "ms", "%": "%"},
}
# Alone, these are a variant or a statistic far more often than a unit.
_DOUBTFUL_UNITS = vocabulary("b m h min day second ps")
_RUNS = vocabulary(
    "# date datetime i id idx index iter iteration no nr num number rep repeat repetition round "
    "run sample seed timestamp trial attempt unnamed 0"
)
_BY_ANY_WORD: dict[Kind, frozenset[str]] = {
    "remark": vocabulary("note notes remark remarks comment comments"),
    "unit": vocabulary("unit units"),
    "spread": vocabulary(
        "stddev stdev std sd sem stderr error dev deviation variance mad iqr ci ±"
    ),
    "key": vocabulary(
        "size n len length threads workers procs processes cores jobs level depth width height "
        "batch block buffer chunk input dataset file param parameter concurrency clients "
        "connections iterations iters loops elements items rows scale timeout delay interval"
    ),
}
_BY_WHOLE: dict[Kind, frozenset[str]] = {
    "metric": vocabulary("metric measure event counter"),
    "variant": vocabulary("variant version branch impl implementation command revision"),
    "benchmark": vocabulary("benchmark bench case test workload"),
}
_STATISTICS = vocabulary("mean median avg average min max peak total p50 p90 p95 p99")
NEUTRAL = vocabulary("value values result results measurement")
_FIGURES = COSTS | RATES | DOUBTS | _STATISTICS | NEUTRAL
SIDES = vocabulary("old new before after base baseline candidate main a b x y control treatment")


def _split(heading: str) -> tuple[list[str], str | None]:
    """A heading's words apart from its unit, and that unit."""
    words = words_of(heading)
    if len(words) > 2 and words[-2] == "per":
        amount, per = (_UNITS.get(word, word) for word in (words[-3], words[-1]))
        if re.search(r"[KMG]b", heading):  # bits
            amount = f"{words[-3]}it"
        if per in SECONDS:
            return words[:-3], f"{amount}/{per}"
        if amount in SECONDS or amount in BYTES:
            return words[:-3], amount
    bracket = re.search(r"[(\[]\s*(\S+?)\s*[)\]]$", heading)
    if words and words[-1] in _UNITS and (bracket or words[-1] not in _DOUBTFUL_UNITS):
        return words[:-1], _UNITS[words[-1]]
    if len(words) > 1 and words[0] in _UNITS and words[0] not in _DOUBTFUL_UNITS | {"s"}:
        return words[1:], _UNITS[words[0]]
    if bracket and words and COSTS.issuperset(stem := words_of(heading[: bracket.start()])):
        return stem, bracket[1] if stem and not SIDES.intersection(words) else None
    return words, None


def unit_of(heading: str) -> str | None:
    """The unit that a heading names, if any."""
    return _split(heading)[1]


def only_names_a_figure(heading: str) -> bool:
    """True of `time (ms)` and `max_rss`, and false of `old time` and `gcc (ms)`."""
    words, unit = _split(heading)
    return (
        bool(words or unit) and _FIGURES.issuperset(words) and not SIDES & {*words_of(heading)[:-1]}
    )


def kind_of(heading: str) -> Kind:
    """What a column holds, as far as its heading tells."""
    words, unit = _split(heading)
    if not unit and _RUNS.issuperset(words):
        return "run"
    for kind, known in _BY_WHOLE.items():
        if len(own := {*words} - {"name", "id"}) == 1 and own <= known:
            return kind
    is_figure = bool(unit and unit not in BYTES) or bool((_FIGURES - {"size"}).intersection(words))
    is_setting = bool({"timeout", "delay", "interval", "size"}.intersection(words))
    for kind, known in _BY_ANY_WORD.items():
        if known.intersection(words) and (kind != "key" or is_setting or not is_figure):
            return kind
    return "figure" if is_figure or unit else "unknown"
