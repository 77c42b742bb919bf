"""A revision that is just a folder, for testing a harness without the executor."""

import os
import subprocess
import tempfile
from pathlib import Path

from abstat.formats.source import printed_source
from abstat.tools.harness import Output, ProgramFailed


def output_of(stdout, stderr=""):
    return Output(
        printed_source(stdout.encode(), "stdout"), printed_source(stderr.encode(), "stderr")
    )


class LocalRevision:
    def __init__(self, folder, files=None):
        self.folder = folder
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self.scratch = self.empty_folder()

    def empty_folder(self):
        return Path(tempfile.mkdtemp(prefix=".scratch-", dir=self.folder))

    def run(self, argv, directory=None, env=None, may_hang=False):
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
        self.run(["/bin/sh", "-c", harness.build_command(text)], env=env)

    def measure(self, harness, row, work):
        """One run of a row: what it printed, and what the harness read."""
        scratch = self.empty_folder()
        command = harness.command([row], work, scratch)
        output = self.run(command.argv, row.directory, command.env)
        return output.stdout.text, harness.read([row], output, scratch)


def figures(results, name):
    """The value of each of a row's metrics, in their order."""
    benchmark = results.benchmarks[name]
    (variant,) = benchmark.variants
    (block,) = variant.blocks
    return {metric: float(block.readings[metric][0]) for metric in benchmark.metrics}
