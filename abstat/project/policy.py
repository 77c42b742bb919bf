"""What a change does to the suite itself, which a reviewer must be told."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from abstat.model import caveats
from abstat.model.record import Caveat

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
