"""--batching-node on valid and faulty batchers, and what a user does with a finding."""

import re
import shlex

import pytest

from javascript.toolchain import HERE


def exports_of(module):
    source = (HERE / module).read_text("utf-8")
    return re.findall(r"(?m)^export (?:const|function|async function) (\w+)", source)


def flags(project, module, *names, more=""):
    for name in names:
        source = f"export {{ {name} as default }} from '{(HERE / module).as_uri()}';\n"
        project.write(f"{name}.mjs", source + more)
    return [f"--batching-node={name}.mjs" for name in names]


def rule_of(name):
    return name.partition("__")[0].replace("_", "-")


@pytest.mark.parametrize("half", [0, 1])
def test_valid_batchers_of_every_design_conform(project, half):
    names = exports_of("valid.mjs")[half::2]
    run = project.gate(*flags(project, "valid.mjs", *names), "--batching-timeout=100")
    assert run.verdicts == {f"{name}.mjs": "conforms" for name in names}, run.output


@pytest.mark.parametrize("half", [0, 1])
def test_each_fault_breaks_its_own_rule(project, half):
    names = exports_of("faulty.mjs")[half::2]
    # Each run of a rule's own item ends as soon as the rule is found broken.
    ids = [f"batching-batcher::{name}.mjs::{rule_of(name)}" for name in names]
    run = project.gate(*flags(project, "faulty.mjs", *names), *ids, "--batching-require=all")
    broken = {name: entry["broken_rules"] for name, entry in run.implementations.items()}
    assert broken == {f"{name}.mjs": [rule_of(name)] for name in names}, run.output


def test_the_rules_that_do_not_apply_are_listed_with_their_reasons(project):
    entry = project.gate(*flags(project, "valid.mjs", "choosy")).only
    assert (entry["contract"], entry["target"]) == ("batcher", "choosy.mjs")
    assert entry["not_applicable"].keys() == {
        *("shutdown", "after-close", "cancellation", "handler-finishes"),
        *("weight-limit", "oversized", "one-key"),
    }
    assert "cancels: true" in entry["not_applicable"]["cancellation"]
    assert "races" not in entry["checks"]
    assert len(entry["notes"]) == 2  # a size of 1, and a wait of 0


def test_a_finding_is_shown_again_by_its_command_and_mended_by_its_declaration(project):
    name = "never_late__debounces"
    run = project.gate(*flags(project, "faulty.mjs", name), "--batching-report=saved.json")
    (finding,) = run.only["failures"]
    assert run.only["suggested"] == {"timer": "idle", "cancels": True}
    assert finding["command"] in run.output
    assert "def test" not in run.output
    again = project.pytest(*shlex.split(finding["command"])[1:])
    assert (again.status, finding["explanation"] in again.prose) == (1, True), again.output
    assert project.gate("--batching-replay=saved.json").only["broken_rules"] == ["never-late"]

    flags(project, "faulty.mjs", name, more=finding["details"].splitlines()[-1])
    mended = project.gate("--batching-replay=saved.json")
    assert (mended.status, mended.only["declared"]) == (0, run.only["suggested"]), mended.output


def test_a_known_failure_and_an_adapter_may_stand_in_the_ini_file(project):
    name = "handler_error__leaves_a_rejection_unhandled"
    flags(project, "faulty.mjs", name)
    project.ini(batching_impls=[f"batcher {name}.mjs"], batching_xfail=["handler-error to do"])
    project.write("sub/empty")
    run = project.gate("--batching-only", cwd="sub")
    assert (run.status, run.only["verdict"]) == (0, "known-failures"), run.output
    assert run.only["known_failures"] == {"handler-error": "to do"}


def test_hints_are_in_javascript(project):
    name = "own_result__forgets_to_return"
    flags(project, "faulty.mjs", name)
    run = project.gate(f"batching-batcher::{name}.mjs::own-result")
    assert "use declaration = { results: false }" in run.prose
    assert not re.search(r"declare\(|None|False|max_wait_ms", run.output)
