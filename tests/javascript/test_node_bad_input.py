"""Adapters and setups that are wrong, or unruly. None may hang the gate, or pass by accident."""

import os
import shutil
from pathlib import Path

import pytest

from helpers import ROOT, Project

EXAMPLE = ROOT / "docs" / "examples" / "node"
GOOD = "import good from './adapter.mjs';\n"


def wrapping(statements):
    """An adapter that runs these in each submit."""
    return f"""{GOOD}export default (options) => {{
      const batcher = good(options);
      return {{ ...batcher, submit(id) {{ {statements}; return batcher.submit(id); }} }};
    }};"""


def gate(project, adapters, *options):
    shutil.copytree(EXAMPLE, project.path, dirs_exist_ok=True)
    for name, source in adapters.items():
        project.write(name, source)
    return project.gate(*(f"--batching-node={name}" for name in adapters), *options)


# For each file, its source and what the gate must say.
UNUSABLE = {
    "syntax.mjs": ("\nlet a = 1;\nexport default function ( {;", "syntax.mjs:2"),
    "syntax.cjs": ("module.exports = function ( {;", "there is a syntax error"),
    "named.mjs": ("export function adapter() {}", "write export default function adapter"),
    "named.cjs": ("exports.adapter = () => {};", "write module.exports = adapter"),
    "empty.mjs": ("", "it exports nothing"),
    "missing.mjs": ("import 'no-such-package';", "Cannot find package 'no-such-package'"),
    "throws.mjs": ("throw new RangeError('boom');", "RangeError: boom"),
    "exits.mjs": ("process.exit(0);", "process.exit() was called"),
    "awaits.mjs": ("await new Promise(() => {});", "importing it never finished"),
    "no_submit.mjs": ("export default () => ({ add() {} });", "such as { submit(id) {} }"),
    "never.mjs": ("export default () => new Promise(() => {});", "the adapter never finished"),
    "build.mjs": ("export default () => nowhere;", "ReferenceError: nowhere is not defined"),
    "refuses.mjs": (
        "export default ({ Unsupported }) => { throw new Unsupported('no'); };",
        "may refuse only a size of 1",
    ),
    "snake.mjs": (
        f"{GOOD}export default good; export const declaration = {{ tolerance_ms: 1 }};",
        "did you mean toleranceMs?",
    ),
    "value.mjs": (
        f"{GOOD}export default good; export const declaration = {{ fullBatchWaits: 1 }};",
        "fullBatchWaits must be one of false, true, not 1",
    ),
    "leaks.mjs": (
        "const seen = new Set();\n"
        + wrapping("if (seen.has(id)) return Promise.resolve(1); seen.add(id)"),
        "state leaks from one case to the next",
    ),
    "wears_out.mjs": (
        "let count = 0;\n" + wrapping("if (++count > 1500) throw new Error('worn out')"),
        "state leaks from one case to the next",
    ),
}


def test_an_adapter_that_cannot_be_judged_fails_with_the_cause_and_no_rule(project):
    run = gate(project, {name: source for name, (source, _) in UNUSABLE.items()})
    assert "Traceback" not in run.output
    for name, (_, phrase) in UNUSABLE.items():
        entry = run.implementations[name]
        assert (entry["verdict"], entry["broken_rules"]) == ("fails", []), name
        assert phrase in entry["errors"][0], name
    assert run.implementations["leaks.mjs"]["checks"] == {"load": "failed"}


HARMLESS = {
    "prints.mjs": "import fs from 'node:fs'; console.log('{}');\n"
    + wrapping("console.log(id); process.stdout.write('{'); fs.writeSync(1, '}')"),
    # One timer serves all batchers, from the import on.
    "shared.mjs": """
        let tick = () => {};
        (function again() { setTimeout(() => { tick(); again(); }, 1); })();
        import { Careful } from '%s';
        export const declaration = { toleranceMs: 1 };
        export default (options) => {
          const batcher = Object.assign(new Careful(options), { startTimer() {} });
          const isDue = ([oldest]) => oldest && batcher.now() >= oldest.at + options.maxWaitMs;
          tick = () => isDue(batcher.queue) && batcher.flush();
          return batcher;
        };""".replace("%s", Path(__file__).with_name("parts.mjs").as_uri()),
    "common.cjs": """
        const loading = import('./adapter.mjs');
        module.exports = async (options) => (await loading).default(options);
        module.exports.declaration = { results: true };""",
}


def test_printing_a_shared_timer_and_commonjs_do_no_harm(project):
    run = gate(project, HARMLESS, "--batching-timeout=100")
    assert run.verdicts == dict.fromkeys(HARMLESS, "conforms"), run.output
    assert run.implementations["common.cjs"]["declared"] == {"results": True}


NOTE_PID = "import fs from 'node:fs'; fs.appendFileSync('pids', `${process.pid} `);\n"


@pytest.mark.parametrize(
    ("statements", "phrase"),
    [
        ("for (;;);", "kept Node.js busy"),
        ("(async () => { for (;;) await null; })()", "kept Node.js busy"),
        ("process.exit(0)", "process.exit() was called"),
    ],
    ids=["busy loop", "endless promises", "exit"],
)
def test_a_hang_or_an_exit_fails_and_leaves_no_process(project, statements, phrase):
    run = gate(project, {"bad.mjs": NOTE_PID + wrapping(statements)}, "--batching-timeout=2", "-x")
    assert (run.status, run.only["broken_rules"]) == (1, ["exactly-once"]), run.output
    assert phrase in run.prose
    for pid in map(int, (project.path / "pids").read_text().split()):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_real_fault_that_spoils_the_modules_state_keeps_its_rule(project):
    source = "let isStuck = false;\n" + wrapping(
        "isStuck ||= id === ''; if (isStuck) return new Promise(() => {})"
    )
    run = gate(project, {"stuck.mjs": source})
    assert (run.only["broken_rules"], run.only["errors"]) == (["opaque-ids"], []), run.output


def test_an_adapter_that_throws_at_a_size_of_1_is_told_how_to_refuse_it(project):
    source = """export default (options) => {
      if (options.maxBatchSize < 2) throw new RangeError("too small");
      return good(options);
    };"""
    run = gate(project, {"picky.mjs": GOOD + source}, "-x")
    assert run.status == 1
    assert "too small (to refuse these limits, throw new Unsupported())" in run.prose


def test_without_fake_timers_it_says_what_to_install(project):
    project.write("adapter.mjs")
    run = project.gate("--batching-node=adapter.mjs", env={"NODE_PATH": ""})
    assert run.status == 1
    assert "npm install --save-dev @sinonjs/fake-timers" in run.output


def test_without_node_it_says_so(tmp_path):
    project = Project(tmp_path)
    project.write("adapter.mjs")
    run = project.gate("--batching-node=adapter.mjs", env={"PATH": str(tmp_path)})
    assert run.status == 1
    assert "needs Node.js 20 or newer" in run.prose


def test_a_missing_file_is_a_usage_error(tmp_path):
    assert "no such file" in Project(tmp_path).pytest("--batching-node=typo.mjs").usage_error
