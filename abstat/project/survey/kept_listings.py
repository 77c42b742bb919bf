"""The baseline's listings, which are kept with its build under --builds."""

import contextlib
import json

from abstat.model.specs import BenchmarkSpec
from abstat.model.validation import plain, validated
from abstat.project.building.build_cache import key_of
from abstat.project.building.builds import KEPT_SURVEY, Build
from abstat.session import Session
from abstat.tools.protocol import Listing


def listings_of(spec: BenchmarkSpec, baseline: Build | None, session: Session) -> list[Listing]:
    """What a tool's suite has in each variant. A kept baseline is asked only once."""
    first, *others = spec.variants
    if not baseline or not baseline.key or not others or first.setup:
        return session.listings_of(spec)
    file = baseline.root / KEPT_SURVEY
    key = key_of(baseline.key, spec.tool, spec.filter, spec.timeout, first.text, first.env)
    kept = {}
    with contextlib.suppress(OSError, ValueError):
        kept = json.loads(file.read_text())
    if key in kept:
        listing = validated(Listing, kept[key])
        return [listing, *session.listings_of(spec.model_copy(update={"variants": tuple(others)}))]
    listings = session.listings_of(spec)
    if not listings[0].failed:  # which may have been bad luck
        file.write_text(json.dumps({**kept, key: plain(listings[0])}))
    return listings
