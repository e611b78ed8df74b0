"""The test file that shows a finding in a new process."""

import keyword
from collections.abc import Sequence
from textwrap import indent

from batching_conformance._core.confirmation import Reproduction
from batching_conformance._core.contract import Script
from batching_conformance._core.rules import Case
from batching_conformance._core.subject import Subject
from batching_conformance._core.wire import RightReply
from batching_conformance._runners.command import split_command
from batching_conformance._runners.program import HELLO
from batching_conformance._runners.target import Import

# For a crash, a hang or a skip, which would end the test and not fail it: run it in a child.
_GUARDED_TEST = """\
def {name}():
    code = f"import runpy; runpy.run_path({{__file__!r}})['scenario'](); print('finished')"
    command = [sys.executable, "-c", f"import sys; sys.path = {{sys.path!r}}; {{code}}"]
    run = subprocess.run(command, capture_output=True, timeout={timeout:g})
    assert run.stdout.rstrip().endswith(b"finished"), run.stderr"""

_PROGRAM_BODY = """\
messages = [
{messages}]{repeats}
lines = "\\n".join([{hello!r}, *messages, ""])
run = subprocess.run({argv!r}, input=lines.encode(), capture_output=True, timeout={timeout:g})
replies = run.stdout.splitlines()[1:]
assert len(replies) == len(messages), run.stderr
{select}
{check}"""


def write_test(
    subject: Subject, rule: str, reproduction: Reproduction[Case], timeout: float
) -> str:
    contract = subject.contract
    name = _test_name(rule)
    timeout = (
        max(timeout, 5) + contract.work(reproduction.found.case) * reproduction.repeats // 10_000
    )
    if subject.wire is not None and subject.wire.right_reply is not None:
        script = _program_script(subject, subject.wire.right_reply, reproduction, timeout)
        return _assemble(script.imports, [_function(name, script.body)])
    target = Import.parse(subject.target)
    imports, loading, implementation = _import_lines(target)
    script = contract.script(reproduction.earlier, reproduction.found, implementation)
    body = script.body
    if reproduction.repeats > 1:
        loop = f"for _ in range({reproduction.repeats:_}):  # it does not fail every time"
        body = [loop, indent("\n".join(body), "    ")]
    abort = reproduction.found.mismatch.abort
    if abort is None or abort.kind == "raised":
        tests = [_function(name, body)]
    else:
        imports += ["import subprocess", "import sys"]
        tests = [_function("scenario", body), _GUARDED_TEST.format(name=name, timeout=timeout)]
    return _assemble([*imports, *script.imports], [*script.helpers, *tests], loading)


def write_command_test(rule: str, arguments: Sequence[str]) -> str:
    body = [
        f"arguments = {list(arguments)!r}",
        'run = subprocess.run([sys.executable, "-m", "pytest", *arguments])',
        "assert run.returncode == 0",
    ]
    return _assemble(["import subprocess", "import sys"], [_function(_test_name(rule), body)])


def _test_name(rule: str) -> str:
    return f"test_{rule.replace('-', '_')}"


def _assemble(imports: Sequence[str], blocks: Sequence[str], loading: str = "") -> str:
    ordered = sorted(set(imports), key=lambda line: (line.startswith("from"), line))
    header = "\n".join(filter(None, [*ordered, loading]))
    return "\n\n".join([header, *blocks]) + "\n"


def _function(name: str, body: Sequence[str]) -> str:
    return f"def {name}():\n" + indent("\n".join(body), "    ")


def _import_lines(target: Import) -> tuple[list[str], str, str]:
    """Imports, the lines that load the implementation, and the expression that names it."""
    folder, module = target.locate()
    name, dot, rest = target.attribute.partition(".")
    # A script's own variables are lower case, so such a name could be shadowed.
    local = name if name[0].isupper() else "implementation"
    imports, lines = [], []
    if folder is not None:
        imports.append("import sys")
        lines.append(f"sys.path.insert(0, {folder!r})")
    if module is None:
        imports.append("import runpy")
        lines.append(f"{local} = runpy.run_path({target.module!r})[{name!r}]")
    elif all(part.isidentifier() and not keyword.iskeyword(part) for part in module.split(".")):
        lines.append(f"from {module} import {name}" + ("" if local == name else f" as {local}"))
    else:
        imports.append("import importlib")
        lines.append(f"{local} = importlib.import_module({module!r}).{name}")
    return imports, "\n".join(lines), local + dot + rest


def _program_script(
    subject: Subject, right: RightReply[Case], reproduction: Reproduction[Case], timeout: float
) -> Script:
    cases, check = (
        (*reproduction.earlier, reproduction.found.case),
        right.assertion(reproduction.found.case),
    )
    repeats, select = "", "reply = json.loads(replies[-1])"
    if reproduction.repeats > 1:
        repeats = f" * {reproduction.repeats:_}  # it does not fail every time"
        select, check = "for reply in map(json.loads, replies):", indent(check, "    ")
    body = _PROGRAM_BODY.format(
        messages="".join(f"    {right.message_source(case)},\n" for case in cases),
        repeats=repeats,
        hello=HELLO,
        argv=split_command(subject.target),
        timeout=timeout,
        select=select,
        check=check,
    )
    return Script(["import json", "import subprocess"], [], [body])
