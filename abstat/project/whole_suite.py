"""abstat suite: a check whose variants are configurations of the working tree, or pairs of rows."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from abstat.errors import AbstatError
from abstat.model.pairs import Pair
from abstat.model.report import Report
from abstat.project.advice import advising
from abstat.project.building.builder import building
from abstat.project.building.builds import Revision
from abstat.project.building.environments.attempts import not_installed_caveats
from abstat.project.building.sides import Sides
from abstat.project.check import measure_and_judge
from abstat.project.project import Project, ProjectFlags, open_project
from abstat.project.sameness.selection import noting_identical_builds, select_all
from abstat.project.suite.benchmarks import no_match, select_benchmarks
from abstat.project.suite.configurations import Configuration
from abstat.project.survey.paired_rows import paired
from abstat.project.survey.survey import take_survey
from abstat.session import Session

_BUDGET = 3.0  # seconds for each row, with no flag. A suite has many.


def run_suite(
    configurations: Sequence[Configuration],
    words: Pair | None,
    flags: ProjectFlags,
    session: Session,
) -> Report:
    """Build the working tree in each configuration, and measure every row."""
    _check_flags(len(configurations), words, flags, session)
    project = open_project(replace(flags, build=configurations[0].build))
    configurations[0].check_flags_have_an_effect(project)
    session = _with_suites_settings(session, project)
    notes = project.discovery_notes(session.warn)
    with advising(project) as advice, _built(configurations, project, flags, session) as sides:
        survey = take_survey(replace(sides, notes=[*notes, *sides.notes]), project, flags, session)
        if not survey.rows and flags.filter:
            raise no_match(flags.filter)
        if words:
            survey, sides = paired(survey, sides, words, session)
        selection = select_all(survey)
        differ_only_in_builds = not any(
            each.env or each.parameters or each.python or each.install for each in configurations
        )
        if differ_only_in_builds and not words:
            selection = noting_identical_builds(selection, sides)
        report = measure_and_judge(selection, survey, sides, project, flags, session)
    return advice.added_to(report)


def _check_flags(count: int, words: Pair | None, flags: ProjectFlags, session: Session) -> None:
    settings = session.settings
    settings.check_gate_flags(is_gated=settings.margin is not None)
    if words and count > 1:
        raise AbstatError("--pair compares the rows of one build, and the other flags give several")
    compares = settings.margin is not None or settings.explain or flags.overrides.same_output
    if compares and count == 1 and not words:
        raise AbstatError(
            "a gate, --explain and --same-output need two variants: give --param or --pair, or "
            "repeat --python, --install or --build"
        )


def _with_suites_settings(session: Session, project: Project) -> Session:
    """The suite's margins count only where a flag has asked for a gate."""
    from_flags = session.settings
    from_suite = project.suite.settings
    session = session.with_settings(
        max_time=from_flags.max_time or from_suite.max_time,
        metric=from_flags.metric or from_suite.metric,
        caller="suite",
    )
    if from_flags.margin is not None:
        margins = {**from_suite.metric_margin, **from_flags.metric_margin}
        return session.with_settings(metric_margin=margins)
    return replace(
        session, pacing=replace(session.pacing, budget=min(_BUDGET, session.pacing.budget))
    )


@contextlib.contextmanager
def _built(
    configurations: Sequence[Configuration], project: Project, flags: ProjectFlags, session: Session
) -> Iterator[Sides]:
    """A build for each configuration, which lasts as long as the block."""
    builds = []
    alone = []  # by configuration, the specs with just that variant
    with contextlib.ExitStack() as stack:
        for number, configuration in enumerate(configurations):
            own = configuration.applied_to(project)
            benchmarks = select_benchmarks(own.suite, flags, session.settings)
            if session.settings.margin is None:
                benchmarks = [benchmark.ungated() for benchmark in benchmarks]
            specs = [benchmark.spec for benchmark in benchmarks]
            cache = flags.builds
            if cache and len(configurations) > 1:
                cache = str(Path(cache, f"variant-{number:02}"))
            builder = stack.enter_context(building(own.set_up_for(specs), session, cache))
            build = builder.build(Revision(configuration.name, None), specs, is_candidate=True)
            builds.append(build)
            alone.append([build.alone(spec) for spec in specs])
        together = []
        for namesakes in zip(*alone, strict=True):
            variants = tuple(spec.variants[0] for spec in namesakes)
            together.append(namesakes[0].model_copy(update={"variants": variants}))
        yield Sides(builds=builds, specs=together, external=(), notes=not_installed_caveats(builds))
