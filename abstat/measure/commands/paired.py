"""The executor for --results with --pair, where two reported rows are the sides of one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from abstat.measure.commands.reported import ReportedCommands
from abstat.measure.context import RunContext
from abstat.measure.executor import RowSample, SampleRequest
from abstat.measure.observations import Description, Observation
from abstat.model.pairs import Pair, no_pairs, pairs_among
from abstat.model.record import Caveat
from abstat.model.specs import CommandSpec


class PairedResults(ReportedCommands):
    """The first command reports the baselines, and the last the candidates. They may be one."""

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        super().__init__(spec, context)
        assert spec.pair
        self._words = spec.pair
        self._reporters = (0, len(spec.variants) - 1)  # the command of each side
        self._pairs: dict[str, Pair] = {}

    def take_sample(self, request: SampleRequest) -> Mapping[str, RowSample]:
        reported = super().take_sample(request)
        for sample in reported.values():
            if sample.objection:
                return dict.fromkeys([self.spec.name, *self._pairs], sample)
        pairs = pairs_among(reported, reported, self._words)
        self._pairs |= pairs
        if not self._pairs:
            raise no_pairs(reported, self._words)
        samples = {}
        for row, pair in pairs.items():
            observations = [
                Observation(side, seen.block)
                for side, name in enumerate(pair)
                for seen in reported[name].observations
                if seen.variant == self._reporters[side]
            ]
            samples[row] = RowSample(observations)
        return samples

    def describe(self, row: str, observations: Sequence[Observation]) -> Description:
        if row not in self._pairs:
            return super().describe(row, observations)
        variants = []
        notes: list[Caveat] = []
        for side, name in enumerate(self._pairs[row]):
            reporter = self._reporters[side]
            own = [Observation(reporter, block) for each, block in observations if each == side]
            benchmark, own_notes = super().describe(name, own)
            assert benchmark
            variants.append(replace(benchmark.variants[reporter], name=self._words[side]))
            for note in own_notes:
                notes.append(replace(note, benchmark=note.benchmark and row, variant=None))
        assert benchmark
        return Description(replace(benchmark, name=row, variants=tuple(variants)), notes)
