"""A burst is one run of the load. This runs them, and reads what the client says of each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from abstat.errors import AbstatError
from abstat.formats.extract import Extractor
from abstat.formats.printed import read_printed
from abstat.formats.source import Source
from abstat.formats.tools.load_testers import LoadSummary, summaries_in
from abstat.machine.processes import Request
from abstat.measure.commands.results import CapturedOutput
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.rounds import Round
from abstat.model.callers import advise
from abstat.model.metrics import LATENCY, REPLY_SIZE, THROUGHPUT
from abstat.model.record import Metric

_REQUESTS = "requests"  # an extracted figure of this name is the count
_REDIS_BENCHMARK = re.compile(r"\bredis-benchmark\b")
_REDIS_REQUESTS = re.compile(r" -n +(\S+)")
_USUAL_REDIS_REQUESTS = 100_000
_FIXED_RATE = re.compile(r" (-R|--rate)")  # of wrk2
_STUCK = 20  # times as long as its longest whole burst, after which a load in turns has hung


class LoadFigure(NamedTuple):
    """One of a client's figures."""

    value: float
    metric: Metric


@dataclass(frozen=True)
class Burst:
    """What one run of a variant's load did."""

    seconds: float
    client_cpu: float
    requests: float | None  # None if nothing says how many it made
    failures: int | None = None  # None if the client does not count them
    figures: Mapping[str, LoadFigure] = field(default_factory=dict)
    shows_errors: bool = False  # the client counts them, or stops at the first
    complaint: str | None = None  # the output that --fail-on matches
    stdout: str = ""


class Loads:
    """Runs bursts of the variants' loads."""

    def __init__(self, runner: CommandRunner) -> None:
        self._runner = runner
        self._spec = runner.spec
        self._extractor = Extractor(runner.spec.extract) if runner.spec.extract else None
        self._longest_whole = 0.0  # seconds of a burst

    def run(self, variants: Sequence[int], round: Round, cpus: Sequence[int]) -> dict[int, Burst]:
        """One burst of each of these loads. If there are several, they take turns."""
        runner = self._runner
        outputs = []
        for variant in variants:
            job = runner.job(variant)
            job = replace(job, env={**job.env, **round.padding})
            label = self._spec.variants[variant].label
            outputs.append(CapturedOutput(f"the load on {label}", job, runner.folders[variant]))
        request = Request([output.job for output in outputs])
        if len(variants) > 1:
            # Being stopped starts a client's own time-out again, so that may never come.
            pacing = runner.context.pacing
            patience = max(pacing.least_patience, _STUCK * len(variants) * self._longest_whole)
            request = request._replace(
                turn=pacing.load_turn, timeout=self._spec.timeout or patience
            )
        bursts = {}
        for run in runner.launch(variants, request, cpus):
            variant = variants[run.job]
            burst = Burst(run.elapsed / 1e9, run.cpu / 1e9, requests=None)
            if len(variants) == 1:
                self._longest_whole = max(self._longest_whole, burst.seconds)
            bursts[variant] = self._with_output(burst, variant, outputs[run.job].read())
        return bursts

    def _with_output(self, burst: Burst, variant: int, streams: Sequence[Source]) -> Burst:
        spec = self._spec
        summaries = [summary for stream in streams for summary in summaries_in(stream)]
        command = spec.variants[variant].text
        figures = _figures_of([_with_stuck_requests(summary, command) for summary in summaries])
        requests = _requests_in(summaries, command)
        if self._extractor:
            figures |= self._extracted(streams)
        if _REQUESTS in figures:
            requests = figures.pop(_REQUESTS).value
        if requests is not None and requests <= 0:
            raise streams[0].error("no request was answered")
        if spec.work and requests and spec.work != requests:
            flag = advise("[--work]", self._runner.context.settings.caller)
            raise AbstatError(
                f"{flag} gives {spec.work:g} requests, and the load counts {requests:g}; "
                "leave it out, since the load's own count is enough"
            )
        requests = requests or spec.work
        if LATENCY not in figures:
            source = "the load's whole time" + (", over its requests" if requests else "")
            figures[LATENCY] = LoadFigure(
                burst.seconds / (requests or 1), Metric("s", source=source)
            )
        failures = [summary.failures for summary in summaries if summary.failures is not None]
        return replace(
            burst,
            requests=requests,
            failures=sum(failures) if failures else None,
            shows_errors=bool(summaries or _is_curl_that_fails(command)),
            figures=figures,
            complaint=_match(spec.fail_on, streams),
            stdout="" if summaries and not spec.same_output else streams[0].text,
        )

    def _extracted(self, streams: Sequence[Source]) -> dict[str, LoadFigure]:
        record = read_printed(streams, self._extractor, self._spec.higher_is_better)
        (benchmark,) = record.benchmarks
        (block,) = benchmark.variants[0].blocks
        return {
            name: LoadFigure(float(block.readings[name][0]), metric)
            for name, metric in benchmark.metrics.items()
            if name in self._spec.extract
        }


