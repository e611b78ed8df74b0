"""Drawing recipes with Hypothesis, in a process of its own.

There no profile, plugin or storage folder of the user's applies, and the import runs beside the
first checks instead of before them.
"""

import os
import subprocess
import sys
import tempfile

from batching_conformance._abort import Unusable
from batching_conformance._engine.sampling import RECIPE_BYTES
from batching_conformance._runners.interpreter import python_command

_EXAMPLES = {"quick": 25, "gate": 150, "thorough": 3000}


class Draws:
    """Begins to draw at once; `recipes` waits for the result."""

    def __init__(self, effort: str, seed: int) -> None:
        self._storage = tempfile.TemporaryDirectory(prefix="pytest-batching-")
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("HYPOTHESIS")
        }
        self._process = subprocess.Popen(
            [*python_command(__name__), str(_EXAMPLES[effort]), str(seed)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment
            | {"HYPOTHESIS_STORAGE_DIRECTORY": self._storage.name, "HYPOTHESIS_NO_PLUGINS": "1"},
        )
        self._recipes: list[bytes] = []

    def recipes(self) -> list[bytes]:
        if not self._recipes:
            output, errors = self._process.communicate()
            if self._process.returncode != 0:
                raise Unusable(f"Hypothesis failed:\n{errors.decode(errors='replace')[-2000:]}")
            self._recipes = [
                bytes.fromhex(word) for word in output.splitlines()[-1].decode().split()
            ]
        return self._recipes

    def close(self) -> None:
        with self._storage, self._process:
            self._process.kill()


def main() -> None:
    from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings, strategies

    recipes = []

    @seed(int(sys.argv[2]))
    @settings(
        max_examples=int(sys.argv[1]),
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @given(strategies.binary(min_size=RECIPE_BYTES, max_size=RECIPE_BYTES))
    def draw(recipe: bytes) -> None:
        recipes.append(recipe.hex())

    draw()
    print("\n", *recipes, flush=True)
    os._exit(0)  # the parent is waiting, and there is nothing to tidy
