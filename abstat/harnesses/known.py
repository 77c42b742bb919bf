"""The harnesses, by their keys in a suite."""

from abstat.harnesses.cargo import Cargo
from abstat.harnesses.golang import Go
from abstat.harnesses.protocol import Harness

HARNESSES: dict[str, Harness] = {
    "cargo": Cargo(),
    "go": Go(),
}
