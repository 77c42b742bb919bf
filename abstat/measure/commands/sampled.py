"""An untimed round of commands, which shows where each spends its time."""

from abstat.machine.processes import Request
from abstat.machine.sampling import Profile, add_log, sampled
from abstat.measure.commands.runner import Runner
from abstat.measure.executor import Round

_ROUND_TIME = 0.08  # enough samples to be worth reading symbols for
_TURN = 0.003


def sample_round(runner: Runner, round: Round, *, sliced: bool) -> dict[str, dict[int, Profile]]:
    profiles = {variant: Profile() for variant in round.order}
    logs = [folder / "samples" for folder in runner.folders]
    for _ in range(max(1, int(_ROUND_TIME / sum(runner.lengths)))):
        for together in [round.order] if sliced else [(variant,) for variant in round.order]:
            jobs = {variant: runner.job(variant, round) for variant in together}
            request = Request([sampled(job, str(logs[variant])) for variant, job in jobs.items()])
            if sliced:
                request = request._replace(turn=_TURN)
            timeout = runner.spec.timeout and 3 * runner.spec.timeout
            runner.launch(together, request._replace(timeout=timeout), timed=False)
            for variant, job in jobs.items():
                add_log(profiles[variant], logs[variant].read_bytes(), job.program)
                profiles[variant].runs += 1
                if sliced:  # they do not wait, or they would not be sliced
                    profiles[variant].waiting = 0.0
    return {runner.spec.name: profiles}
