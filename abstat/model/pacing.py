"""Pacing: every tuning value that decides how abstat measures, and for how long."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pacing:
    """How long to warm up, measure and wait, and when to change method. A session holds one.

    Each field gives its unit and the reason for its value. A value with no measurement behind it
    is a judgement, which the benchmarks in docs/figures.md were run with. How a finished record
    is judged is in analysis/thresholds.py.
    """

    # The budget.

    budget: float = 10.0
    """Seconds for each row, with no flag. It resolves about 1% on a shared machine."""
    open_ended_budget: float = 30.0
    """Seconds for each row when measuring may stop early, as it mostly does."""
    fewest_samples: int = 8
    """Samples that a row gets whatever its budget. Student's t widens quickly below this."""
    one_sided_samples: int = 2
    """Samples of a row that some variant lacks: the fewest that give its mean an interval."""
    after_starting_over: float = 1 / 3
    """Share of the time spent on abandoned samples, which their replacements get at least."""
    noticeable_overrun: float = 1.1
    """Times the budget, beyond which the user is warned. The forecast is no more exact."""
    patience_in_shares: float = 2.0
    """Times a row's share of the budget that its first run may take. It needs some forty."""
    least_patience: float = 10.0
    """Seconds that it may take in any case, since a suite's fixtures come with its first row."""
    listing_timeout: float = 120.0
    """Seconds for a program that can list its benchmarks only by running each once."""
    identical_samples: int = 2
    """Samples of a row that passes by proof: the fewest that give its figures an interval."""
    identical_budget: float = 0.5
    """Seconds by which such a row's warm-up and blocks are sized, since they decide nothing."""
    proof_watch: float = 60.0
    """Seconds for which a run is traced to prove it identical. A longer one is measured."""
    checkpoint_interval: float = 10.0
    """Seconds between saves of an unfinished record: the most that a crash should lose."""
    checkpoint_cost: float = 0.02
    """Share of the time that those saves may take, since a record keeps growing."""

    # The core.

    load_watch: float = 0.05
    """Seconds for which the cores are watched, to find an idle one: five ticks of /proc/stat."""
    ramp_time: float = 0.15
    """Seconds that an idle core can take to reach its working frequency; see `abstat clock`."""
    shortest_idle: float = 0.003
    """Seconds of idling that do not cool a core. abstat's work between blocks takes less."""
    interrupt_polls: int = 20
    """Milliseconds for which interrupts are first timed: two periods of the slowest tick."""
    stalled_share: float = 0.25
    """Share of such a millisecond that is too much for interrupts, which take up to 4%."""

    # Commands.

    command_block: float = 0.02
    """Seconds that a block of short runs should last. Drift within it is negligible."""
    warmup_runs: int = 3
    """Untimed runs of each command, at most. The first fills caches, and the rest confirm it."""
    warmup_time: float = 0.05
    """Seconds of warming up, after which no further run is begun."""
    floor_runs: int = 7
    """Runs of a command that does nothing. Their median is the cost of starting a process."""
    parallel_cpu_ratio: float = 1.3
    """CPU time over wall time, above which a command is parallel. Housekeeping adds less."""
    main_thread_share: float = 0.85
    """Share of CPU time in the main thread, above which the other threads do not matter."""
    fewest_crowded_polls: int = 6
    """Polls that must find several threads ready, to call a command parallel on a busy machine."""
    crowded_share: float = 0.6
    """Share of all the polls that those must be. A runtime's helpers are ready less often."""
    crowded_warmup_time: float = 0.25
    """Seconds of warming up while it seems crowded, since unpinning costs much precision."""
    poll_interval: float = 0.005
    """Seconds between the launcher's polls of which threads are ready."""
    other_threads_share: float = 0.01
    """Share of CPU time in other threads, beyond which the main thread's account is not enough."""
    neighbour_errors: float = 3.0
    """Standard errors by which missing time must exceed the sleep seen, to be other work."""
    crowded_interval: float = 0.01
    """Seconds. Threads that share a core swap more often than this, under Linux's scheduler."""
    watch_patience: float = 0.5
    """Seconds, beyond three times its length, for which a run is traced."""
    counted_runs: int = 3
    """Runs under valgrind that are enough if they agree. Each is some 50 times slower."""
    counts_agree_within: float = 0.001
    """Relative spread at which those counts agree: a twentieth of the usual margin."""

    # Turns.

    turns: tuple[float, float] = (0.001, 0.003)
    """Seconds. Turns of 0.25 to 3 ms gave the same noise; two lengths check each other."""
    first_controls: int = 2
    """Rounds of whole runs that come before any turns: the fewest that have a spread."""
    control_every: int = 15
    """Rounds to each later control. It is odd, so controls do not keep one place in the order."""
    most_extra_controls: int = 8
    """Controls up to which more are taken while they lean away from the turns."""
    first_review: int = 3
    """Sliced rounds before turns are first checked. The count then doubles."""
    shortest_sliced_run: float = 0.005
    """Seconds. Whole runs that are shorter alternate about as often as turns would."""
    large_difference: float = 0.10
    """Relative change that whole runs resolve by themselves, and without bias."""
    plain_difference: float = 1.0
    """Relative change that even two whole rounds show, or whole runs on a busy core prove."""
    level_within: float = 1.05
    """Ratio of lengths that are taken as equal, so that no round depends on the last's noise."""
    level_within_by_whole_runs: float = 2.0
    """The same ratio while only the warm-up's runs are known, which are far noisier."""
    memory_share: float = 0.5
    """Share of the free memory that commands may need together, to run side by side."""
    most_processes_at_once: int = 8
    """Processes of one command that are assumed to be alive together, for that sum."""
    material_wait: float = 0.02
    """Share of its time that a sliced command may wait: the usual margin."""
    suspicious_wait: float = 0.05
    """Share of one block spent asleep at which more controls are taken, to see how often it is."""
    shortest_wait: float = 100e-6
    """Seconds of each run that pass for waiting in any program, as it starts and exits."""
    material_gap: float = 0.01
    """Relative gap between two methods' results that is worth giving turns up for."""
    objection_tail: float = 0.0001
    """Chance of a false objection at each check. It is small, since one costs every sample."""
    least_control_noise: float = 0.01
    """Relative noise that controls are assumed to have, since a few may agree by chance."""
    suspicious_gap: float = 0.04
    """Relative gap between turns and controls at which more controls are taken."""

    # Programs that time themselves.

    proof_stop: float = 0.007
    """Seconds for which a run is held after each 1 ms turn, so another clock reads 8 times long."""
    long_proof_run: float = 0.5
    """Seconds of a run beyond which that would take too much of the budget."""
    proof_stop_in_long_runs: float = 0.003
    """The stop for those, whose figures are less noisy. Another clock reads 4 times long."""
    changed_by_stops: float = 2.0
    """Factor by which stops must change a figure. One short run can be out by half as much."""
    proof_attempts: int = 3
    """Times that a figure must change so, before it is taken to come from another clock."""
    self_timed_memory_ratio: float = 2.0
    """Ratio of peak memory that rules turns out. A collector's timing alone can make it 1.3."""
    harness_run: float = 0.02
    """Seconds of timed work in one run of a harness's row. Processes differ, so many are best:
    40 ms gave Go wider intervals in the same time, and 10 ms no narrower ones."""
    several_iterations: int = 5
    """That a run should make, since a slow row may go through its inputs one to an iteration."""
    harness_run_spread: float = 0.3
    """Share by which that varies between rounds: about one collection in a run that has three."""
    harness_calibration: float = 0.01
    """Seconds of timed work in the runs that prove a row's clock: ten turns."""
    leap_after: float = 0.1
    """Seconds after which libtest is ended with its batch: the least that it would run itself.
    It varies between rounds as other rows' work does."""
    thread_watch: float = 0.3
    """Seconds of timed work that show which threads do it. V8's compiler shares the first 0.1."""
    longest_trial: float = 0.5
    """Seconds of the one long run that shows what a row costs once it is warm."""
    trial_share: float = 1 / 30
    """Share of a row's budget that this run may take, for each variant."""
    cold_ratio: float = 2.5
    """Factor by which early iterations must cost more, twice over, to be cold. Drift reaches 2."""
    negligible_cold_share: float = 0.02
    """Share of a run's timed work that their extra cost may be: the usual margin."""
    rounds_before_long: int = 6
    """Short rounds after which long runs are tried against them: fewer than `fewest_samples`."""
    long_rounds: int = 3
    """Long rounds that must all depart from those. One alone may have met drift or a stall."""
    long_departure: float = 3.0
    """Standard deviations of the short rounds' change by which a long round must depart."""
    least_long_departure: float = 0.05
    """Share by which it must in any case, since the luck of a layout can be worth as much."""
    least_lengthening: float = 4.0
    """Times the usual run that a long one must be, to be worth its cost."""
    usual_harness_run: float = 1.0
    """Seconds of timed work that no run need exceed, since `go test` itself gives no more."""
    most_untimed_per_timed: float = 10.0
    """Times its planned length that a run may take, if each iteration stops the timer."""
    work_per_start_up: float = 0.5
    """Seconds of timed work for each one that a run spends on starting, if that gives it more."""
    fewest_lengthened_rounds: int = 16
    """Rounds that must still fit the budget then: the fewest samples, and what precedes them."""
    largest_moved_program: int = 64_000_000
    """Bytes of a program that is copied afresh for each round. Copying more outlasts a run."""

    # Workers.

    kernel_block: float = 0.6e-3
    """Seconds that a block of calls should last, so that a round is about a millisecond."""
    shortest_kernel_block: float = 50e-6
    """Seconds for the quickest variant's block: over a thousand readings of the clock."""
    longest_kernel_block: float = 50e-3
    """Seconds for the slowest variant's block, unless one call takes longer."""
    shortest_call_in_turns: float = 0.01
    """Seconds. Linux swaps two workers every 1 to 4 ms, so shorter calls gain little from it."""
    plain_block: float = 0.01
    """Seconds of calls that are left to run, as a witness: ten times a usual block, and long
    enough that Linux's account of them is exact to 1%."""
    plain_every: int = 16
    """Lives to each such block, unless the witness wants more."""
    calibration_window: float = 0.03
    """Seconds of calls whose best speed is compared with the best before them."""
    calibration_share: float = 0.01
    """Share of a row's budget that such a window may take. Each variant has two or more."""
    longest_calibration: float = 2.0
    """Seconds after which a kernel that is still getting faster is measured as it is."""
    still_warming: float = 1.5
    """Speed-up between windows that means warming. A shared machine wanders by tens of percent."""
    pool_spin_time: float = 0.25
    """Seconds for which a new thread pool, such as OpenBLAS's, may spin before it sleeps."""
    parallel_share: float = 0.25
    """Share of a kernel's work in other threads or processes, above which it is not pinned."""
    shortest_life: float = 0.02
    """Seconds of blocks in a kernel's young life: about what starting Python costs."""
    shortest_suite_life: float = 0.04
    """The same for a suite's row, whose fixtures and collection cost more."""
    most_rounds_in_life: int = 20
    """Rounds in a young life under --blocks: about as many as fit in the shortest life."""
    suite_rounds_in_life: int = 5
    """Rounds that a suite's young life is saved as. Single blocks would swamp the record."""
    long_life: float = 1.0
    """Seconds for each variant in the life that meets late costs, such as a flush."""
    long_life_worth: int = 4
    """Times a young life's calls. A long life that holds fewer would show nothing new."""
    longest_life: int = 4
    """Times the first long life that a later one may last, or a leak would fill the memory."""
    kernel_timeout: float = 60.0
    """Seconds of silence after which a kernel's worker has hung."""
    suite_timeout: float = 600.0
    """The same for a suite, whose fixtures and pedantic rounds all come before one answer."""

    # Servers.

    server_start_timeout: float = 30.0
    """Seconds in which a server must become ready, unless --timeout gives others."""
    server_poll: float = 0.002
    """Seconds between looks at a server that is starting, or is finishing its work."""
    ready_poll_share: float = 0.05
    """Share of the wait so far that passes between later looks at one that is slow to start."""
    quiet_polls: int = 2
    """Looks in a row that must find it asleep, for its work to be done."""
    longest_backlog: float = 2.0
    """Seconds for which it may work on after its load has ended."""
    load_turn: float = 0.008
    """Seconds in each turn of a load. Turns of 2 ms were no more precise, and cooled the caches."""
    parallel_server_threads: float = 1.6
    """Threads that are ready on average, above which a server is parallel. Go's scheduler alone
    makes it 1.3."""
    warming_window: float = 0.15
    """Seconds of load whose cost is compared with the later ones'."""
    fewest_warming_windows: int = 3
    """Windows before a server is taken to be warm: a cold one, and two that agree."""
    shortest_server_warming: float = 1.5
    """Seconds for which the first servers are loaded in any case. V8 optimises within them."""
    longest_server_warming: float = 10.0
    """Seconds after which a server that is still getting cheaper is measured as it is."""
    server_warming_share: float = 0.1
    """Share of the budget that this first warming may take."""
    settled_within: float = 1.1
    """Times its lasting cost at which a server is warm. One window is no more exact."""
    spare_warming: float = 1.5
    """Times that warming which each life gets. Pinned, a compiler's threads share the core."""
    idle_watch: float = 0.2
    """Seconds for which idle servers are watched: two ticks of Redis's timer."""
    loaded_over_idle: float = 2.0
    """Times its idle use of the CPU that a server must reach, for the load to have found it."""
    least_loaded_rate: float = 0.001
    """Share of a core that it must reach in any case. A timer alone takes about this much."""
    polling_rate: float = 0.1
    """Share of a core that an idle server may use, before the two cannot be told apart."""
    shortest_server_life: float = 0.5
    """Seconds of measured load in a life, for all the variants."""
    server_life_per_overhead: float = 0.5
    """Times its start and warming that this lasts at least. More lives beat longer ones."""
    whole_bursts_share: float = 1 / 3
    """Share of that time in whole bursts. Their figures have the wider margin."""

    # Layouts.

    usual_layouts: int = 48
    """Layouts of a build. They cut the luck of one layout about sevenfold."""
    fewest_layouts: int = 8
    """Layouts below which none is worth making: the fewest samples."""
    linking_time: float = 20.0
    """Seconds for all the relinking, unless the fewest layouts take longer."""
    longest_linking: float = 300.0
    """Seconds of relinking beyond which a build is measured as it is."""
    first_samples_as_built: int = 3
    """Early samples that run the programs as built, to show beside those over layouts."""
    as_built_every: int = 8
    """Samples over layouts to each later one as built."""

    # Explanations.

    explaining_time: float = 10.0
    """Seconds, at most, for each failure that is explained unasked. It gets half at least."""
    most_failures_explained: int = 3
    """Failures that are explained unasked, so that a bad commit is not slow to fail."""
    profiled_command_round: float = 0.08
    """Seconds of runs in a profiled round: enough samples to be worth reading symbols for."""
    profiled_harness_run: float = 0.25
    """Seconds of work in a profiled run of a harness's row: some hundreds of samples."""
    profiled_life: float = 0.15
    """Seconds of calls in a profiled life of workers: some hundreds of samples."""
    profiled_kernel_round: float = 0.02
    """Seconds in each round of that life: long enough that its edges hold few samples."""

    # The terminal.

    log_interval: float = 30.0
    """Seconds between lines of progress in a log. CI systems end a job that is long silent."""
