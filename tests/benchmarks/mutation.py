"""Mutate three valid schedulers with cosmic-ray, with the gate as the only test.

    pip install cosmic-ray && python tests/benchmarks/mutation.py

It fails if a mutant survives that EQUIVALENT does not explain.
"""

import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Text in a mutated line, and why the behaviour is the same.
_COUNT = "the count moves by one and never passes its bound"
EQUIVALENT = {
    "len(self.pending) == self.size": _COUNT,
    "self.count != self.size": _COUNT,
    "room <= 0": _COUNT,
    "len(queue) <= 0": "a length is never negative",
    "self.head = ": "the head moves only while the ring is empty, when any place will do",
    ") - self.size]": "a negative index names the same slot",
}


def cosmic_ray(folder, *args):
    command = [str(Path(sys.executable).with_name("cosmic-ray")), *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def mutate(source):
    """Each mutant's changed line, and whether the gate killed it."""
    gate = [sys.executable, "-m", "pytest", "-x", "-p", "no:cacheprovider", "--batching-timeout=3"]
    command = shlex.join([*gate, f"--batching-impl={source.name}:Scheduler"])
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(source, folder)
        Path(folder, "config.toml").write_text(
            f'[cosmic-ray]\nmodule-path = "{source.name}"\ntimeout = 600\n'
            f'test-command = {json.dumps(command)}\n[cosmic-ray.distributor]\nname = "local"\n'
        )
        cosmic_ray(folder, "baseline", "config.toml")
        cosmic_ray(folder, "init", "config.toml", "session.sqlite")
        cosmic_ray(folder, "exec", "config.toml", "session.sqlite")
        dump = cosmic_ray(folder, "dump", "session.sqlite")
    for _, result in map(json.loads, dump.splitlines()):
        changed = (line for line in result["diff"].splitlines() if line.startswith("+ "))
        yield next(changed)[1:].strip(), result["test_outcome"] == "killed"


def main():
    unexplained = 0
    for source in sorted(Path(__file__).with_name("mutated").glob("*.py")):
        mutants = list(mutate(source))
        survivors = [line for line, killed in mutants if not killed]
        print(f"{source.stem}: killed {len(mutants) - len(survivors)} of {len(mutants)}")
        for line in survivors:
            reason = next((why for text, why in EQUIVALENT.items() if text in line), None)
            unexplained += reason is None
            print(f"  {line}\n    {reason or 'UNEXPLAINED'}")
    return bool(unexplained)


if __name__ == "__main__":
    sys.exit(main())
