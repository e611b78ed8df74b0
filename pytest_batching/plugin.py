"""The plugin's entry point. Every pytest run loads it, so all else is imported only when in use."""

import pytest

from pytest_batching import _fixtures, _options, hookspecs


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    _options.add_options(parser)


def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.getoption("batching_list"):
        return None
    from pytest_batching._entry_points import listing

    print(listing())
    return pytest.ExitCode.OK


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "batching: a check of the pytest-batching conformance suite")
    config.pluginmanager.register(_fixtures, "batching-fixtures")


def pytest_sessionstart(session: pytest.Session) -> None:
    if _is_in_use(session.config):
        from pytest_batching._start import start

        start(session.config)


def _is_in_use(config: pytest.Config) -> bool:
    return bool(
        _options.flags_in_effect(config)
        or config.getini("batching_impls")
        or config.hook.pytest_batching_implementations.get_hookimpls()
        or any("batching" in arg and "::" in arg for arg in config.args)
    )
