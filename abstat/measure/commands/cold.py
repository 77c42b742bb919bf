"""A command's cold run. Its time already holds its start, so only its answer and memory are new."""

import hashlib
from dataclasses import replace
from pathlib import Path

from abstat.machine.processes import Request
from abstat.measure.commands.runner import CommandRunner
from abstat.measure.rounds import Round
from abstat.model.cold import Answer, ColdRun

_MOST_BYTES = 4_000_000  # that are compared as lines. More are compared by their digest.


def run_cold(runner: CommandRunner, round: Round, *, keeps_output: bool) -> dict[int, ColdRun]:
    """One more untimed run of each variant."""
    runner.level_run_numbers()
    runs = {}
    for variant in round.order:
        output = runner.folders[variant] / "answer"
        job = runner.job(variant)
        if keeps_output:
            job = replace(job, stdout=str(output))
        (run,) = runner.launch([variant], Request([job]))
        runs[variant] = ColdRun(peak=run.rss, answer=_answer_in(output) if keeps_output else None)
    return runs


def _answer_in(output: Path) -> Answer:
    if output.stat().st_size > _MOST_BYTES:
        with output.open("rb") as file:
            return Answer(
                f"an output with the digest {hashlib.file_digest(file, 'sha1').hexdigest()}"
            )
    lines = output.read_text(errors="backslashreplace").splitlines()
    outline = {f"line {number:,}": line for number, line in enumerate(lines, 1)}
    return Answer(outline, nothing=not lines)
