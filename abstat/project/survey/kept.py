"""What the survey has found of a baseline, which is kept with the build under --builds."""

import pickle
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from abstat.machine.footprint import Footprint, Footprints
from abstat.machine.processes import Watchlist
from abstat.model.specs import BenchmarkSpec
from abstat.project.building.build_cache import key_of
from abstat.project.building.builds import KEPT_SURVEY, Build
from abstat.session import Session
from abstat.tools.protocol import Listing


def listings_of(spec: BenchmarkSpec, baseline: Build | None, session: Session) -> list[Listing]:
    """What a tool's suite has in each variant. A kept baseline is asked only once."""
    file = _file_for(spec, baseline, "listing")
    if file and file.exists():
        return [_read(file), *session.listings_of(_without_baseline(spec))]
    listings = session.listings_of(spec)
    if file and not listings[0].failed:  # which may have been bad luck
        _write(listings[0], file)
    return listings


def traces_of(
    spec: BenchmarkSpec, watchlist: Watchlist, baseline: Build, session: Session
) -> Mapping[str, Footprints]:
    """Each row's footprints. A kept baseline is traced only once for the same functions."""
    own_traps = [(path, offset) for path, offset in watchlist.traps if _is_in(baseline, path)]
    names = [row.name for row in spec.found]
    file = _file_for(spec, baseline, "trace", names, sorted(own_traps), watchlist.python)
    if file and file.exists():
        if watchlist.only_rewritten:  # the baseline's long trace shows who reaches those
            session = replace(session, pacing=replace(session.pacing, traced_calls=1))
        return _side_by_side(_read(file), session.trace(_without_baseline(spec), watchlist))
    traces = session.trace(spec, watchlist)
    if file and traces and all(footprints[0] for footprints in traces.values()):
        _write({row: footprints[0] for row, footprints in traces.items()}, file)
    return traces


def _is_in(build: Build, path: str) -> bool:
    return Path(path).is_relative_to(build.root)


def _side_by_side(
    baselines: Mapping[str, Footprint], candidates: Mapping[str, Footprints]
) -> dict[str, Footprints]:
    """Rows that were traced together keep one list of footprints between them."""
    pairs: dict[tuple[int, int], Footprints] = {}
    traces = {}
    for row, candidate in candidates.items():
        run = id(baselines[row]), id(candidate)
        traces[row] = pairs.setdefault(run, [baselines[row], *candidate])
    return traces


def _without_baseline(spec: BenchmarkSpec) -> BenchmarkSpec:
    found = tuple(row.model_copy(update={"sides": row.sides[1:]}) for row in spec.found)
    return spec.model_copy(update={"variants": spec.variants[1:], "found": found})


def _file_for(spec: BenchmarkSpec, baseline: Build | None, *question: object) -> Path | None:
    """Where the baseline's answer is kept. None if the answer cannot be kept."""
    first, *others = spec.variants
    if not baseline or not baseline.key or not spec.tool or not others or first.setup:
        return None
    way = spec.name, spec.tool, spec.filter, spec.timeout, first.text, first.env
    return baseline.root / KEPT_SURVEY / key_of(baseline.key, way, question)


def _read(file: Path) -> Any:
    return pickle.loads(file.read_bytes())  # it is trusted as the programs beside it are


def _write(answer: object, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    unfinished = file.with_suffix(".part")
    unfinished.write_bytes(pickle.dumps(answer))
    unfinished.replace(file)
