"""The harnesses, by their keys in a suite."""

from abstat.harnesses.protocol import Harness

HARNESSES: dict[str, Harness] = {}
