"""Thresholds: every tuning value that decides what is said about a record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """What counts as proven, as material and as enough, apart from the plan's own settings.

    Each field gives its unit and the reason for its value. A value with no measurement or
    derivation behind it is a judgement, which the benchmarks in docs/figures.md were run with. How
    a record is measured is in model/pacing.py.
    """

    # Stopping.

    enough_runs: int = 150
    """Runs a side before a pass or a precision may end the measuring. No interval covers what it
    never saw, and this many meet a slow run in fifty 95% of the time."""
    enough_budget: float = 1 / 3
    """Share of the budget that stands in for those runs, where runs are long."""
    plainly_faster: float = 0.10
    """Share by which a candidate must be proven faster, to pass without waiting for either."""
    plainly_slower: float = 0.10
    """Share by which it must be proven slower, to fail without waiting. A rare slow run of the
    baseline can overturn less."""
    precision_caution: float = 6
    """Samples. With n of them, a half-width counts as 1 + this / n times as large, since an early
    interval is narrow mostly when its variance was underestimated."""
    blind_spot_events: int = 3
    """Slow runs that n runs must expect, to meet one 95% of the time: exp(-3) is 0.05."""

    # The witness.

    witness_gap: float = 0.10
    """Share by which a trick must change a side's time, before the witness may object."""
    witness_level: float = 0.01
    """Chance that it objects falsely to a trick, anywhere in a suite."""
    uneven_loss: float = 1.5
    """Times what other work took of a whole run, that it may have taken of the timed part."""
    fewest_witnesses: int = 3
    """Plain samples that an objection needs: two may both meet one spell of drift."""
    most_witnesses: int = 8
    """Plain samples up to which more are taken, while they lean away from the trick."""

    # Other work.

    disturbed_share: float = 0.03
    """Share of the time that other work must take, to be worth a caveat."""
    most_lost_share: float = 0.99
    """Share of a block that is ever counted as lost, so that a caveat's size stays finite."""
    interference_tail: float = 0.0005
    """One tail's chance of finding interference falsely. Each variant of each benchmark is
    tested, so a false finding must be rare."""
    material_interference: float = 0.03
    """Share of a variant's time that provoked work or carry-over must reach, for a caveat."""

    # Clocks and threads.

    clock_gap: float = 0.01
    """Share by which two variants' clocks must be proven to differ, for a caveat."""
    clock_gap_tail: float = 0.025
    """One tail's chance of proving that falsely: the usual 95% interval."""
    computing_share: float = 0.5
    """Share of its time on the CPU, below which a variant mostly waits."""
    crowded_share: float = 0.5
    """Share of runs whose own threads competed, above which one core held a variant back."""
    changed_by_pinning: float = 1.08
    """Factor by which pinning must move two variants' peak memory apart, in every run. A JVM that
    takes another collector on one core moves it by 1.2."""
    background_share: float = 0.02
    """CPU time that a kernel's threads may take between blocks, as a share of the timed time."""

    # The times of runs.

    cluster_gap: float = 2.0
    """Ratio of two neighbouring times, with no run between them, that makes two clusters."""
    cluster_rarity: int = 20
    """A cluster holds at least one run in this many. Fewer are outliers."""
    fewest_in_a_cluster: int = 2
    """Runs that a cluster holds however few there are."""
    slow_first_run_ratio: float = 5.0
    """Times the usual run, beyond which a command's first run is remarkable."""
    slow_first_run_excess: float = 0.01
    """Seconds by which it must also be slower."""
    slow_first_call_ratio: float = 20.0
    """Times the usual call, beyond which a kernel's first call is remarkable."""
    slow_first_call_excess: float = 100e-6
    """Seconds by which it must also be slower."""
    near_start_up: float = 2.0
    """Times the cost of starting a process, below which a command is mostly that."""
    near_empty_loop: float = 3.0
    """Times the cost of the empty loop, below which a kernel is too close to it."""
    floor_error: float = 0.15
    """Share of that floor which is unknown. Programs differ by about this in start-up alone."""

    # Turns and the cache.

    private_cache: float = 4e6
    """Bytes of peak memory, from which a program is taken to outgrow a core's own cache."""
    unlike_memory_ratio: float = 1.25
    """Ratio of two peaks, from which the variants use memory differently."""
    unlike_time_gap: float = 0.05
    """Share by which the times of variants with like peaks must differ, to suspect the cache."""
    worst_slicing_bias: float = 0.27
    """Share of a slowdown that turns may hide. The worst seen was a pointer chase through 8 MiB,
    which read +37% where it was +74%."""
    narrow_control: float = 0.04
    """Width of the control rounds' interval, as a share, below which they rule that bias out."""

    # Layouts.

    largest_layout_effect: float = 0.25
    """Share of slowdown, from which a failure is not put down to one layout's luck."""
    largest_aligned_away: float = 0.10
    """Share of slowdown as built that aligning may hide. Go's own luck was seen to reach 5%."""

    # Lives.

    material_ageing: float = 0.01
    """Logarithm of the factor by which old and young workers' ratios must differ: about 1%."""
    ageing_errors: float = 3.5
    """Standard errors by which they must also differ. By chance, a normal estimate is that far
    out about once in 2,000."""
    fewest_early_rounds: int = 3
    """Rounds that stand for the start of a long life: the fewest whose median resists one pause."""

    # Loads.

    most_failed_requests: float = 0.01
    """Share of a side's requests that may fail. Were they free, they would hide half a margin."""
    least_reply_share: float = 0.5
    """Share of the baseline's size below which a candidate's replies may not be the same work."""
    negligible_step: float = 0.002
    """Share of a figure to which it may be rounded with no caveat: a tenth of the usual margin."""

    # A variant that is measured alone.

    lone_parts: int = 6
    """Parts into which its rounds are cut. Each must be long, since neighbours are alike."""
    drift_level: float = 0.01
    """Chance of saying falsely that those parts differ."""

    # The advice to an undecided gate.

    outlook_caution: float = 2.0
    """Times the samples that would just decide it. With only those, half of new runs would not."""
    longest_outlook: float = 50.0
    """Times its samples, beyond which a comparison is called too close to decide."""

    # Explanations, rankings and sweeps.

    smallest_function: float = 0.003
    """Share of the baseline's time, below which a function has too few samples for Student's t."""
    functions_shown: int = 5
    """Functions that an explanation lists. The others are summed."""
    most_ranked: int = 100
    """Variants that are ranked, at most, since every pair of them is compared."""
    most_sweeps: int = 4
    """Sweeps in one report, at most. With more, none is drawn."""


THRESHOLDS = Thresholds()
"""The only instance. Nothing may choose others: a saved record is judged alike everywhere."""
