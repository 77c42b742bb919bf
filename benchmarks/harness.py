"""What the benchmarks share: workloads, peers, a load that comes and goes, and a log of trials."""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

import abstat.cli.live as _preloaded  # noqa: F401
from abstat.cli.main import run

HERE = Path(__file__).resolve().parent
ABSTAT = [sys.executable, "-P", "-m", "abstat"]
CONDITIONS = ("quiet", "loaded")
BATCH = 10  # trials in one condition before changing to the other
PYTHON_SCRIPT = """
counts = {}
for i in range(150_000):
    counts[i % 1000] = counts.get(i % 1000, 0) + i
"""


def options(description: str, trials: int, against: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--trials", type=int, default=trials, help="for each case and condition")
    parser.add_argument("--results", type=Path, default=HERE / "results", help="the trials' logs")
    parser.add_argument("--work", type=Path, default=HERE / "workloads/work.c")
    parser.add_argument("--only", default="", help="run only the cases whose names contain this")
    if against:
        parser.add_argument("--against", type=Path, required=True, help="another release's abstat")
    return parser.parse_args()


def require(program: str) -> None:
    if not shutil.which(program):
        sys.exit(f"{program} is needed as a peer, and is not on PATH")


@contextlib.contextmanager
def workloads(work_source: Path):
    """Work in a scratch folder that holds the programs and their input."""
    work_source = work_source.resolve()
    if not work_source.exists():
        sys.exit(f"{work_source} is missing; name it with --work")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        subprocess.run(["cc", "-O2", "-o", "work", work_source], check=True)
        rng = random.Random(1)
        words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
        Path("text").write_text(" ".join(rng.choices(words, k=70_000)))
        Path("script.py").write_text(PYTHON_SCRIPT)
        yield


def _spin(cpu: int, seed: int, parent: int) -> None:
    os.sched_setaffinity(0, {cpu})
    while os.getppid() == parent:
        pass


def _come_and_go(cpu: int, seed: int, parent: int) -> None:
    os.sched_setaffinity(0, {cpu})
    rng, edge = random.Random(seed), time.monotonic()
    while os.getppid() == parent:
        edge += rng.uniform(1, 3)
        time.sleep(max(0, edge - time.monotonic()))
        edge += rng.uniform(1, 3)
        while time.monotonic() < edge:
            pass


@contextlib.contextmanager
def condition(name: str):
    """When loaded, every core spins for 1 to 3 s, rests for 1 to 3 s, and so on.

    When busy, three jobs spin on every core, all the time.
    """
    cpus = [*os.sched_getaffinity(0)] * {"quiet": 0, "loaded": 1, "busy": 3}[name]
    job = _spin if name == "busy" else _come_and_go
    seed = random.getrandbits(32)
    spinners = [
        multiprocessing.Process(target=job, args=(cpu, seed, os.getpid()), daemon=True)
        for cpu in cpus
    ]
    for spinner in spinners:
        spinner.start()
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.join()


def compact(trial: dict) -> str:
    """One short line of JSON, with five digits to a number."""
    rounded = json.loads(json.dumps(trial), parse_float=lambda text: float(f"{float(text):.5g}"))
    return json.dumps(rounded, separators=(",", ":"))


def keep_table(name: str, headers: list[str], rows: list[list]) -> None:
    """Show and save the rows of a benchmark that is one pass, with no trials to log."""
    lines = (compact(dict(zip(headers, row, strict=True))) + "\n" for row in rows)
    (HERE / "results").mkdir(exist_ok=True)
    (HERE / "results" / f"{name}.jsonl").write_text("".join(lines))
    show(headers, rows)


def run_trials(settings, name: str, cases: dict, conditions=CONDITIONS) -> list[dict]:
    """Run the cases in turns, logging each trial; a run that was stopped picks up from its log."""
    log = settings.results / f"{name}.jsonl"
    log.parent.mkdir(exist_ok=True)
    done = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    for batch, state in itertools.product(range(0, settings.trials, BATCH), conditions):
        with condition(state):
            for number in range(batch, min(batch + BATCH, settings.trials)):
                for case, trial in cases.items():
                    if settings.only in case and len(select(done, case, state)) <= number:
                        done.append({"case": case, "condition": state, **trial(number)})
                        with log.open("a") as file:
                            print(compact(done[-1]), file=file)
    return done


def select(trials: list[dict], case: str | None = None, state: str | None = None) -> list[dict]:
    return [t for t in trials if case in (None, t["case"]) and state in (None, t["condition"])]


def _run(arguments: list[str]) -> None:
    """In a fork of this process, which saves each trial the imports."""
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        sys.exit(run(arguments))


def abstat(*arguments: str) -> dict:
    """abstat's estimate of the change in time, with the record that it came from."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "record.json")
        process = multiprocessing.Process(target=_run, args=([*arguments, "--export", str(path)],))
        process.start()
        process.join()
        if process.exitcode not in (0, 1, 3):
            sys.exit(f"abstat {arguments} exited with {process.exitcode}")
        record = json.loads(path.read_text())
    wall = record["comparisons"][0]
    claim = {"worse": 1, "better": -1, "inconclusive": 0}[wall["verdict"]]
    caveats = [caveat["code"] for caveat in record["caveats"]]
    estimate = {key: wall[key] for key in ("change", "low", "high", "n")}
    return {"estimate": {**estimate, "claim": claim, "caveats": caveats}, "record": record}


def t_test(a: list[float], b: list[float]) -> dict:
    """What a peer's two sets of times say under a pooled t-test at 95%."""
    from scipy import stats

    change = statistics.fmean(b) / statistics.fmean(a) - 1
    proven = stats.ttest_ind(a, b).pvalue < 0.05
    return {"change": change, "claim": (1 if change > 0 else -1) if proven else 0, "n": len(a)}


def hyperfine(commands: list[str], runs: int) -> list[list[float]]:
    flags = ["-N", "--warmup", "1", "--runs", str(runs), "--export-json", "hyperfine.json"]
    subprocess.run(["hyperfine", *flags, *commands], capture_output=True, check=True)
    return [result["times"] for result in json.loads(Path("hyperfine.json").read_text())["results"]]


def spread(trials: list[dict], tool: str) -> float:
    return statistics.stdev(trial[tool]["change"] for trial in trials if tool in trial)


def claims(trials: list[dict], tool: str, signs=(-1, 1)) -> str:
    made = [trial[tool]["claim"] in signs for trial in trials if tool in trial]
    return f"{sum(made)} of {len(made)}"


def show(headers: list[str], rows: list[list]) -> None:
    print(tabulate(rows, headers, tablefmt="github", disable_numparse=True), end="\n\n")


def show_identical(trials: list[dict], cases) -> None:
    rows = []
    for state in CONDITIONS:
        ratios = []
        for case in cases:
            own = select(trials, case, state)
            if sum("hyperfine" in trial for trial in own) > 1:
                ours, theirs = spread(own, "abstat"), spread(own, "hyperfine")
                ratios.append(theirs / ours)
                rows.append([case, state, f"{ours:.2%}", claims(own, "abstat")])
                rows[-1] += [f"{theirs:.2%}", claims(own, "hyperfine"), f"1/{ratios[-1]:.1f}"]
        if ratios:
            pooled = [trial for trial in select(trials, None, state) if trial["case"] in cases]
            rows.append(["all", state, "", claims(pooled, "abstat"), ""])
            rows[-1] += [claims(pooled, "hyperfine"), f"1/{statistics.geometric_mean(ratios):.1f}"]
    headers = ["abstat spread", "false alarms", "hyperfine spread", "false alarms", "ratio"]
    show(["workload", "machine", *headers], rows)
