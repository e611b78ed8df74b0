"""Imports point one way: plugin, then conformance, then reference."""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "reference/batching_reference": {
        "batching_reference",
        "charset_normalizer",
        "matplotlib",
        "pyarrow",
        "scipy",
        "tqdm",
        "xopen",
    },
    "conformance/batching_conformance": {
        "batching_reference",
        "batching_conformance",
        "hypothesis",
        "time_machine",
    },
    "pytest_batching": {"batching_reference", "batching_conformance", "pytest_batching", "pytest"},
}
CONTRACTS = ("_scheduler", "_simulator", "_async")


def imports_in(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_what_is_below_it(layer):
    packages = {module.partition(".")[0] for module in imports_in(layer)}
    assert packages - sys.stdlib_module_names <= MAY_IMPORT[layer]
    assert not any(module.startswith("hypothesis.internal") for module in imports_in(layer))


@pytest.mark.parametrize("part", ["_engine", "_runners", "_reports", *CONTRACTS])
def test_no_part_of_the_kit_reaches_into_a_contract(part):
    modules = imports_in(f"conformance/batching_conformance/{part}")
    folders = {
        module.split(".")[1] for module in modules if module.startswith("batching_conformance.")
    }
    assert folders & set(CONTRACTS) <= {part}


@pytest.mark.parametrize(("part", "above"), [("_runners", "_engine"), ("_engine", "_reports")])
def test_reports_rest_on_the_engine_and_the_engine_on_runners(part, above):
    modules = imports_in(f"conformance/batching_conformance/{part}")
    assert not [module for module in modules if {above, "_reports"} & set(module.split("."))]


def test_the_plugin_knows_no_contract():
    assert not [m for m in imports_in("pytest_batching") if set(m.split(".")) & set(CONTRACTS)]
