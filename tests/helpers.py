"""Running pytest as a user does: in a process of its own, in a scratch project."""

import gc
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from batching_conformance import _launch
from batching_conformance._runners.draws import Draws

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "docs" / "examples" / "scheduler.py"
QUICK = "--batching-effort=quick"
# Only a run that is truly stuck takes this long, however busy the machine is.
PATIENCE_SECONDS = 300
_REPORT = ".report.json"
_USUAL_DRAWS = "batching_conformance._contracts.scheduler.strategies:cases", "quick", 0

# Most of a short run goes on imports, so each run is forked from a process that has done them.
_PROCESSES = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
_PROCESSES.set_forkserver_preload(
    [
        "pdb",
        "pytest_batching._start",
        "batching_conformance._contracts.scheduler.contract",
        "batching_conformance._contracts.simulator.contract",
    ]
)


@dataclass(frozen=True)
class Run:
    status: int
    output: str  # stdout and stderr
    report: dict[str, Any] | None

    @property
    def implementations(self) -> dict[str, dict[str, Any]]:
        """The report's entries, by name."""
        assert self.report is not None, f"no report was written:\n{self.output}"
        return {entry["name"]: entry for entry in self.report["implementations"]}

    @property
    def only(self) -> dict[str, Any]:
        (entry,) = self.implementations.values()
        return entry

    @property
    def verdicts(self) -> dict[str, str]:
        return {name: entry["verdict"] for name, entry in self.implementations.items()}

    @property
    def prose(self) -> str:
        """The output on one line, for finding a phrase wherever it was wrapped."""
        return " ".join(self.output.split())

    @property
    def usage_error(self) -> str:
        """The message of a run that was refused, which must be a single line."""
        lines = self.output.strip().splitlines()
        assert self.status == 4, self.output
        assert len(lines) == 1, self.output
        return lines[0]


class Project:
    """A folder with a user's files in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name: str, text: str = "") -> Path:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return file

    def schedulers(self, source: str = "", name: str = "mine.py") -> Path:
        """A module with the valid `Scheduler` and the faulty `StaleTimer`, then `source`."""
        return self.write(name, f"{EXAMPLE.read_text('utf-8')}\n\n{textwrap.dedent(source)}")

    def ini(self, **keys: str | list[str]) -> None:
        values = {k: v if isinstance(v, str) else "\n  ".join(["", *v]) for k, v in keys.items()}
        self.write("pytest.ini", "[pytest]\n" + "".join(f"{k} = {v}\n" for k, v in values.items()))

    def register(self, package: str, group: str = "schedulers", **targets: str) -> None:
        """Make it look as if `package` were installed, with these entry points."""
        folder = f"site/{package}-1.0.dist-info"
        self.write(f"{folder}/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        lines = "".join(f"{name} = {target}\n" for name, target in targets.items())
        self.write(f"{folder}/entry_points.txt", f"[pytest_batching.{group}]\n{lines}")

    def start(
        self,
        *args: str,
        cwd: str = ".",
        env: dict[str, str] | None = None,
        python: Sequence[str] = (sys.executable,),
        **popen: Any,
    ) -> subprocess.Popen[bytes]:
        """Start pytest in a new interpreter."""
        environment = self._environment(env)
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        # -P keeps the current folder off sys.path, as the pytest command does.
        command = [*python, "-P", "-m", "pytest", *_with_plugins(args, environment)]
        return subprocess.Popen(command, cwd=self.path / cwd, env=environment, **streams | popen)

    def pytest(self, *args: str, new_interpreter: bool = False, **how: Any) -> Run:
        """Run pytest with just these arguments. In `env`, an empty value unsets a variable.

        Ask for a new interpreter where its start matters, or for `stdin` and `python`.
        """
        status, output = (self._spawn if new_interpreter else self._fork)(args, **how)
        return Run(status, output.decode(errors="replace").replace("\r\n", "\n"), None)

    def gate(self, *args: str, **how: Any) -> Run:
        """Run pytest at quick effort, unless `args` name another, and read its JSON report."""
        file = self.path / _REPORT
        file.unlink(missing_ok=True)
        run = self.pytest(QUICK, f"--batching-report={file}", *args, **how)
        report = json.loads(file.read_text("utf-8")) if file.exists() else None
        return Run(run.status, run.output, report)

    def _environment(self, changes: dict[str, str] | None) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        environment = inherited | {
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONPATH": str(self.path / "site"),
            "PYTHONIOENCODING": "utf-8",
            "PYTHONDONTWRITEBYTECODE": "",  # or each run compiles the plugin anew
            "PY_COLORS": "0",
            "COLUMNS": "80",
            # With either of these, pytest does not cut its short summary to the width.
            "CI": "",
            "BUILD_NUMBER": "",
        }
        return {name: value for name, value in (environment | (changes or {})).items() if value}

    def _spawn(self, args: Sequence[str], stdin: str = "", **how: Any) -> tuple[int, bytes]:
        with self.start(*args, **how) as process:
            try:
                output, _ = process.communicate(stdin.encode(), timeout=PATIENCE_SECONDS)
            finally:
                process.kill()
        return process.returncode, output

    def _fork(
        self, args: Sequence[str], cwd: str = ".", env: dict[str, str] | None = None
    ) -> tuple[int, bytes]:
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "log")
            job = args, self.path / cwd, self._environment(env), log, _usual_draws()
            process = _PROCESSES.Process(target=_run_pytest, args=job)
            process.start()
            try:
                process.join(PATIENCE_SECONDS)
            finally:
                process.kill()
                process.join()
            return process.exitcode, log.read_bytes()


def _with_plugins(args: Sequence[str], environment: dict[str, str]) -> list[str]:
    """The plugin alone, which is faster than all that are installed; ``-n`` brings xdist in."""
    if "PYTEST_DISABLE_PLUGIN_AUTOLOAD" not in environment:
        return list(args)
    xdist = ["-p", "xdist.plugin"] if any(arg.startswith("-n") for arg in args) else []
    return ["-p", "pytest_batching.plugin", *xdist, *args]


@cache
def _usual_draws() -> list[Any]:
    with closing(Draws(*_USUAL_DRAWS)) as draws:
        return draws.cases(tick=str)


def _run_pytest(
    args: Sequence[str], folder: Path, environment: dict[str, str], log: Path, drawn: list[Any]
) -> None:
    def draws(*arguments: Any) -> Any:
        """The very cases that it would have drawn, without a start of Hypothesis for each run."""
        if arguments != _USUAL_DRAWS:
            return Draws(*arguments)
        return SimpleNamespace(begin=str, close=str, cases=lambda tick: drawn)

    _launch.Draws = draws
    gc.freeze()  # pytest's last collections would go through all that was imported.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    sys.dont_write_bytecode = False
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
            stream.reconfigure(encoding="utf-8", line_buffering=True)
    sys.exit(int(pytest.main(_with_plugins(args, environment))))


def impls(*names: str, module: str = "mine") -> list[str]:
    return [f"--batching-impl={module}:{name}" for name in names]
