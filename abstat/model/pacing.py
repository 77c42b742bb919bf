"""Pacing: every tuning value that decides how abstat measures, and for how long."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Pacing:
    """How long to try, measure and wait, and when to change method. A session holds one Pacing.

    Each field gives its unit and the reason for its value. A value with no measurement behind it
    is a judgement, which the benchmarks in docs/figures.md were run with. A value that only one
    tool uses is in that tool's folder. analysis/thresholds.py decides how a record is judged.
    """

    # The budget.

    budget: float = 10.0
    """Seconds for each row, with no flag. That resolves about 1% on a shared machine."""
    open_ended_budget: float = 30.0
    """Seconds for each row when measuring may stop early. Most rows do stop early."""
    most_overtime: float = 300.0
    """Seconds for which an open check outlasts its default budget, if that budget is as long. In a
    small suite, the decided rows leave too little time for a noisy one."""
    fewest_samples: int = 8
    """Samples that a row gets whatever its budget. Student's t widens quickly with fewer."""
    unjudged_samples: int = 2
    """Samples of a one-sided row, and the least of a screen: the fewest that have a spread."""
    screen_budget: float = 0.5
    """Seconds by which a screened row's trial and blocks are sized. Only a gross change counts."""
    after_starting_over: float = 1 / 3
    """Least time for a row that starts over, as a share of the time that the row has lost."""
    noticeable_overrun: float = 1.1
    """Multiple of the budget beyond which the user is warned. The forecast is no more exact."""
    checkpoint_interval: float = 10.0
    """Seconds between saves of an unfinished record: the most that a crash should lose."""
    checkpoint_cost: float = 0.02
    """Largest share of the time that saving may take. A record keeps growing."""
    log_interval: float = 30.0
    """Seconds between lines of progress in a log. CI systems end a job that is long silent."""

    # Time limits.

    patience_in_shares: float = 2.0
    """Longest first run of a suite's row, in shares of the budget. A verdict needs some forty."""
    least_patience: float = 10.0
    """Seconds that a row's first run may always take. The first row pays for the fixtures."""
    listing_timeout: float = 120.0
    """Seconds for a tool's reference run of one package, or of one suite that has no packages."""
    kernel_timeout: float = 60.0
    """Seconds of silence after which a kernel's worker has hung."""
    suite_timeout: float = 600.0
    """Seconds of silence after which a suite's worker has hung. Fixtures can take minutes."""
    server_start_timeout: float = 30.0
    """Seconds in which a server must become ready, unless --timeout is given."""
    survey_trace: float = 60.0
    """Seconds for which the survey traces each row. A row that takes longer is measured."""
    traced_calls: int = 3000
    """Calls of a row that the survey traces, to meet inputs that rotate and a rare flush."""
    traced_time: float = 0.1
    """Seconds after which the survey stops short of those calls."""
    trace_patience: float = 0.5
    """Seconds for which a run of known length is traced, beyond three times that length."""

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
    """Share of a millisecond whose loss means a stall. Interrupts take up to 4%."""

    # The trial.

    parallel_cores: float = 1.3
    """Cores in use, above which a program is parallel. A runtime's housekeeping adds less."""
    parallel_threads: float = 1.6
    """Threads ready to run, above which a program is parallel. Go's scheduler alone gives 1.3."""
    parallel_watch: float = 0.3
    """Seconds for which a program must seem parallel. New thread pools and compilers stop sooner,
    and unpinning costs much precision."""
    still_warming: float = 1.5
    """Multiple of its lasting cost at which a kernel is cold. A machine drifts by less."""
    trial_share: float = 1 / 30
    """Share of a row's budget that trying one variant should take."""
    beyond_noise: float = 2.0
    """Factor between two figures that even single runs prove. One run can be out by half."""

    # The cross-check.

    objection_tail: float = 0.0025
    """One tail's chance of a false objection at each review. An objection costs every sample."""
    first_controls: int = 2
    """Rounds of whole runs that come before any turns: the fewest that have a spread."""
    plain_every: int = 15
    """Samples to each later plain sample. An odd number moves controls about in the order."""
    reference_time: float = 0.005
    """Seconds of each row in the tool's reference run. Clocks and first calls cost far less."""
    confirming_time: float = 0.015
    """Seconds of each row in a run that confirms a suspicion: longer than Linux's time slice."""
    confirming_runs: int = 4
    """Runs by the tool that must all confirm a suspicion. Noise raises one in a few rows of 100."""

    # Lives.

    shortest_life: float = 0.02
    """Seconds of timed work in a young life or a harness's run. Processes differ, so many are
    best: 40 ms gave Go wider intervals in the same time, and 10 ms no narrower ones."""
    shortest_suite_life: float = 0.04
    """Seconds of timed work in a young life of a Python suite's row, whose fixtures cost more."""
    shortest_server_life: float = 0.5
    """Seconds of measured load in a life of servers, for all the variants."""
    life_per_overhead: float = 0.5
    """Least timed work in a life, for each second of starting. More lives beat longer ones."""
    most_rounds_in_life: int = 20
    """Rounds in a kernel's young life under --blocks: about as many as the shortest life holds."""
    suite_rounds_in_life: int = 5
    """Rounds that a suite's young life is saved as. Single blocks would swamp the record."""
    long_life: float = 1.0
    """Seconds for each variant in a life that meets late costs. Harnesses run as long alone."""
    long_life_worth: int = 4
    """Least length of a long life, in usual lives. A shorter one would show nothing new."""
    longest_life: int = 4
    """Greatest length of a life, in first long lives. A leak would fill the memory."""

    # Commands.

    command_block: float = 0.02
    """Seconds that a block of short runs should last. Drift within that time is negligible."""
    warmup_runs: int = 3
    """Most runs in a command's trial. The first run fills caches, and the rest confirm that."""
    warmup_time: float = 0.05
    """Seconds of a command's trial after which no further run begins."""
    floor_runs: int = 7
    """Runs of a command that does nothing. The median is the cost of starting a process."""
    poll_interval: float = 0.005
    """Seconds between the launcher's polls of which threads are ready."""
    other_threads_share: float = 0.01
    """Share of CPU time in other threads, beyond which the main thread's account is not enough."""
    neighbour_errors: float = 3.0
    """Standard errors by which missing time must exceed the sleep seen, to be other work."""
    crowded_interval: float = 0.01
    """Longest time, in seconds, for which Linux lets one of two ready threads keep a core."""

    # Turns.

    turns: tuple[float, float] = (0.001, 0.003)
    """Seconds in a turn. Turns of 0.25 to 3 ms gave the same noise. The two check each other."""
    shortest_sliced_run: float = 0.005
    """Seconds in the shortest run that takes turns. Shorter runs alternate as often when whole."""
    level_within: float = 1.05
    """Ratio within which runs are taken as equally long, so that turns do not follow the noise."""
    memory_share: float = 0.5
    """Share of the free memory that commands may need together, to run side by side."""
    most_processes_at_once: int = 8
    """Processes of one command that are assumed to hold their peak memory together."""
    suspicious_wait: float = 0.05
    """Share of one block spent asleep at which more controls are taken, to see how usual it is."""
    shortest_wait: float = 100e-6
    """Seconds of each run that pass for waiting in any program, as the program starts and exits."""

    # Programs that time themselves.

    proof_stop: float = 0.007
    """Seconds of each stop that tests a clock. A wrong clock then reads 8 times too long."""
    long_proof_run: float = 0.5
    """Seconds in a run for which such stops would take too much of the budget."""
    proof_stop_in_long_runs: float = 0.003
    """Seconds of each stop in a long run, whose figures are less noisy."""
    proof_attempts: int = 3
    """Times that stops must change a figure, before the figure's clock is distrusted."""
    several_iterations: int = 5
    """Fewest iterations in a run. A slow benchmark may use a different input in each."""
    harness_run_spread: float = 0.3
    """Share by which a harness's work varies between rounds: one collection in a run of three."""
    cold_ratio: float = 2.5
    """Multiple of the lasting cost at which a harness's iterations are cold. Drift reaches 2."""
    most_untimed_per_timed: float = 10.0
    """Multiple of its planned length that a run may take, if each iteration stops the timer."""
    largest_moved_program: int = 64_000_000
    """Bytes in the largest program that is copied afresh for each round. More outlasts a run."""

    # Workers.

    kernel_block: float = 0.6e-3
    """Seconds that a block of calls should last, so that a round is about a millisecond."""
    shortest_kernel_block: float = 50e-6
    """Least seconds in the quickest variant's block: over a thousand readings of the clock."""
    longest_kernel_block: float = 50e-3
    """Most seconds in the slowest variant's block, unless one call takes longer."""
    shortest_call_in_turns: float = 0.01
    """Seconds in the shortest call that takes turns. Linux swaps two workers every 1 to 4 ms."""
    plain_block: float = 0.01
    """Seconds in a block that is left to run. Linux's account of so much time is exact to 1%."""
    shortest_kernel_trial: float = 0.06
    """Seconds for which a kernel is called in any case, to find its speed: a hundred blocks."""
    longest_kernel_trial: float = 2.0
    """Seconds after which a kernel that is still getting faster is measured all the same."""

    # Servers.

    server_poll: float = 0.002
    """Seconds between looks at a server that is starting, or is finishing its work."""
    ready_poll_share: float = 0.05
    """Time between looks at a server that is slow to start, as a share of the wait so far."""
    quiet_polls: int = 2
    """Looks in a row that must find a server asleep, for the server's work to be done."""
    longest_backlog: float = 2.0
    """Seconds for which a server may work on after its load has ended."""
    load_turn: float = 0.008
    """Seconds in each turn of a load. Turns of 2 ms were no more precise, and cooled the caches."""
    warming_window: float = 0.15
    """Seconds of load in each step of a server's trial."""
    shortest_server_warming: float = 1.5
    """Seconds for which the first servers are loaded in any case. V8 optimises in that time."""
    longest_server_warming: float = 10.0
    """Seconds after which a server that is still getting cheaper is measured all the same."""
    server_warming_share: float = 0.1
    """Largest share of the budget that the servers' trial may take."""
    settled_within: float = 1.1
    """Multiple of its lasting cost at which a server is warm. One step is no more exact."""
    spare_warming: float = 1.5
    """Warming for each life, as a multiple of the trial's. Pinned, a compiler shares the core."""
    idle_watch: float = 0.2
    """Seconds for which idle servers are watched: two ticks of Redis's timer."""
    least_loaded_rate: float = 0.001
    """Share of a core that a loaded server must use. A timer alone takes about this much."""
    polling_rate: float = 0.1
    """Share of a core that an idle server uses if it polls, which then hides its load."""
    whole_bursts_share: float = 1 / 3
    """Share of a life's load that runs in whole bursts, whose figures have the wider margin."""

    # Layouts.

    usual_layouts: int = 48
    """Layouts of a build. So many cut the luck of one layout about sevenfold."""
    linking_time: float = 20.0
    """Seconds for all the relinking, unless the fewest layouts take longer."""
    longest_linking: float = 300.0
    """Seconds of relinking beyond which a build is measured as it was built."""

    # Explanations.

    explaining_time: float = 10.0
    """Most seconds for each failure that is explained unasked. Each gets at least half of that."""
    most_failures_explained: int = 3
    """Failures that are explained unasked, so that a bad commit is not slow to fail."""
    profiled_time: float = 0.2
    """Seconds of work in a profiled round or life: some hundreds of samples."""

    def for_a_screen(self) -> "Pacing":
        """Without all that only buys precision. A screen looks for nothing under 10%."""
        return replace(
            self,
            ramp_time=min(self.ramp_time, self.shortest_idle),
            floor_runs=1,
            several_iterations=1,
            shortest_life=min(self.shortest_life, self.reference_time),
            shortest_suite_life=min(self.shortest_suite_life, 2 * self.reference_time),
            shortest_kernel_trial=min(self.shortest_kernel_trial, self.reference_time),
            longest_kernel_trial=min(self.longest_kernel_trial, self.traced_time),
            longest_kernel_block=min(self.longest_kernel_block, 2 * self.reference_time),
            parallel_watch=0.0,
            suite_rounds_in_life=1,
        )
