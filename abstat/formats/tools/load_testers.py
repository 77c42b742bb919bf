"""The summaries of ab, wrk and redis-benchmark."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from abstat.errors import AbstatError
from abstat.formats.builder import RecordBuilder
from abstat.formats.source import Source
from abstat.model.metrics import FAILED_REQUESTS, LATENCY, REPLY_SIZE, THROUGHPUT
from abstat.model.record import Metric, Record
from abstat.units import plural

_NUMBER = r"(\d{1,15}(?:\.\d{1,15})?)"
_COUNT = r"(\d{1,15})"
_MILLISECOND = 1e-3
_QUANTILES = ("50", "90", "95", "99")
_AB = re.compile(r"^This is ApacheBench", re.M)
_WRK = re.compile(r"^Running \S+ test @ ", re.M)
_WRK_TIME = rf"{_NUMBER}(us|ms|s|m|h)\b"
_WRK_UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_WRK_PREFIXES = ("", "K", "M", "G", "T")  # each is 1,024 times the last
_REDIS_TITLE = re.compile(r"====== (.{1,500}) ======$", re.M)
_REDIS_RATE = r"(\d{1,15}\.\d\d|inf)"  # a run of under a millisecond has no rate
_REDIS_QUIET = re.compile(
    rf"^ *(\S.{{0,500}}): {_REDIS_RATE} requests per second(?:, p50={_NUMBER} msec)? *$", re.M
)
_REDIS_TIMER = 0.25  # seconds, on whose ticks a run with --threads ends
_REDIS_CSV = re.compile(r'^"test","rps",.*$', re.M)
_REDIS_COLUMNS = {"avg": LATENCY} | {f"p{share}": f"p{share}" for share in _QUANTILES}


@dataclass
class LoadSummary:
    """What a load tester says of one test."""

    tool: str
    test: str = ""  # redis-benchmark runs several
    requests: int | None = None
    failures: int | None = None
    figures: dict[str, float] = field(default_factory=dict)  # in seconds, bytes, or a second
    connections: int | None = None
    settings: tuple[str, ...] = ()  # each tells apart the runs of one file that differ in it
    ends_on_timer: bool = False

    def metric(self, name: str) -> Metric:
        """One of this summary's figures."""
        metric = metric_of(name, self.tool)
        if name != THROUGHPUT or not self.ends_on_timer or not self.requests:
            return metric
        seconds = self.requests / self.figures[THROUGHPUT]
        return replace(metric, step=self.figures[THROUGHPUT] * _REDIS_TIMER / seconds)


def metric_of(name: str, tool: str) -> Metric:
    """One of the figures that these tools give. Only throughput is judged unasked."""
    if name == THROUGHPUT:
        return Metric("requests/s", higher_is_better=True, source=tool)
    if name == FAILED_REQUESTS:
        return Metric("%", source=tool, incidental=True)
    if name == REPLY_SIZE:
        return Metric("B", source=tool, incidental=True)
    step = _MILLISECOND if tool == "ab" and name != LATENCY else 0.0
    return Metric("s", source=tool, incidental=True, step=step)


def _plain_lines(text: str) -> str:
    """redis-benchmark rewrites a line of progress with carriage returns and spaces."""
    return "\n".join(line.rstrip() for line in text.splitlines()) + "\n"


def _sections(start: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str, int]]:
    """Each match, the text from it to the next, and the number of its line."""
    matches = list(start.finditer(text))
    ends = [match.start() for match in matches[1:]] + [len(text)]
    line = 1
    counted_to = 0
    for match, end in zip(matches, ends, strict=False):
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        yield match, text[match.start() : end], line


