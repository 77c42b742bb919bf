"""A revision that is just a folder, for testing a harness without the executor."""

import os
import subprocess
import tempfile
from pathlib import Path

from abstat.analysis.samples import reported_means
from abstat.formats.source import printed_source
from abstat.tools.harness import Output, ProgramFailed


def output_of(stdout, stderr=""):
    return Output(
        printed_source(stdout.encode(), "stdout"), printed_source(stderr.encode(), "stderr")
    )


def variables(command):
    return {**command.env, **({"LD_PRELOAD": str(command.preload)} if command.preload else {})}


class LocalRevision:
    def __init__(self, folder, files=None):
        self.folder = folder
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self.top = folder
        self.scratch = self.empty_folder()
        self.variables = os.environ
        self.brief = 0.001
        self.is_filtered = False
        self.warn = print

    def empty_folder(self):
        return Path(tempfile.mkdtemp(prefix=".scratch-", dir=self.folder))

    def run(self, command, directory=None, may_hang=False):
        return self.output(command.argv, directory, variables(command)).stdout.text

    def output(self, argv, directory=None, env=None):
        done = subprocess.run(
            argv,
            cwd=directory or self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise ProgramFailed(done.stdout + done.stderr, done.stdout)
        return output_of(done.stdout, done.stderr)

    def build(self, harness, text, env=None):
        self.output(["/bin/sh", "-c", harness.build_command(text)], env=env)

    def measure(self, harness, row, work):
        """One run of a row: what it printed, and what the harness read."""
        scratch = self.empty_folder()
        command = harness.command([row], work, scratch)
        output = self.output(command.argv, row.directory, {**row.variables, **variables(command)})
        return output.stdout.text, harness.read([row], output, scratch)


def figures(results, name):
    """The value of each of a row's metrics, in their order."""
    return reported_means(results.benchmarks[name])
