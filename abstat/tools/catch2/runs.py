"""How a Catch2 program is told to do so much work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abstat.model.specs import ToolRow
from abstat.tools.harness import Command, Work

REPORT = "report.xml"
PLAIN = "Catch2's own warm-up, and 100 samples or more"  # the remark on a row that is run so

_QUICK_START = Path(__file__).with_name("_quick_start.so")
# Unless the user gives these. The seed gives both sides the same random inputs.
_DEFAULTS = {"--rng-seed": "1", "--order": "decl"}
_USUAL_SAMPLES = 100
_USUAL_WARM_UP_MS = 100
_FEWEST_LONG_SAMPLES = 5  # sizing them costs about three more
_LONGEST_SAMPLE = 0.1  # seconds; Catch2's own warm-up ends with a batch of calls as long


@dataclass(frozen=True, kw_only=True)
class SamplePlan:
    """What each benchmark of a test case is to do."""

    samples: int
    sample_seconds: float = 0.0  # 0 leaves the length to Catch2
    warm_up_ms: int = 1


def sampling_for(row: ToolRow, work: Work) -> SamplePlan:
    """So many of Catch2's own samples, or else a few that together last the work's seconds."""
    if row.remark == PLAIN:
        samples = max(_USUAL_SAMPLES, work.iterations or 0)
        return SamplePlan(samples=samples, warm_up_ms=_USUAL_WARM_UP_MS)
    if work.iterations:
        return SamplePlan(samples=work.iterations)
    samples = max(_FEWEST_LONG_SAMPLES, math.ceil(work.seconds / _LONGEST_SAMPLE))
    return SamplePlan(samples=samples, sample_seconds=work.seconds / samples)


def command(program: str, arguments: Sequence[str], sampling: SamplePlan, scratch: Path) -> Command:
    """A run that writes its report in `scratch`."""
    argv = [program, *arguments, "--filenames-as-tags", "--benchmark-no-analysis"]
    given = {word.partition("=")[0] for word in arguments}
    for flag, value in _DEFAULTS.items():
        if flag not in given:
            argv += [flag, value]
    argv += ["--reporter", "xml", "--out", str(scratch / REPORT)]
    argv += ["--benchmark-samples", str(sampling.samples)]
    argv += ["--benchmark-warmup-time", str(sampling.warm_up_ms)]
    env = {"ABSTAT_SAMPLE_NS": str(round(sampling.sample_seconds * 1e9))}
    return Command(argv, env, preload=_QUICK_START)
