"""From a benchmark's description to the executor that measures it."""

import functools
import os
import shutil
import stat
from collections.abc import Mapping

from abstat.errors import AbstatError
from abstat.machine.launcher import DISCARD, STDERR
from abstat.measure.commands.blocks import COMMAND_METRICS, COUNTED_METRICS
from abstat.measure.commands.reported import STDOUT, ResultsExecutor
from abstat.measure.commands.runner import Command, CommandExecutor
from abstat.measure.commands.sliced import SlicingExecutor
from abstat.measure.executor import Executor
from abstat.measure.hooks import Surroundings
from abstat.measure.kernels import sources as kernel_sources
from abstat.measure.kernels.sets import KernelExecutor, KernelVariant
from abstat.measure.kernels.workers import ProcessWorker
from abstat.measure.workbench import Workbench
from abstat.model.specs import BenchmarkSpec, VariantSpec

KERNEL_TIMEOUT = 60.0
_OUTPUTS = {None: DISCARD, "pipe": DISCARD, "null": os.devnull, "inherit": STDERR}
_KERNEL_METRICS = ("wall", "cpu", "cycles")


def surroundings(variant: VariantSpec, shell: str | None) -> Surroundings:
    env = dict(os.environ if variant.base_env is None else variant.base_env)
    for setting in variant.env:
        name, equals, value = setting.partition("=")
        if not name or not equals:
            raise AbstatError(f"--env: {setting!r} should look like NAME=VALUE")
        env[name] = value
    hooks = variant.setup, variant.cleanup, variant.prepare, variant.conclude
    return Surroundings(variant.directory, env, *hooks, shell)


def _input(variant: VariantSpec, bench: Workbench, copies: dict[str, str]) -> str:
    if variant.input in (None, "null"):
        return os.devnull
    path = os.path.join(variant.directory, variant.input or "")
    if os.path.isdir(path) or not (os.path.exists(path) or variant.setup or variant.prepare):
        raise AbstatError(f"--input: {variant.input} is not a file")
    if os.path.exists(path) and stat.S_ISFIFO(os.stat(path).st_mode):
        # A pipe can be read only once, and every run needs all of it.
        if path not in copies:
            copies[path] = str(bench.new_folder() / "input")
            with open(path, "rb") as pipe, open(copies[path], "wb") as copy:
                shutil.copyfileobj(pipe, copy)
        return copies[path]
    return path


def _output(variant: VariantSpec) -> str:
    if variant.output in _OUTPUTS:
        return _OUTPUTS[variant.output]
    path = os.path.abspath(os.path.join(variant.directory, variant.output or ""))
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path)):
        raise AbstatError(f"--output: cannot write {variant.output}")
    return path


def _commands(spec: BenchmarkSpec, bench: Workbench) -> Executor:
    copies: dict[str, str] = {}
    commands = [
        Command(
            variant.name or variant.text,
            variant.text,
            surroundings(variant, spec.shell),
            _input(variant, bench, copies),
            _output(variant),
        )
        for variant in spec.variants
    ]
    if not spec.reads_output:
        if spec.higher_is_better:
            raise AbstatError("--higher-is-better is for figures from --extract or --results")
        kind = SlicingExecutor if spec.slice else CommandExecutor
        return kind(spec.name, commands, spec.options, bench)
    if spec.slice:
        raise AbstatError(
            "--slice cannot go with --results or --extract: the program's own clock "
            "would count the others' turns"
        )
    from abstat.formats.printed import output_reader

    return ResultsExecutor(
        spec.name,
        commands,
        spec.options,
        bench,
        sources=[variant.results or STDOUT for variant in spec.variants],
        reader=output_reader(spec.extract, spec.higher_is_better),
        prefix=f"{spec.name}/" if spec.in_suite else "",
    )


def _kernel(variant: VariantSpec, spec: BenchmarkSpec, bench: Workbench) -> KernelVariant:
    place, folder = surroundings(variant, spec.shell), bench.new_folder()
    kernel = kernel_sources.Kernel(
        variant.name or variant.text,
        variant.text,
        place,
        variant.init or "",
        variant.init_each or "",
        variant.cflags,
        variant.python,
    )
    log = None if bench.show_output else folder / "stderr"
    # Compiled when first needed, which is after the set-up.
    loadable = functools.cache(lambda: kernel_sources.prepare(kernel, folder))

    def start_worker(env: Mapping[str, str]) -> ProcessWorker:
        return ProcessWorker(loadable(), env, log, spec.options.timeout or KERNEL_TIMEOUT)

    return KernelVariant(kernel.name, variant.text, start_worker, place)


def check_metrics(spec: BenchmarkSpec, judged: tuple[str, ...]) -> None:
    """Refuse before measuring a metric that this kind of benchmark never has."""
    known = _KERNEL_METRICS if spec.kernels else ("cpu", *COMMAND_METRICS, *COUNTED_METRICS)
    for name in () if spec.reads_output else spec.judged or judged:
        if name not in known:
            raise AbstatError(f"--metric {name}: {spec.name} measures only {', '.join(known)}")


def executor_for(spec: BenchmarkSpec, bench: Workbench) -> Executor:
    if not spec.kernels:
        return _commands(spec, bench)
    variants = [_kernel(variant, spec, bench) for variant in spec.variants]
    return KernelExecutor(
        spec.name, variants, bench, calls=spec.options.runs_per_block, work=spec.work
    )
