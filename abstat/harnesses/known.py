"""The harnesses, by their keys in a suite."""

from abstat.harnesses.cargo import Cargo
from abstat.harnesses.gbench import GoogleBenchmark
from abstat.harnesses.golang import Go
from abstat.harnesses.protocol import Harness
from abstat.harnesses.vitest import Vitest

HARNESSES: dict[str, Harness] = {
    "cargo": Cargo(),
    "gbench": GoogleBenchmark(),
    "go": Go(),
    "vitest": Vitest(),
}
