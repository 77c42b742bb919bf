"""suite --pair: the rows of one build, two by two, as the variants of one row."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from abstat.model.pairs import Pair, no_pairs, pairs_among
from abstat.model.specs import BenchmarkSpec, CommandSpec, SuiteRow
from abstat.project.building.sides import Sides
from abstat.project.survey.rows import SurveyedRow, specs_with
from abstat.project.survey.survey import Survey
from abstat.project.survey.traces import Traces
from abstat.session import Session


def paired(survey: Survey, sides: Sides, words: Pair, session: Session) -> tuple[Survey, Sides]:
    """The survey with only its pairs, and the one build as both their sides."""
    rows: list[SurveyedRow] = []
    plain = {}
    for spec in specs_with(survey.rows):
        if spec.tool:
            rows += _pairs_in_suite(spec, words)
        elif isinstance(spec, CommandSpec) and spec.variants[0].results is not None:
            rows.append(SurveyedRow(spec.model_copy(update={"pair": words}), None))
        else:
            plain[spec.name] = spec
    rows += _pairs_of_specs(plain, words)
    if not rows:
        raise no_pairs([row.name for row in survey.rows], words)
    builds = [*sides.builds, *sides.builds]
    notes = [note for note in survey.notes if note.benchmark is None]
    survey = replace(survey, rows=rows, notes=notes, traces=Traces(builds, session))
    return survey, replace(sides, builds=builds, specs=specs_with(rows))


def _side_by_side(old: BenchmarkSpec, new: BenchmarkSpec, words: Pair) -> BenchmarkSpec:
    variants = tuple(
        spec.variants[0].model_copy(update={"name": word})
        for spec, word in zip((old, new), words, strict=True)
    )
    return old.model_copy(update={"variants": variants})


def _pairs_in_suite(spec: BenchmarkSpec, words: Pair) -> Iterator[SurveyedRow]:
    by_name = {row.name: row.latest for row in spec.found}
    both = _side_by_side(spec, spec, words)
    for name, pair in pairs_among(by_name, by_name, words).items():
        sides = tuple(
            by_name[own].model_copy(update={"name": name, "selector": by_name[own].selector or own})
            for own in pair
        )
        yield SurveyedRow(both, SuiteRow(name=name, sides=sides))


def _pairs_of_specs(specs: Mapping[str, BenchmarkSpec], words: Pair) -> Iterator[SurveyedRow]:
    for name, pair in pairs_among(specs, specs, words).items():
        old, new = (specs[own] for own in pair)
        if type(old) is type(new) and old.mode == new.mode:
            spec = _side_by_side(old, new, words)
            yield SurveyedRow(spec.model_copy(update={"name": name}), None)
