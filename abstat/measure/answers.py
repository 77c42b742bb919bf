"""Comparing the variants' answers, wherever the baseline agrees with itself."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from abstat.analysis.answers import Mismatch, first_difference
from abstat.measure.executor import ColdRuns
from abstat.measure.unlike import around_difference
from abstat.model import caveats
from abstat.model.cold import Answer
from abstat.model.record import Caveat
from abstat.model.specs import BenchmarkSpec, VariantSpec

_BASELINE_RUNS = 2  # more, each with another seed, in which the baseline must give one answer
_SCRATCH = re.compile(r"/abstat-\w+/tmp\w+")  # as RunContext.new_folder names one
_LONGEST_PLACE = 100  # characters


def answer_caveats(
    spec: BenchmarkSpec,
    rows: Sequence[str],
    runs: ColdRuns,
    run_again: Callable[[Sequence[str]], ColdRuns],
) -> list[Caveat]:
    """A caveat for each of these rows whose answers differ, or could not be compared."""
    notes = []
    differing: dict[str, list[Caveat]] = {}
    for row in rows:
        answers = _answers_in(runs, row, spec)
        if why := _why_not_compared(answers):
            notes.append(caveats.UNCOMPARED.caveat(row, how="not compared", why=why))
        elif own := _differences(row, answers, spec):
            differing[row] = own
        elif any(answer.partial for answer in answers.values()):
            why = "they are very large, or hold an object that shows nothing"
            notes.append(caveats.UNCOMPARED.caveat(row, how="compared only in part", why=why))
    for _ in range(_BASELINE_RUNS):
        again = run_again(list(differing)) if differing else {}
        for row in list(differing):
            first, later = (_answers_in(each, row, spec).get(0) for each in (runs, again))
            if not first or not later or _difference(first, later):
                del differing[row]
                why = "the baseline's own differ from run to run"
                notes.append(caveats.UNCOMPARED.caveat(row, how="not compared", why=why))
    return [*notes, *(caveat for own in differing.values() for caveat in own)]


def _answers_in(runs: ColdRuns, row: str, spec: BenchmarkSpec) -> dict[int, Answer]:
    answers = {variant: run.answer for variant, run in runs.get(row, {}).items()}
    return {
        variant: _without_own_paths(answer, spec.variants[variant])
        for variant, answer in answers.items()
        if answer
    }


def _without_own_paths(answer: Answer, variant: VariantSpec) -> Answer:
    text = json.dumps(answer.outline)
    if variant.tree:
        root = json.dumps(str(Path(variant.tree).parent)).strip('"')
        text = text.replace(root, "…")
    return Answer(json.loads(_SCRATCH.sub("/…", text)), answer.nothing, answer.partial)


def _why_not_compared(answers: dict[int, Answer]) -> str | None:
    if 0 not in answers or len(answers) < 2:
        return "abstat cannot see them; --test can run the project's tests"
    if all(answer.nothing for answer in answers.values()):
        return "the benchmark gives none"
    if any(answer.outline is None for answer in answers.values()):
        return "they are objects that show nothing"
    return None


def _difference(baseline: Answer, candidate: Answer) -> Mismatch | None:
    return first_difference(baseline.outline, candidate.outline, exactly=False)


def _differences(row: str, answers: dict[int, Answer], spec: BenchmarkSpec) -> list[Caveat]:
    notes = []
    for variant, answer in answers.items():
        if difference := _difference(answers[0], answer):
            theirs, ours = around_difference(difference.baseline, difference.candidate)
            note = caveats.OTHER_ANSWER.caveat(
                row,
                spec.variants[variant].label,
                baseline=spec.variants[0].label,
                place=difference.place and f", at {difference.place[:_LONGEST_PLACE]}",
                ours=ours,
                theirs=theirs,
            )
            notes.append(note)
    return notes
