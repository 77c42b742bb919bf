"""A growing Record as JSON, at little cost each time: a block is encoded only once."""

import json
from dataclasses import replace
from typing import Any

from abstat.model import caveats
from abstat.model.record import Benchmark, Block, Record
from abstat.model.report import Report
from abstat.model.validation import plain
from abstat.render.report_data import HEADER, record_document
from abstat.render.results import results_document


def _with(fields: dict[str, Any], key: str, items: list[str]) -> str:
    """An object with one more key, whose items are JSON already."""
    others = {name: value for name, value in fields.items() if name != key}
    return f'{json.dumps(others)[:-1]}, "{key}": [{",".join(items)}]}}'


def _without_blocks(benchmark: Benchmark) -> Benchmark:
    variants = tuple(replace(variant, blocks=()) for variant in benchmark.variants)
    return replace(benchmark, variants=variants)


class Checkpoints:
    """Writes a Record again and again as it grows.

    The documents hold the readings and no results, which `abstat report` works out.
    """

    def __init__(self) -> None:
        # By the block's id. The block is held, so that its id stays its own.
        self._encoded: dict[int, tuple[Block, str]] = {}

    def _block(self, block: Block) -> str:
        if id(block) not in self._encoded:
            self._encoded[id(block)] = block, json.dumps(plain(block))
        return self._encoded[id(block)][1]

    def document(self, record: Record) -> str:
        """The JSON of the record as it now stands."""
        emptied = tuple(map(_without_blocks, record.benchmarks))
        outline = record_document(replace(record, benchmarks=emptied))
        benchmarks = []
        for benchmark, fields in zip(record.benchmarks, outline["benchmarks"], strict=True):
            variants = []
            for variant, own in zip(benchmark.variants, fields["variants"], strict=True):
                blocks = [self._block(block) for block in variant.blocks]
                variants.append(_with(own, "blocks", blocks))
            benchmarks.append(_with(fields, "variants", variants))
        incomplete = caveats.INCOMPLETE.caveat(how="had not finished")
        results = results_document(Report(record, results=(), caveats=(incomplete,)))
        return _with({**HEADER, **results, **outline}, "benchmarks", benchmarks) + "\n"
