import ast
from pathlib import Path

import strategies

HARMLESS = {
    *("asyncio", "collections", "contextlib", "dataclasses", "decimal", "difflib", "functools", "itertools"),
    *("datetime", "json", "math", "re", "strategies", "askhop", "string", "textwrap", "typing", "unicodedata"),
}


def test_strategies_import_no_third_party_and_nothing_for_io():
    imported = set()
    for file in Path(strategies.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported.update(name.partition(".")[0] for name in names)
    assert "re" in imported
    assert imported - HARMLESS == set()
