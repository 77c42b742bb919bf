"""Building each revision in a clean folder of its own."""

import contextlib
import functools
import math
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from abstat.errors import AbstatError, CandidateBuildError
from abstat.git import checkout
from abstat.git.checkout import Snapshot
from abstat.git.repository import clean_environment
from abstat.measure.failures import noexec_hint
from abstat.measure.hooks import Hooks
from abstat.model.specs import BenchmarkSpec, VariantSpec
from abstat.project.building import build_cache, inventory
from abstat.project.building.build_cache import Manifest
from abstat.project.building.builds import (
    KEPT_SURVEY,
    LINKS,
    TREE,
    VENV,
    Build,
    BuildFailed,
    HarnessBuildFailed,
    Revision,
    files_in,
)
from abstat.project.building.carry import carried_digests, carry_into
from abstat.project.building.edits import edits_since, made_in_tree, tree_of, write_edits
from abstat.project.building.environments.dependencies import installed_versions, resolved_by
from abstat.project.building.environments.install import Installation, plan_installation
from abstat.project.building.environments.installed_modules import prefer_installed_modules
from abstat.project.building.environments.interpreters import name_and_version
from abstat.project.building.environments.npm import plan_npm
from abstat.project.building.giving import GivenFiles
from abstat.project.building.steps import BuildStep, harness_builds
from abstat.project.layouts.recorder import SHIMS, TROUBLE
from abstat.project.layouts.shims import recording_environment
from abstat.project.project import Project
from abstat.session import Session
from abstat.tools.javascript_imports import SUFFIXES
from abstat.tools.known import TOOLS
from abstat.units import printable

# Equally long, since the length of a path can move a program's stack, and so change its speed.
_ROOTS = ("old", "new")
_SUBMODULE_HINT = "Submodules are empty; run: git submodule update --init --recursive"
_INSTALL_HINT = (
    "The suite's `install` key says what is installed; [] installs nothing. "
    "For JavaScript, give a `build` that installs, and abstat leaves that to it."
)


@dataclass(frozen=True)
class _Recipe:
    """How one revision is to be built."""

    name: str
    snapshot: Snapshot
    installation: Installation
    steps: Sequence[BuildStep]
    root: Path
    key: str  # as in its manifest
    tools_key: str  # as in its manifest
    variables: dict[str, str]  # as in its manifest


