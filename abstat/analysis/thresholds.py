"""Thresholds: every tuning value that decides what is said about a record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thresholds:
    """What counts as proven, as material and as enough, apart from the plan's own settings.

    Each field gives its unit and the reason for its value. A value with no measurement or
    derivation behind it is a judgement, which the benchmarks in docs/figures.md were run with.
    model/pacing.py decides how a record is measured.
    """

    # For any figure.

    material_change: float = 0.01
    """Relative gap between two estimates that is worth acting on: half of the usual margin."""
    large_change: float = 0.10
    """Relative change that a rare slow run, drift or the usual luck of a layout cannot explain."""
    majority: float = 0.5
    """Share of its time or of its runs in which a variant must do a thing, to do it "mostly"."""
    fewest_for_a_median: int = 3
    """Fewest samples whose middle resists one stall or one spell of drift."""
    false_doubt: float = 0.01
    """Chance, in a whole record, of a false objection to a method or a false finding of drift."""

    # Stopping.

    enough_runs: int = 150
    """Runs a side before a small verdict or a precision may end the measuring. No interval covers
    what was never seen, and so many runs meet a slow run in fifty 95% of the time."""
    enough_calls: int = 30_000
    """Calls that stand in for a harness's `enough_runs`. So many meet a slow call in 10,000."""
    enough_seconds: float = 2.0
    """Seconds of a worker's calls that stand in for `enough_runs`, where calls are long. A third
    of the usual budget held about as many, once starting and the other side were paid for."""
    enough_lives: int = 15
    """Lives that a harness or a worker needs as well. So many meet a slow process in five."""
    enough_budget: float = 1 / 3
    """Share of the budget that stands in for `enough_runs`, where runs are long."""
    precision_caution: float = 6
    """With n samples, a half-width counts as 1 + this / n times as large. An early interval is
    narrow mostly when its variance was underestimated."""
    blind_spot_events: int = 3
    """Slow runs that n runs must expect, to meet one 95% of the time: exp(-3) is 0.05."""
    most_screen_samples: int = 8
    """Samples after which a screen passes, unless they show a slowdown. The proof is the reason."""

    # The cross-check.

    most_plain_samples: int = 8
    """Plain samples up to which more are taken, while the plain samples lean away from a method."""
    uneven_loss: float = 1.5
    """Other work's share of the timed part of a run, at most, as a multiple of its whole share."""
    process_luck: float = 0.03
    """Relative gap that one process can show against the usual one, by where its memory lies."""
    largest_layout_effect: float = 0.25
    """Smallest relative slowdown that is put down to a layout only where others show such luck."""
    far_from_tool: float = 3.0
    """Factor between a side's time and the tool's brief figure that raises a suspicion. Drift and
    the loss of a core for Go's collector can each make a factor of nearly 2."""
    missed_slowdown: float = 0.5
    """Relative slowdown beyond abstat's, in the tool's brief figures, that raises a suspicion."""

    # Other work.

    disturbed_share: float = 0.03
    """Share of a variant's time that other work or carry-over must reach, to be worth a caveat."""
    most_lost_share: float = 0.99
    """Largest share of a block that is counted as lost, so that a caveat's size stays finite."""
    interference_tail: float = 0.0005
    """One tail's chance of finding interference falsely. Every variant of every row is tested."""
    changed_by_pinning: float = 1.08
    """Factor by which pinning must move two variants' peak memory apart, in every run. A JVM that
    takes another collector on one core moves its peak by 1.2."""

    # The times of runs.

    cluster_gap: float = 2.0
    """Ratio of two neighbouring times, with no run between them, that makes two clusters."""
    cluster_rarity: int = 20
    """A cluster holds at least one run in this many. Rarer runs are outliers."""
    fewest_in_a_cluster: int = 2
    """Runs that a cluster holds, however few runs there are."""
    slow_first_run_ratio: float = 5.0
    """Multiple of the usual run, beyond which a command's first run is remarkable."""
    slow_first_run_excess: float = 0.01
    """Seconds by which a remarkable first run is also slower."""
    slow_first_call_ratio: float = 20.0
    """Multiple of the usual call, beyond which a kernel's first call is remarkable."""
    slow_first_call_excess: float = 100e-6
    """Seconds by which a remarkable first call is also slower."""
    mostly_floor: float = 2.0
    """Multiple of the cost of running nothing, below which a row's own work is the lesser part."""
    near_empty_loop: float = 3.0
    """Multiple of the cost of the empty loop, below which the loop hides a kernel's work."""
    floor_error: float = 0.15
    """Share of the floor that is unknown. Programs differ by about this much in start-up alone."""

    # Gains.

    remembered_gain: float = 10.0
    """Times as quick that later calls are, at which a first call as slow as ever shows a cache."""
    dearer_first_call: float = 0.25
    """Rise in a first call's time that keeps a cache from passing. Cold code is that noisy."""
    material_start_up: float = 0.01
    """Least rise in the seconds of starting that is moved work. It must be a large change too."""
    material_memory: float = 10e6
    """Least rise in the bytes of peak memory that is moved work. Allocators grow in megabytes."""
    suspected_share: float = 0.5
    """Share of such a rise that a single cold run must show, for more to be made."""

    # Turns and the cache.

    private_cache: float = 4e6
    """Bytes of peak memory, from which a program is taken to outgrow a core's own cache."""
    unlike_memory_ratio: float = 1.25
    """Ratio of two peaks, from which two variants use memory differently."""
    unlike_time_gap: float = 0.05
    """Relative gap in time from which the cache is suspected, for variants with like peaks."""
    worst_slicing_bias: float = 0.27
    """Largest relative slowdown that turns may hide. The worst seen was a pointer chase through
    8 MiB, which read +37% where the truth was +74%."""
    narrow_control: float = 0.04
    """Relative width of the controls' interval, below which the controls rule a bias out."""

    # Lives.

    ageing_errors: float = 3.5
    """Standard errors by which old and young workers must differ. Chance does so once in 2,000."""

    # Loads.

    most_failed_requests: float = 0.01
    """Share of a side's requests that may fail. Free failures would then hide half a margin."""
    least_reply_share: float = 0.5
    """Share of the baseline's size below which a candidate's replies may not be the same work."""
    negligible_step: float = 0.002
    """Relative step of rounding that needs no caveat: a tenth of the usual margin."""

    # What the report adds.

    lone_parts: int = 6
    """Parts into which a lone variant's rounds are cut. Neighbouring rounds are alike."""
    outlook_caution: float = 2.0
    """Advised samples, as a multiple of those that would decide a gate in half of new runs."""
    longest_outlook: float = 50.0
    """Multiple of its samples, beyond which a comparison is called too close to decide."""
    smallest_function: float = 0.003
    """Share of the baseline's time, below which a function has too few samples for Student's t."""
    functions_shown: int = 5
    """Functions that an explanation lists. The other functions are summed."""
    most_ranked: int = 100
    """Most variants that are ranked. A ranking compares every pair."""
    most_sweeps: int = 4
    """Most sweeps in one report. A report with more draws none."""


THRESHOLDS = Thresholds()
"""The only instance, so that a saved record is judged alike everywhere."""
