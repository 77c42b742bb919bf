"""Telling a server, its load and their hooks which port to use."""

from dataclasses import replace

from abstat.machine.processes import Job
from abstat.model.expansion import filled
from abstat.model.specs import PORT, CommandVariant

_VARIABLE = "PORT"


def with_port(variant: CommandVariant, port: int) -> CommandVariant:
    """The variant with its port in place of {port}, and in $PORT."""
    own = filled(variant, {PORT: str(port)})
    return own.model_copy(update={"name": variant.label, "env": {**own.env, _VARIABLE: str(port)}})


def job_with_port(job: Job, port: int) -> Job:
    """The same, for a job."""

    def fill(text: str) -> str:
        return text.replace(f"{{{PORT}}}", str(port))

    env = {name: fill(value) for name, value in job.env.items()}
    return replace(job, argv=list(map(fill, job.argv)), env={**env, _VARIABLE: str(port)})
