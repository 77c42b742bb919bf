"""What the lives of some servers have shown, that their readings do not."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from abstat.measure.context import RunContext
from abstat.measure.servers.life import Tally
from abstat.measure.trial import Trial, cores_for
from abstat.model import caveats
from abstat.model.caveats import CaveatKind
from abstat.model.metrics import LATENCY, THROUGHPUT
from abstat.model.record import Caveat
from abstat.model.specs import CommandSpec
from abstat.units import printable, quantity

_LONGEST_COMPLAINT = 80  # characters that are shown


class Doubts:
    """Collects the caveats on one benchmark of servers."""

    def __init__(self, spec: CommandSpec, context: RunContext) -> None:
        self._spec = spec
        self._context = context
        self._notes: dict[tuple[str, int | None], Caveat] = {}  # by code and variant
        self._are_errors_seen = spec.trust_load or spec.fail_on is not None
        self._outputs: dict[int, set[int]] = defaultdict(set)  # hashes, of loads that hide errors
        self.restless: set[int] = set()  # the variants whose servers do not go quiet
        self.cpus = context.placement.cpus  # none, if a server turns out to need several

    def _add(self, kind: CaveatKind, variant: int | None = None, **facts: object) -> None:
        label = None if variant is None else self._spec.variants[variant].label
        caller = self._context.settings.caller
        caveat = kind.caveat(self._spec.name, label, caller=caller, **facts)  # type: ignore[arg-type]
        self._notes.setdefault((kind.code, variant), caveat)

    def note_trial(
        self,
        trials: Mapping[int, Trial],
        seconds: float,
        whole: Mapping[int, Tally],
        *,
        is_counted: bool,
    ) -> None:
        """Take in the first life, which had all the cores and was warmed for these seconds."""
        if not is_counted:
            self._add(caveats.UNCOUNTED)
        for variant, trial in trials.items():
            if not trial.is_settled and self._spec.warmup is None:
                self._add(caveats.UNSETTLED_SERVER, variant, warmup=quantity(seconds, "s"))
        # Only whole bursts show how many cores a server would use.
        parallel = [each for each in whole if whole[each].usage.is_parallel(self._context.pacing)]
        names = [self._spec.variants[variant].label for variant in parallel]
        self.cpus, notes = cores_for(names, self._spec.name, self._context)
        self._notes |= {(note.code, None): note for note in notes}
        if len(self.cpus) == 1:
            for variant in parallel:
                size = 0.0 if variant else None  # more cores could only make a candidate faster
                self._add(caveats.THREADS, variant, undermines=(LATENCY, THROUGHPUT), size=size)

    def note_life(self, variant: int, tallies: Sequence[Tally]) -> None:
        """Take in the measured part of one server's life."""
        for tally in tallies:
            if tally.after.ignores_children:
                self._add(caveats.IGNORES_CHILDREN, variant)
            for burst in tally.bursts:
                if not burst.shows_errors and not self._are_errors_seen:
                    self._outputs[variant].add(hash(burst.stdout.strip()))
                if burst.complaint is not None:
                    text = printable(burst.complaint[:_LONGEST_COMPLAINT])
                    self._add(caveats.LOAD_COMPLAINS, variant, text=text)

    def notes(self) -> list[Caveat]:
        """The caveats so far."""
        waited = quantity(self._context.pacing.longest_backlog, "s")
        for variant in sorted(self.restless):
            self._add(caveats.RESTLESS, variant, waited=waited)
        notes = list(self._notes.values())
        if self._outputs and not self._outputs_agree():
            caller = self._context.settings.caller
            notes.append(caveats.ERRORS_UNCHECKED.caveat(self._spec.name, caller=caller))
        return notes

    def _outputs_agree(self) -> bool:
        """Whether each side's load printed something, and the same things as the baseline's."""
        first, *others = (self._outputs[index] for index in range(len(self._spec.variants)))
        return bool(others) and hash("") not in first and all(each == first for each in others)
