"""The plugin's entry point. Every pytest run loads it, so all else is imported only when in use."""

from collections.abc import Generator

import pytest

import batching_conformance._real_time  # noqa: F401 (before a conftest can freeze the clock)
from pytest_batching import _fixtures, _imports, _options, hookspecs

# The plugins that were there in time to be asked for implementations.
_ASKED = pytest.StashKey[set[str]]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    _options.add_options(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Discard old reports now, before a mistyped option or a broken conftest can end the run."""
    options = early_config.known_args_namespace
    if not getattr(options, "batching_report", None):
        return
    from pytest_batching._command_line import read_command_line
    from pytest_batching._settings import discard_old_reports

    command_line = read_command_line(early_config)
    is_typed = any(map(command_line.has_flag, _options.FLAGS))
    is_standing = early_config.getini("batching_impls") and not options.file_or_dir
    if (is_typed or is_standing) and not command_line.runs_nothing:
        discard_old_reports(early_config.invocation_params.dir, options)


def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.getoption("batching_list"):
        return None
    from pytest_batching._command_line import read_command_line
    from pytest_batching._entry_points import listing

    read_command_line(config).require("--batching-list")
    print(listing())
    return pytest.ExitCode.OK


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "batching: a check of the pytest-batching conformance suite")
    config.pluginmanager.register(_fixtures, "batching-fixtures")


def pytest_sessionstart(session: pytest.Session) -> None:
    session.stash[_ASKED] = _selecting_plugins(session.config)
    if _is_in_use(session.config):
        _imports.skip_rewriting(session.config)
        from pytest_batching._start import start

        start(session.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """Fail collection if it loads a conftest with our hook, which is too late to call it."""
    report = yield
    asked = collector.session.stash.setdefault(_ASKED, set())
    if late := _selecting_plugins(collector.config) - asked:
        from pytest_batching._command_line import read_command_line

        asked |= late
        if not read_command_line(collector.config).has_path(collector.config):
            report.outcome = "failed"
            report.longrepr = (
                f"{min(late)} is loaded too late for pytest_batching_implementations: move the "
                "hook to the top conftest.py, or name this one's folder in testpaths"
            )
    return report


def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    """Defined here to run after the conftests' hooks, which add marks, and before pytest's own."""
    if tracker := session.config.pluginmanager.get_plugin(_options.TRACKER_PLUGIN):
        tracker.apply_typed_filters(session, items)


def _selecting_plugins(config: pytest.Config) -> set[str]:
    return {
        hook.plugin_name for hook in config.hook.pytest_batching_implementations.get_hookimpls()
    }


def _is_in_use(config: pytest.Config) -> bool:
    return bool(
        _options.flags_in_effect(config)
        or config.getini("batching_impls")
        or _selecting_plugins(config)
        or any(map(_options.NODE_ID.fullmatch, config.args))
    )
