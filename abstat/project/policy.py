"""What a change does to the suite itself, which a reviewer must be told."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from abstat.model import caveats
from abstat.model.record import EVERY_METRIC, Caveat

TRAILER = "Abstat-Accept"
Table = Mapping[str, Any]


def benchmarks_in(table: Table | None) -> Table:
    found = (table or {}).get("benchmarks")
    return found if isinstance(found, dict) else {}


def _settings(table: Table, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", json.dumps(value, default=str, ensure_ascii=False)


def ignored_locks(old: Mapping[str, bytes], new: Mapping[str, bytes]) -> Iterator[Caveat]:
    """A change that was not measured cannot be passed."""
    for name in sorted({*old, *new}):
        differs = old.get(name) != new.get(name)
        remedy = "Install from it in the suite's build."
        if name == "uv.lock":
            remedy = 'Put uv on PATH, and "." in any install key.'
        yield caveats.LOCK_IGNORED.caveat(
            undermines=(EVERY_METRIC,) if differs else (),
            lock=name,
            changed=", and the change to it was not measured" if differs else "",
            remedy=remedy,
        )


def suite_changes(old: Table, new: Table) -> Iterator[Caveat]:
    """Benchmarks that were added or removed have caveats of their own."""
    common = benchmarks_in(old).keys() & benchmarks_in(new).keys()
    before, after = (
        dict(
            _settings({**table, "benchmarks": {n: benchmarks_in(table)[n] for n in sorted(common)}})
        )
        for table in (old, new)
    )
    changes = [
        f"{key} from {before.get(key, 'unset')} to {after.get(key, 'unset')}"
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    ]
    if changes:
        yield caveats.SUITE_CHANGED.caveat(changes="; ".join(changes))