def _is_curl_that_fails(command: str) -> bool:
    """Whether the load is one curl that exits with an error if any of its requests fails."""
    if not re.fullmatch(r"\s*curl\s[^|;\n]*", command):  # a pipe would hide the status
        return False
    if not re.search(r"\s(-[a-zA-Z]*f[a-zA-Z]*|--fail(-with-body)?)(\s|$)", command):
        return False
    # Otherwise the status is that of the last request.
    has_one_url = command.count("://") == 1 and not re.search(r"\[|\{(?!port\})", command)
    return has_one_url or "--fail-early" in command


def _match(pattern: re.Pattern[str] | None, streams: Sequence[Source]) -> str | None:
    for stream in streams:
        if pattern and (match := pattern.search(stream.text)):
            return match[0]
    return None


def _with_stuck_requests(summary: LoadSummary, command: str) -> LoadSummary:
    """wrk's mean leaves out requests that are never answered, though they hold a connection."""
    throughput = summary.figures.get(THROUGHPUT)
    if not summary.connections or not throughput or _FIXED_RATE.search(command):
        return summary
    figures = {**summary.figures, LATENCY: summary.connections / throughput}
    return replace(summary, figures=figures)


def _requests_in(summaries: Sequence[LoadSummary], command: str) -> float | None:
    counts = [summary.requests or _redis_requests(command, summary) for summary in summaries]
    if not counts or None in counts:
        return None
    return sum(filter(None, counts))


def _redis_requests(command: str, summary: LoadSummary) -> int | None:
    """redis-benchmark leaves its count out under -q and --csv, but makes as many as -n says."""
    if summary.requests is not None:
        return summary.requests
    if len(_REDIS_BENCHMARK.findall(command)) != 1:
        return None
    given = _REDIS_REQUESTS.findall(command)
    if not given:
        return None if "$" in command.replace("$PORT", "") else _USUAL_REDIS_REQUESTS
    return int(given[0]) if len(given) == 1 and given[0].isdecimal() else None


def _figures_of(summaries: Sequence[LoadSummary]) -> dict[str, LoadFigure]:
    """The figures that all the tests have, as those of one. A quantile is the slowest test's."""
    if not summaries:
        return {}
    weights = [summary.requests or 1 for summary in summaries]
    figures = {}
    for name in summaries[0].figures:
        values = [summary.figures[name] for summary in summaries if name in summary.figures]
        if len(values) < len(summaries) or (name == THROUGHPUT and not all(values)):
            continue
        weighted = list(zip(weights, values, strict=True))
        value = max(values)
        if name in (LATENCY, REPLY_SIZE):
            value = sum(weight * own for weight, own in weighted) / sum(weights)
        elif name == THROUGHPUT:
            value = sum(weights) / sum(weight / own for weight, own in weighted)
        metric = replace(summaries[0].metric(name), incidental=name != LATENCY)
        figures[name] = LoadFigure(value, metric)
    return figures
