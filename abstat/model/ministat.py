"""What abstat ministat found, in the numbers that its files were written in."""

from dataclasses import dataclass

from abstat.model.plan import Test
from abstat.stats.estimates import Sample


@dataclass(frozen=True)
class Difference:
    """A proven difference from the first set."""

    size: float
    half_width: float
    percent: tuple[float, float] | None  # the same two, unless the first set's mean is zero
    df: float
    pooled_stddev: float


@dataclass(frozen=True)
class Dataset:
    """One file's values, and how they differ from the first file's."""

    name: str
    sample: Sample
    median: float
    difference: Difference | None


@dataclass(frozen=True)
class MinistatReport:
    """The datasets, and the test that compared them."""

    datasets: tuple[Dataset, ...]
    confidence: float
    test: Test
    classic: bool
