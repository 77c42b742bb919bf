"""Noticing that a timed command is a load tester whose requests fail. It exits with 0 even so."""

import re

from abstat.analysis.thresholds import THRESHOLDS
from abstat.formats.tools.load_testers import failed_percent_in
from abstat.machine.processes import Request
from abstat.measure.commands.results import CapturedOutput
from abstat.measure.commands.runner import CommandRunner
from abstat.model import caveats
from abstat.model.record import Caveat
from abstat.units import percent

_LOAD_TESTER = re.compile(r"(^|[\s/;&|])(ab|wrk)\s.*https?://")


def failing_loads(runner: CommandRunner) -> list[Caveat]:
    """Run each such command once more, and read what it prints."""
    notes = []
    for index, variant in enumerate(runner.spec.variants):
        if not _LOAD_TESTER.search(variant.text):
            continue
        output = CapturedOutput(variant.label, runner.job(index), runner.folders[index])
        runner.launch([index], Request([output.job]))
        share = (failed_percent_in(output.read()) or 0) / 100
        if share > THRESHOLDS.most_failed_requests:
            shown = percent(share, signed=False)
            notes.append(
                caveats.FAILED_REQUESTS.caveat(runner.spec.name, variant.label, share=shown)
            )
    runner.level_run_numbers()
    return notes