class Builder:
    """Builds a project's revisions. The first stays, and each later one replaces the last."""

    def __init__(
        self, project: Project, session: Session, scratch: Path, cache: Path | None
    ) -> None:
        self._project = project
        self._session = session
        self._scratch = scratch
        self._cache = cache
        # The recorded objects give other layouts, and show which functions have changed.
        self._record_links = project.suite.settings.layouts != 1 or not session.settings.blocks
        self._roots = [(cache or scratch) / name for name in _ROOTS]
        self._later_root: Path | None = None  # the one that the first build did not take
        self._latest: dict[Path, _Recipe] = {}  # by root
        self._given = {root: GivenFiles(root) for root in self._roots}

    def build(
        self, revision: Revision, specs: Sequence[BenchmarkSpec], *, is_candidate: bool = False
    ) -> Build:
        """Check a revision out and build it for these benchmarks, unless the cache holds that.

        `is_candidate` is for a first build that should leave a kept baseline alone.
        """
        self._session.activity.begin("building", revision.name)
        repository = self._project.repository
        if revision.commit:
            snapshot = checkout.of_commit(repository, revision.commit)
        else:
            snapshot = checkout.of_working_tree(repository, self._scratch)
        recipe_for = functools.partial(self._recipe, revision.name, snapshot, specs)
        if self._later_root:
            recipe = recipe_for(self._later_root)
        else:
            recipe = self._first_recipe(recipe_for, is_candidate)
        build = self._build_by(recipe, may_reuse=True)
        self._latest[recipe.root] = recipe
        if self._later_root is None:  # only now, since a first build that fails may be tried again
            (self._later_root,) = set(self._roots) - {recipe.root}
        return build

    def _first_recipe(self, recipe_for: Callable[[Path], _Recipe], is_candidate: bool) -> _Recipe:
        """In whichever root holds it already, since yesterday's candidate is today's baseline."""
        built_at = {}
        for root in self._roots:
            if kept := build_cache.read_manifest(root):
                built_at[root] = kept.ended
                recipe = recipe_for(root)
                if recipe.key == kept.key:
                    return recipe
        if not is_candidate:
            return recipe_for(self._roots[0])
        return recipe_for(max(reversed(self._roots), key=lambda root: built_at.get(root, math.inf)))

    def with_like_dependencies(self, builds: Sequence[Build]) -> list[Build]:
        """These builds, but made anew where a kept one may have another day's dependencies."""
        baseline, candidate = builds
        if not any(build.is_reused for build in builds):
            return list(builds)
        if resolved_by(baseline) == resolved_by(candidate):
            return list(builds)
        renewed = []
        for build in builds:
            if build.is_reused:
                build = self._build_by(self._latest[build.root], may_reuse=False)
            renewed.append(build)
        return renewed

    def give(self, build: Build, files: Mapping[Path, bytes | None], *, rebuild: bool) -> Build:
        """The build with these files in place of its own, and compiled again if that is asked."""
        shutil.rmtree(build.root / KEPT_SURVEY, ignore_errors=True)
        self._given[build.root].give(files)
        build = replace(build, key="")
        if not rebuild:
            return build
        self._session.activity.begin("building", build.name)
        recipe = self._latest[build.root]
        steps = recipe.steps[len(recipe.installation.commands) :]
        record_links = self._record_links and not (build.links / TROUBLE).exists()
        try:
            self._run_steps(recipe, steps, record_links)
        except HarnessBuildFailed:
            raise
        except BuildFailed:  # the user's command may work only in a clean folder
            self._attempt(recipe, record_links=record_links)
        return replace(build, ended=time.time())

    def test(self, build: Build) -> None:
        """Run the suite's `test` in a build, if the suite has one."""
        command = self._project.suite.settings.test
        if not command:
            return
        session = self._session
        session.announce(f"testing {build.name}")
        session.activity.begin("testing", build.name)
        place = VariantSpec(text="", directory=str(build.folder), base_env=build.env)
        hooks = Hooks(session.machine, self._scratch, show_output=session.settings.show_output)
        with contextlib.closing(hooks):
            try:
                hooks.run(command, f"{build.name} fails its tests:", place)
            except AbstatError as error:
                raise CandidateBuildError(str(error)) from None

    def take_back(self, build: Build, paths: Iterable[Path]) -> None:
        """Put a build's own files back in place of these. Nothing is compiled."""
        self._given[build.root].take_back(paths)

    def close(self) -> None:
        """Leave each kept build with its own files, so that a later check may reuse the build."""
        if self._cache:
            for given in self._given.values():
                given.take_back(list(given.present))

    def _recipe(
        self, name: str, snapshot: Snapshot, specs: Sequence[BenchmarkSpec], root: Path
    ) -> _Recipe:
        installation = self._installation(snapshot, root)
        steps = self._steps(installation.commands, specs)
        shaping = self._steps(installation.without_named, specs)
        variables = build_cache.variables_of([step.command for step in shaping])
        variables |= self._project.variables
        tools_key = self._tools_key(shaping, variables, root) if self._cache else ""
        key = tools_key and build_cache.key_of(snapshot.identity, tools_key)
        hints = build_cache.hints_of(variables)
        return _Recipe(name, snapshot, installation, steps, root, key, tools_key, hints)

    def _build_by(self, recipe: _Recipe, *, may_reuse: bool) -> Build:
        project = self._project
        root = recipe.root
        kept = build_cache.read_manifest(root) if self._cache else None
        manifest = None
        why = ""
        if kept:
            why = self._why_stale(kept, recipe) if may_reuse else "the sides' dependencies differ"
        if kept and not why:
            manifest = self._with_new_packages(kept, recipe)
            why = "the new packages change the others"
        is_reused = manifest is not None
        if kept and may_reuse and not is_reused:
            manifest = self._with_edits(kept, recipe)
        if manifest is None:
            self._session.announce(f"building {recipe.name}" + (why and f", since {why}"))
            manifest = self._build_afresh(recipe)
            build_cache.write_manifest(root, manifest)

        python = None
        if project.has_environment:
            python = shlex.quote(str(root / VENV / "bin/python"))
        return Build(
            name=recipe.name,
            root=root,
            folder=self._suite_folder(root),
            env=self._variables(root),
            python=python,
            interpreter=manifest.interpreter,
            sources=frozenset(Path(source) for source in manifest.sources),
            began=manifest.began,
            ended=manifest.ended,
            key=manifest.key,
            is_reused=is_reused,
            is_kept=self._cache is not None,
            is_modified=recipe.snapshot.is_modified,
            ignored_locks=recipe.installation.ignored_locks,
        )

    def _suite_folder(self, root: Path) -> Path:
        return root / TREE / self._project.subfolder

    def _variables(self, root: Path) -> dict[str, str]:
        """The environment variables of a build, and of the benchmarks that it runs."""
        folder = self._suite_folder(root)
        env = {**clean_environment(), **self._project.variables}
        env["PWD"] = str(folder)
        if "CARGO_TARGET_DIR" in env:  # shared, it would leave one build to serve for both
            env["CARGO_TARGET_DIR"] = str(folder / "target")
        if self._project.has_environment:
            env.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile its imports
            env["VIRTUAL_ENV"] = str(root / VENV)
            env["PATH"] = os.pathsep.join([str(root / VENV / "bin"), env.get("PATH", "")])
        return env

    def _installation(self, snapshot: Snapshot, root: Path) -> Installation:
        python = Installation(commands=[], ignored_locks={})
        if self._project.has_environment:
            try:
                python = plan_installation(self._project, snapshot, root)
            except AbstatError as error:
                raise BuildFailed(str(error)) from None
        return python.followed_by(plan_npm(self._project, snapshot, root))

    def _steps(self, installing: Sequence[str], specs: Sequence[BenchmarkSpec]) -> list[BuildStep]:
        steps = []
        for command in installing:
            steps.append(BuildStep(command, repr(command), hint=_INSTALL_HINT))
        if own_build := self._project.suite.settings.build:
            steps.append(BuildStep(own_build, repr(own_build)))
        return steps + harness_builds(specs)

    def _tools_key(
        self, steps: Sequence[BuildStep], variables: Mapping[str, str], root: Path
    ) -> str:
        project = self._project
        return build_cache.key_of(
            carried_digests(project),
            project.subfolder,
            steps,
            variables,
            build_cache.toolchain([step.command for step in steps], project.folder),
            root,
            self._record_links,
        )

    def _why_stale(self, kept: Manifest, recipe: _Recipe) -> str:
        """Why a kept build cannot be reused. If it can, this leaves it as it was made."""
        if kept.key != recipe.key:
            changed = {name for name, _ in kept.variables.items() ^ recipe.variables.items()}
            if changed:
                return f"${min(changed)} has changed"
            return "the kept build is of other files, or by other tools"
        if not set(kept.named_packages) <= set(recipe.installation.named):
            return "the kept build has other packages"
        return self._why_spoilt(kept, recipe.root)

    def _why_spoilt(self, kept: Manifest, root: Path) -> str:
        if kept.interpreter != self._interpreter_of(root):
            return "its interpreter is gone"
        if not inventory.restore(root, kept.contents):
            return "the kept build has been written to"
        return ""

    def _with_edits(self, kept: Manifest, recipe: _Recipe) -> Manifest | None:
        """Bring a kept build up to date in place. None if the edits need a clean build."""
        project = self._project
        root = recipe.root
        if kept.tools_key != recipe.tools_key or project.suite.settings.build:
            return None
        if kept.named_packages != list(recipe.installation.named):
            return None
        if self._why_spoilt(kept, root):
            return None
        edits = edits_since(kept, root, recipe.snapshot, project)
        if not edits:
            return None
        edits_scripts = any(path.suffix in SUFFIXES for path in edits)
        if edits_scripts and not recipe.installation.after_edits and made_in_tree(kept, SUFFIXES):
            return None  # an installer's hook has made them, and only installing runs that
        self._session.announce(f"updating {recipe.name}")
        build_cache.forget_manifest(root)
        write_edits(edits, root)
        steps = recipe.steps[len(recipe.installation.commands) :]
        rebuilding = [BuildStep(each, repr(each)) for each in recipe.installation.after_edits]
        record_links = self._record_links and not (root / LINKS / TROUBLE).exists()
        try:
            self._run_steps(recipe, [*rebuilding, *steps], record_links)
        except BuildFailed:
            return None
        contents = inventory.contents_of(root, kept.contents)
        if inventory.has_stale_copy(kept.contents, contents):
            return None
        manifest = replace(
            kept,
            key=recipe.key,
            ended=time.time(),
            contents=contents,
            tree=tree_of(recipe.snapshot),
        )
        build_cache.write_manifest(root, manifest)
        return manifest

    def _with_new_packages(self, kept: Manifest, recipe: _Recipe) -> Manifest | None:
        """Install what the suite has come to ask for. None if that would change what was there."""
        added = [name for name in recipe.installation.named if name not in kept.named_packages]
        if not added:
            return kept
        self._session.announce(f"installing {' '.join(added)} for {recipe.name}")
        build_cache.forget_manifest(recipe.root)
        before = installed_versions(recipe.root)
        command = f"{recipe.installation.installer} {shlex.join(recipe.installation.named)}"
        step = BuildStep(command, repr(command), hint=_INSTALL_HINT)
        self._run_steps(recipe, [step], record_links=False)
        if not before.items() <= installed_versions(recipe.root).items():
            return None
        manifest = replace(
            kept,
            contents=inventory.contents_of(recipe.root),
            named_packages=list(recipe.installation.named),
        )
        build_cache.write_manifest(recipe.root, manifest)
        return manifest

    def _interpreter_of(self, root: Path) -> str | None:
        if not self._project.has_environment:
            return None
        return name_and_version(os.path.realpath(root / VENV / "bin/python"))

    def _build_afresh(self, recipe: _Recipe) -> Manifest:
        if not self._record_links:
            return self._attempt(recipe, record_links=False)
        # Only a second attempt can show that the stand-in for the linker was not to blame.
        with contextlib.suppress(BuildFailed):
            return self._attempt(recipe, record_links=True)
        self._session.announce(f"building {recipe.name} again, without recording its links")
        manifest = self._attempt(recipe, record_links=False)
        (recipe.root / LINKS).mkdir()
        (recipe.root / LINKS / TROUBLE).write_text("the build fails when its links are recorded")
        return manifest

    def _attempt(self, recipe: _Recipe, *, record_links: bool) -> Manifest:
        root = recipe.root
        folder = self._suite_folder(root)
        with build_cache.emptied(root, sparing=self._reusable_in(recipe)):
            checkout.check_out(recipe.snapshot, root / TREE)
            folder.mkdir(parents=True, exist_ok=True)
            carry_into(self._project, folder)
            self._given[root].give(dict(self._given[root].present))
            sources = [str(path) for path in files_in(root / TREE)]
        # The first makes the environment, and may download a Python that both sides will use.
        first = 1 if self._project.has_environment else 0
        self._run_steps(recipe, recipe.steps[:first], record_links)
        began = _next_tick(root)
        self._run_steps(recipe, recipe.steps[first:], record_links)
        if self._project.has_environment:
            prefer_installed_modules(root / VENV, root / TREE, folder)
        return Manifest(
            key=recipe.key,
            tools_key=recipe.tools_key,
            sources=sources,
            began=began,
            ended=time.time(),
            interpreter=self._interpreter_of(root),
            variables=recipe.variables,
            contents=inventory.contents_of(root) if self._cache else {},
            named_packages=list(recipe.installation.named),
            tree=tree_of(recipe.snapshot) if self._cache else {},
        )

    def _reusable_in(self, recipe: _Recipe) -> list[Path]:
        """The compiled dependencies of a kept build that differs only in the project's files."""
        kept = build_cache.read_manifest(recipe.root) if self._cache else None
        if kept is None or kept.tools_key != recipe.tools_key:
            return []
        folder = self._suite_folder(recipe.root)
        patterns = [pattern for tool in TOOLS.values() for pattern in tool.reusable]
        return [path for pattern in patterns for path in folder.glob(pattern)]

    def _place_of(self, step: BuildStep, root: Path, record_links: bool) -> VariantSpec:
        """The folder and the variables with which a step runs."""
        env = {**self._variables(root), **step.env}
        if record_links:
            # Made anew for each step, since recording adds to variables that a step may set.
            shutil.rmtree(root / LINKS / SHIMS, ignore_errors=True)
            env = recording_environment(env, root / LINKS)
        # ccache would tell the two copies apart by their paths.
        env.setdefault("CCACHE_BASEDIR", str(root))
        env.setdefault("CCACHE_NOHASHDIR", "1")
        return VariantSpec(text="", directory=str(self._suite_folder(root)), base_env=env)

    def _run_steps(self, recipe: _Recipe, steps: Sequence[BuildStep], record_links: bool) -> None:
        session = self._session
        hooks = Hooks(session.machine, self._scratch, show_output=session.settings.show_output)
        # Closed at once, so that a compiler's daemon is not running beside the benchmarks.
        with contextlib.closing(hooks):
            for step in steps:
                place = self._place_of(step, recipe.root, record_links)
                try:
                    hooks.run(step.command, f"{recipe.name} does not build:", place)
                except AbstatError as error:
                    raise _failure_of(step, error, recipe.snapshot) from None


def _failure_of(step: BuildStep, error: AbstatError, snapshot: Snapshot) -> BuildFailed:
    quoted = printable(repr(step.command))
    lines = [str(error).replace(quoted, printable(step.shown), 1)]
    if snapshot.lacks_submodules:
        lines.append(_SUBMODULE_HINT)
    if step.hint:
        lines.append(step.hint)
    message = "\n".join(lines) + noexec_hint()
    if step.is_harness:
        return HarnessBuildFailed(message, step.shown)
    return BuildFailed(message)


def _next_tick(root: Path) -> float:
    """A time by the files' clock, which is coarse, that is after all that has been written."""
    root.touch()
    written = root.stat().st_ctime
    while root.stat().st_ctime == written:
        time.sleep(0.001)
        root.touch()
    return root.stat().st_ctime


@contextlib.contextmanager
def building(project: Project, session: Session, cache_path: str | None) -> Iterator[Builder]:
    """A Builder, whose builds are deleted at the end unless there is a build cache."""
    with contextlib.ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory(prefix="abstat-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(temporary)).resolve()
        cache = None
        if cache_path:
            cache = stack.enter_context(build_cache.locked(cache_path))
        yield stack.enter_context(contextlib.closing(Builder(project, session, scratch, cache)))