def _find(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(rf"^ *{pattern}", text, re.M)


def _need(pattern: str, text: str) -> re.Match[str]:
    match = _find(pattern, text)
    if match is None:
        raise AbstatError("it is cut short, or the run failed")
    return match


def _count(pattern: str, text: str) -> int:
    match = _find(pattern, text)
    return sum(map(int, match.groups())) if match else 0


def _text_after(pattern: str, text: str) -> str:
    match = _find(rf"{pattern}(.{{0,500}})", text)
    return match[1] if match else ""


def _ab(title: re.Match[str], text: str) -> LoadSummary:
    requests = int(_need(rf"Complete requests: +{_COUNT}$", text)[1])
    failures = _count(rf"Failed requests: +{_COUNT}", text)
    failures += _count(rf"Write errors: +{_COUNT}", text)
    # An error's page is often counted twice, since its length differs too.
    failures = max(failures, _count(rf"Non-2xx responses: +{_COUNT}", text))
    throughput = float(_need(rf"Requests per second: +{_NUMBER} ", text)[1])
    figures = {THROUGHPUT: throughput}
    connections = int(_need(rf"Concurrency Level: +{_COUNT}", text)[1])
    if throughput:  # ab's own "Time per request" is this, with fewer digits
        figures[LATENCY] = connections / throughput
    if requests and (body := _find(rf"HTML transferred: +{_COUNT} bytes", text)):
        figures[REPLY_SIZE] = int(body[1]) / requests
    for share in _QUANTILES:
        if match := _find(rf"{share}% +{_COUNT}$", text):
            figures[f"p{share}"] = int(match[1]) * _MILLISECOND
    path = _text_after(r"Document Path: +", text)
    settings = (path, plural(connections, "connection"))
    return LoadSummary("ab", "", requests, failures, figures, connections, settings)


def _wrk(title: re.Match[str], text: str) -> LoadSummary:
    requests = int(_need(rf"{_COUNT} requests in ", text)[1])
    failures = _count(rf"Non-2xx or 3xx responses: {_COUNT}", text)
    kinds = ", ".join(f"{kind} {_COUNT}" for kind in ("connect", "read", "write", "timeout"))
    failures += _count(f"Socket errors: {kinds}", text)
    figures = {THROUGHPUT: float(_need(rf"Requests/sec: +{_NUMBER}$", text)[1])}
    leads = {LATENCY: "Latency"} | {f"p{share}": rf"{share}(?:\.000)?%" for share in _QUANTILES}
    for name, lead in leads.items():
        if match := _find(f"{lead} +{_WRK_TIME}", text):
            figures[name] = float(match[1]) * _WRK_UNITS[match[2]]
    if requests and (read := _find(rf"\d+ requests in \S+, {_NUMBER}([KMGT]?)B read", text)):
        figures[REPLY_SIZE] = float(read[1]) * 1024 ** _WRK_PREFIXES.index(read[2]) / requests
    connections = int(_need(rf"\d+ threads and {_COUNT} connections", text)[1])
    url = re.fullmatch(r"(\w+://[^/]*)?(.*)", _text_after(r"Running \S+ test @ ", text))
    assert url
    settings = (url[1] or "", url[2] or "/", plural(connections, "connection"))
    return LoadSummary("wrk", "", requests, failures, figures, connections, settings)


def _redis_summary(test: str, rate: str, milliseconds: dict[str, str]) -> LoadSummary:
    """It stops at the first error from the server, so it counts none."""
    cells = {THROUGHPUT: rate}
    cells |= {own: milliseconds[key] for key, own in _REDIS_COLUMNS.items() if key in milliseconds}
    figures = {}
    for name, cell in cells.items():
        if cell != "inf" and not re.fullmatch(_NUMBER, cell):
            raise AbstatError(f"{cell[:40]!r} is not a number")
        if math.isfinite(float(cell)):
            figures[name] = float(cell) * (1 if name == THROUGHPUT else _MILLISECOND)
    return LoadSummary("redis-benchmark", test, figures=figures)


def _redis_in_full(title: re.Match[str], text: str) -> LoadSummary:
    requests = int(_need(rf"{_COUNT} requests completed in ", text)[1])
    rate = _need(rf"(?:throughput summary: )?{_REDIS_RATE} requests per second", text)[1]
    milliseconds = {}
    if table := _find(r"latency summary \(msec\):\n(.*)\n(.*)\n", text):
        milliseconds = dict(zip(table[1].split(), table[2].split(), strict=False))
    clients = _count(rf"{_COUNT} parallel clients", text)
    payload = _count(rf"{_COUNT} bytes payload", text)
    return replace(
        _redis_summary(title[1], rate, milliseconds),
        requests=requests,
        settings=(plural(clients, "client"), plural(payload, "byte")),
        ends_on_timer=bool(_find("multi-thread: yes", text)) and 0 < float(rate) < math.inf,
    )


def _redis_in_brief(line: re.Match[str], text: str) -> LoadSummary:
    return _redis_summary(line[1], line[2], {"p50": line[3]} if line[3] else {})


def _redis_csv(source: Source, text: str) -> list[LoadSummary]:
    summaries = []
    header: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if _REDIS_CSV.match(line):
            header = [cell.strip('" ').removesuffix("_latency_ms") for cell in line.split(",")]
        elif header and line.startswith('"'):
            # A test's name is not escaped, so the figures are taken from the right.
            name, *cells = line.rstrip().rsplit(",", len(header) - 1)
            try:
                if len(cells) < len(header) - 1 or not cells[-1].endswith('"'):
                    raise AbstatError("it is cut short")
                by_column = dict(zip(header[1:], next(csv.reader([",".join(cells)])), strict=False))
                summaries.append(_redis_summary(name[1:-1], by_column["rps"], by_column))
            except (AbstatError, csv.Error) as error:
                raise source.error(f"this row of redis-benchmark's: {error}", number) from None
    return summaries


_READERS = (
    (_AB, _ab),
    (_WRK, _wrk),
    (_REDIS_TITLE, _redis_in_full),
    (_REDIS_QUIET, _redis_in_brief),
)


def summaries_in(source: Source) -> list[LoadSummary]:
    """The summary of each test in some output. There are none if no such tool wrote it."""
    text = _plain_lines(source.text)
    summaries = _redis_csv(source, text) if _REDIS_CSV.search(text) else []
    for start, read in _READERS:
        if summaries and start is _REDIS_QUIET:  # the full form has a line like that too
            continue
        for match, section, line in _sections(start, text):
            try:
                summaries.append(read(match, section))
            except AbstatError as error:
                raise source.error(f"this load tester's summary: {error}", line) from None
    return summaries


def failed_percent(failures: int, requests: int) -> float:
    """The percentage of requests that failed. wrk does not count those that got no reply."""
    return 100 * failures / max(requests, failures, 1)


def failed_percent_in(streams: Sequence[Source]) -> float | None:
    """The same for all of a run's output, if it has a whole summary that counts failures."""
    try:
        summaries = [summary for stream in streams for summary in summaries_in(stream)]
    except AbstatError:  # the command may keep only a part of it
        return None
    counted = [summary for summary in summaries if summary.failures is not None]
    if not counted:
        return None
    failures = sum(summary.failures or 0 for summary in counted)
    return failed_percent(failures, sum(summary.requests or 0 for summary in counted))


def recognises_text(text: str) -> bool:
    """Whether one of these tools wrote this text."""
    if "====== " in text and "requests completed in" in text:
        return True
    if " requests per second" in text and _REDIS_QUIET.search(_plain_lines(text)):
        return True
    return any(start.search(text) for start in (_AB, _WRK, _REDIS_CSV))


def _row_names(summaries: Sequence[LoadSummary]) -> Iterator[str]:
    """Each summary's test, and then the settings in which the runs of that test differ."""
    values = defaultdict(set)
    for summary in summaries:
        for position, setting in enumerate(summary.settings):
            values[summary.test, position].add(setting)
    for summary in summaries:
        settings = enumerate(summary.settings)
        telling = [text for position, text in settings if len(values[summary.test, position]) > 1]
        yield " ".join(filter(None, [summary.test, *telling]))


def read_text(source: Source) -> Record:
    """Each run of the tool is a sample. Each test, URL and number of connections is a benchmark."""
    builder = RecordBuilder("")
    summaries = summaries_in(source)
    for summary, row in zip(summaries, _row_names(summaries), strict=True):
        readings = builder.readings(row)
        if summary.connections:
            readings.workload = f"{summary.tool} with {plural(summary.connections, 'connection')}"
        figures = dict(summary.figures)
        if summary.failures is not None and summary.requests is not None:
            figures[FAILED_REQUESTS] = failed_percent(summary.failures, summary.requests)
        for name, value in figures.items():
            readings.add_known(name, value, summary.metric(name))
    return builder.record()
