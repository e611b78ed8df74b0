"""Names of implementations, and how they are imported."""

import importlib
import importlib.util
import os
import sys
from functools import reduce
from types import ModuleType
from typing import Any, NamedTuple

from batching_conformance._core.abort import NotFound, Unusable, abort_from
from batching_conformance._text import one_line, suggestion


class Import(NamedTuple):
    """``module:attribute``, where the module is a dotted name or the path of a ``.py`` file."""

    module: str
    attribute: str

    @classmethod
    def parse(cls, text: str) -> "Import":
        module, _, attribute = text.rpartition(":")
        parsed = cls(module.rstrip(":").strip(), attribute.strip())
        if not parsed.module or not all(map(str.isidentifier, parsed.attribute.split("."))):
            raise NotFound("it should read module:attr or path/file.py:attr")
        if parsed.module.startswith(".") and not parsed.is_file:
            raise NotFound("give the module's full name, or a path that ends in .py")
        return parsed

    @property
    def is_file(self) -> bool:
        return self.module.endswith(".py")

    def locate(self) -> tuple[str | None, str | None]:
        """The folder to put on ``sys.path``, if any, and the module's name, if it is usable."""
        if not self.is_file:
            top = self.module.partition(".")[0]
            return "." if os.path.isdir(top) or os.path.isfile(f"{top}.py") else None, self.module
        folder, name = os.path.split(self.module.removesuffix(".py"))
        parts = [] if name == "__init__" else [name]
        while os.path.isfile(os.path.join(folder, "__init__.py")):
            parts.insert(0, os.path.basename(os.path.abspath(folder)))
            folder = os.path.normpath(os.path.join(folder, os.pardir))
        usable = parts and all(map(str.isidentifier, parts))
        if usable and parts[0] not in sys.stdlib_module_names:
            return folder or ".", ".".join(parts)
        return folder or ".", None

    def load(self) -> Any:
        """Import it, or raise `NotFound` for a wrong name and `Unusable` for a broken module."""
        if self.is_file and not os.path.isfile(self.module):
            raise NotFound(f"there is no file {self.module}; paths start at the current folder")
        try:
            module = self._import_module()
        except BaseException as error:
            if self._is_about_own_name(error):
                raise _missing(NotFound(self._no_module_hint()), error) from None
            raise self._broken(error) from None
        try:
            found = reduce(getattr, self.attribute.split("."), module)
        except AttributeError:
            raise NotFound(self._no_attribute_hint(module)) from None
        except BaseException as error:  # from a module that loads its names lazily
            raise self._broken(error) from None
        if not callable(found):
            raise NotFound(f"{self.attribute} is not callable; name a class or a function")
        return found

    def _broken(self, error: BaseException) -> Unusable:
        abort = abort_from(error)
        text = f"importing {one_line(self.module)} {abort.what}\n{abort.where}"
        return _missing(Unusable(text.strip()), error)

    def _import_module(self) -> ModuleType:
        folder, name = self.locate()
        if folder is not None and sys.path[:1] != [os.path.abspath(folder)]:
            sys.path.insert(0, os.path.abspath(folder))
        if name is not None:
            module = importlib.import_module(name)
            if not self.is_file or os.path.samefile(module.__file__ or ".", self.module):
                return module
        # The file's own name is no identifier, or another module has it.
        spec = importlib.util.spec_from_file_location("_batching_target", self.module)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _is_about_own_name(self, error: BaseException) -> bool:
        missing = isinstance(error, ModuleNotFoundError) and not self.is_file and error.name
        return bool(missing) and f"{self.module}.".startswith(f"{missing}.")

    def _no_module_hint(self) -> str:
        import pkgutil

        package, _, name = self.module.rpartition(".")
        folders = getattr(sys.modules.get(package), "__path__", []) if package else ["."]
        hint = suggestion(name, [module.name for module in pkgutil.iter_modules(folders)])
        advice = "install its package, or give its file as path/file.py:attr"
        return f"there is no module {self.module}; {hint or advice}"

    def _no_attribute_hint(self, module: ModuleType) -> str:
        names = [
            name
            for name, value in vars(module).items()
            if callable(value) and not name.startswith("_")
        ]
        offer = f"it has {', '.join(names[-6:]) or 'no class or function'}"
        hint = suggestion(self.attribute, names) or offer
        return f"{self.module} has no {self.attribute}; {hint}"


def _missing(failure: Unusable, error: BaseException) -> Unusable:
    if isinstance(error, ModuleNotFoundError):
        failure.missing_module = error.name or ""
    return failure


def parameters_of(implementation: Any) -> tuple[str, ...]:
    import inspect

    try:
        return tuple(inspect.signature(implementation).parameters)
    except Exception:  # many compiled callables have no signature
        return ()
