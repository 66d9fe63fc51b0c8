"""Strategies reach the world only through their context, and fork only once for small models."""

import ast
from pathlib import Path

import strategies

FOLDER = Path(strategies.__file__).parent
NODES = [
    (file.relative_to(FOLDER).as_posix(), node)
    for file in FOLDER.rglob("*.py")
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
]
HARMLESS = {
    *("asyncio", "collections", "contextlib", "dataclasses", "decimal", "difflib", "functools", "itertools"),
    *("datetime", "json", "math", "re", "strategies", "string", "textwrap", "typing", "unicodedata"),
}


def list_imports():
    for file, node in NODES:
        if isinstance(node, ast.ImportFrom):
            yield from ((file, f"{node.module}.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((file, alias.name) for alias in node.names)


def test_strategies_import_only_the_core_and_harmless_parts_of_the_standard_library():
    imported = {name.partition(".")[0] for _, name in list_imports() if not name.startswith("askhop.core.")}
    assert "re" in imported
    assert imported - HARMLESS == set()


def test_strategies_neither_open_files_nor_print():
    assert {ast.unparse(node.func) for _, node in NODES if isinstance(node, ast.Call)} & {
        "open",
        "print",
        "input",
    } == set()


def test_only_the_fork_leads_to_the_variants_for_small_models():
    importers = {file for file, name in list_imports() if name.startswith("strategies.small")}
    readers = {file for file, node in NODES if isinstance(node, ast.Attribute) and node.attr == "small"}
    assert {file for file in importers | readers if not file.startswith("small/")} == {"auto.py"}
    assert readers == {"auto.py"}
