"""Installed and unused, the plugin stays out of the way."""

import re

from helpers import Project


def test_an_unused_plugin_changes_no_output_and_imports_nothing_heavy(project: Project):
    project.write(
        "test_batching.py",
        """
        import sys

        def test_imports():
            heavy = "hypothesis", "time_machine", "batching_reference", "pytest_batching._start"
            assert not [name for name in sys.modules if name.startswith(heavy)]
            # Of the conformance layer, no more than a few names from its top.
            kit = [name for name in sys.modules if name.startswith("batching_conformance")]
            assert len(kit) <= 6, kit
        """,
    )
    with_it = project.pytest("-v", new_interpreter=True)
    without = project.pytest("-v", "-pno:pytest_batching.plugin", new_interpreter=True)
    assert with_it.status == without.status == 0, with_it.output
    assert _steady(with_it.output) == _steady(without.output)


def test_an_empty_project_still_has_no_tests(project: Project):
    project.ini(addopts="--batching-effort=quick --batching-report=report.json")
    run = project.pytest()
    assert run.status == 5
    assert not (project.path / "report.json").exists()


def _steady(output: str) -> list[str]:
    return [line for line in output.splitlines() if not re.match(r"plugins:|=+ 1 passed", line)]
