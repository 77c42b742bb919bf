"""The Action's step that runs `abstat check`. A later step gives its exit code to the job."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

_ERROR = 2
_UNDECIDED = 3
_EXPORTS = ("record.json", "report.md", "report.html")
_NO_REPORT = "**abstat could not finish the check.** The job's log says why.\n"
_ANNOTATIONS = {
    "fail": "::error::abstat's gate has failed. The job's summary has the report.",
    "error": "::error::abstat could not finish the check. This step's log says why.",
    "excused": "::warning::abstat's gate is undecided. The summary says what would decide it.",
    "undecided": "::error::abstat's gate is undecided. The job's summary says why.",
}


def _run_check(builds: Path, reports: Path) -> int:
    try:
        arguments = shlex.split(os.environ["INPUT_ARGUMENTS"])
    except ValueError as error:
        print(f"The input `arguments` cannot be split into words: {error}")
        return _ERROR
    tools = Path(os.environ["RUNNER_TEMP"], "abstat-tools", "bin")
    command = [str(tools / "abstat"), "check", "--builds", str(builds)]
    command += ["--undecided", os.environ["INPUT_UNDECIDED"]]
    command += [f"--export={reports / name}" for name in _EXPORTS]
    # Every variable counts towards whether a kept build can be reused.
    env = {name: value for name, value in os.environ.items() if not name.startswith("INPUT_")}
    env["PATH"] += f"{os.pathsep}{tools}"

    # A benchmark's name or output must not be taken for a command to the runner.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    # In one stream, since the runner does not keep the order of two.
    code = subprocess.run([*command, *arguments], env=env, stderr=subprocess.STDOUT).returncode
    print(f"\n::{resume}::")
    return code


def _gate(code: int, reports: Path) -> str:
    record = reports / "record.json"
    if code not in (0, 1, _UNDECIDED) or not record.exists():
        return "error"
    # A shard, or a change that only adds benchmarks, may have nothing to judge.
    return json.loads(record.read_text()).get("gate") or "pass"


def _append(variable: str, text: str) -> None:
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(text)


def main() -> None:
    """Run the check, and leave its outcome and its reports for the later steps."""
    folder = Path(os.environ["RUNNER_TEMP"], "abstat", os.environ["INPUT_NAME"])
    reports = folder / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir(parents=True)
    code = _run_check(folder / "builds", reports)
    gate = _gate(code, reports)
    if not (reports / "report.md").exists():
        (reports / "report.md").write_text(_NO_REPORT)
        _append("GITHUB_STEP_SUMMARY", _NO_REPORT)
    kind = "excused" if gate == "undecided" and code == 0 else gate
    print(_ANNOTATIONS.get(kind, ""))
    code = _ERROR if gate == "error" else code
    _append("GITHUB_OUTPUT", f"code={code}\ngate={gate}\nfolder={reports}\n")


if __name__ == "__main__":
    main()
