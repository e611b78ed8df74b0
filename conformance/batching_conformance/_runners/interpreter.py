"""Starting one of our modules in a new interpreter."""

import os
import sys


def python_command(module: str) -> list[str]:
    """Run ``module.main()``, without letting files in the current folder shadow any import."""
    home = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    script = f"import sys; sys.path.append({home!r}); from {module} import main; main()"
    return [sys.executable, "-P", *(["-s"] if sys.flags.no_user_site else []), "-c", script]


def python_environment() -> dict[str, str]:
    """Ours, less the variables that this interpreter was told to ignore, as by ``python -I``."""
    return {
        name: value
        for name, value in os.environ.items()
        if not (sys.flags.ignore_environment and name.startswith("PYTHON"))
    }
