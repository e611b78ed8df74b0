"""Drawing recipes with Hypothesis, in a process of its own.

There no profile, plugin or storage folder of the user's applies, and the import runs beside the
first checks instead of before them.
"""

import os
import sys
import tempfile

from batching_conformance._abort import Unusable
from batching_conformance._engine.sampling import RECIPE_BYTES
from batching_conformance._runners.child import Child, Ended, Silent
from batching_conformance._runners.interpreter import python_command

_EXAMPLES = {"quick": 25, "gate": 150, "thorough": 3000}
_PATIENCE = 300
# Start-up scripts may print too.
_MARK = "recipes:"


class Draws:
    """Begins to draw at once; `recipes` waits for the result."""

    def __init__(self, effort: str, seed: int) -> None:
        self._storage = tempfile.TemporaryDirectory(prefix="pytest-batching-")
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("HYPOTHESIS")
        }
        environment["HYPOTHESIS_STORAGE_DIRECTORY"] = self._storage.name
        environment["HYPOTHESIS_NO_PLUGINS"] = "1"
        command = [*python_command(__name__), str(_EXAMPLES[effort]), str(seed)]
        self._child = Child(command, os.getcwd(), environment)
        self._recipes: list[bytes] = []

    def recipes(self) -> list[bytes]:
        try:
            while not self._recipes:
                mark, *words = self._child.read_line(_PATIENCE, lambda: None).decode().split(" ")
                self._recipes = list(map(bytes.fromhex, words)) if mark == _MARK else []
        except (Ended, Silent):
            self._child.close()
            raise Unusable(f"Hypothesis drew no cases:\n{self._child.output}") from None
        return self._recipes

    def close(self) -> None:
        with self._storage:
            self._child.close()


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
    print(f"\n{_MARK}", *recipes, flush=True)
    os._exit(0)  # the parent is waiting, and there is nothing to tidy
