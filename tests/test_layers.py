"""Imports point one way: plugin, then conformance, then reference. There is no cycle."""

import ast
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "batching_reference": ROOT / "reference",
    "batching_conformance": ROOT / "conformance",
    "pytest_batching": ROOT,
}
MAY_IMPORT = {
    "batching_reference": {"charset_normalizer", "matplotlib", "pyarrow", "scipy", "tqdm", "xopen"},
    "batching_conformance": {"batching_reference", "hypothesis", "time_machine"},
    "pytest_batching": {"batching_reference", "batching_conformance", "pytest"},
}
KIT = "batching_conformance"
# The folders of the conformance layer, each with the others that it may import.
FOLDERS_BELOW = {
    "_core": set(),
    "_virtual": {"_core"},
    "_runners": {"_core"},
    "_reports": {"_core", "_runners"},
    "_contracts": {"_core", "_runners", "_virtual"},
}


@cache
def modules():
    """The file of each of our modules."""
    return {
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): file
        for package, root in FOLDERS.items()
        for file in (root / package).rglob("*.py")
    }


@cache
def imports_of(module):
    """Wherever they stand: at the top, in a function, or only for a type checker."""
    found = set()
    for node in ast.walk(ast.parse(modules()[module].read_bytes())):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                found.add(inner if inner in modules() else node.module)
    return found


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def imports_in(package):
    inside = [module for module in modules() if is_within(module, package)]
    assert inside
    return {name for module in inside for name in imports_of(module)}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_what_is_below_it(layer):
    packages = {module.partition(".")[0] for module in imports_in(layer)}
    assert packages - sys.stdlib_module_names - {layer, "_typeshed"} <= MAY_IMPORT[layer]
    assert not [name for name in imports_in(layer) if is_within(name, "hypothesis.internal")]


def test_the_plugin_sees_the_conformance_layer_through_one_interface():
    seen = {name for name in imports_in("pytest_batching") if name.startswith(f"{KIT}.")}
    assert seen == {f"{KIT}._api", f"{KIT}._registry", f"{KIT}._real_time"}


@pytest.mark.parametrize("folder", FOLDERS_BELOW)
def test_a_folder_of_the_conformance_layer_imports_only_those_below_it(folder):
    imported = imports_in(f"{KIT}.{folder}")
    folders = {name.split(".")[1] for name in imported if name.startswith(f"{KIT}.")}
    assert folders.intersection(FOLDERS_BELOW) - {folder} <= FOLDERS_BELOW[folder]


@pytest.mark.parametrize("contract", ["scheduler", "simulator", "timed", "engine"])
def test_no_contract_imports_another(contract):
    own = f"{KIT}._contracts.{contract}"
    contracts = [name for name in imports_in(own) if is_within(name, f"{KIT}._contracts")]
    assert [name for name in contracts if not is_within(name, own)] == []


def test_there_is_no_import_cycle():
    graph = {module: imports_of(module).intersection(modules()) for module in modules()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)  # or CycleError
