"""This module repairs the Python that a weak model writes as text. The code of a native call never comes here."""

import ast
import builtins
import datetime
import math
import re
import textwrap

from askhop.core.tool import ToolError

_XOR_HINT = "In Python ^ is XOR. For a power, write **."
_PLAIN_ARITHMETIC = re.compile(r"[\d\s.+\-*/()^]+")
_FENCE = re.compile(r"```(?:[\w+-]*[ \t]*\n|py(?:thon)? )?(.*?)(?:```|\Z)", re.S)
# Monty has no star imports, and the names below stand in for these two.
_STAR_IMPORT = re.compile(r"^from (?:math|datetime) import \*[ ;]*", re.M)
# What models use without importing it.
_IMPORTS = {
    **{name: f"from math import {name}" for name in dir(math) if not hasattr(builtins, name)},
    **{name: f"from datetime import {name}" for name in ("date", "datetime", "timedelta", "timezone")},
    **{name: f"import {name}" for name in ("math", "json", "re")},
}


def strip_fence(text: str) -> str:
    """Return the code without the Markdown and the prose around it."""
    fenced = _FENCE.search(text)
    return textwrap.dedent(fenced[1] if fenced else text).strip().strip("`").strip()


def repair_code(code: str) -> tuple[str, str]:
    """Return the code with the imports and the final value that it forgot, and a hint to go after its result."""
    try:
        tree = ast.parse(code := _STAR_IMPORT.sub("", code))
        lines = [*_find_missing_imports(tree), *map(ast.unparse, tree.body), *_find_last_assigned(tree)]
        return "\n".join(lines), _check_xor(code, tree)
    except SyntaxError as error:
        raise ToolError(f"SyntaxError: {error.msg} (line {error.lineno}). Give only Python code.") from None
    except (ValueError, RecursionError, MemoryError):
        raise ToolError("The code cannot be parsed.") from None


def _check_xor(code: str, tree: ast.Module) -> str:
    """Refuses 2^10, which nearly always means a power. Any other use of ^ runs, and gets a hint."""
    uses = [node for node in ast.walk(tree) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor)]
    lines = code.encode().splitlines()
    for use in uses:
        written = lines[use.lineno - 1][use.col_offset : use.end_col_offset].decode(errors="replace")
        if "^" in written and _PLAIN_ARITHMETIC.fullmatch(written):
            raise ToolError(f"{_XOR_HINT} For the XOR of plain numbers, write one in hex, as in 0x5 ^ 3.")
    return f"\n({_XOR_HINT})" if uses else ""


def _find_missing_imports(tree: ast.Module) -> list[str]:
    """Imports for every known name. The code's own imports and definitions come later, and replace them."""
    imports = {}
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("datetime"), name) if hasattr(datetime, name):
                imports["datetime"] = "import datetime"
            case ast.Name(name, ast.Load()) if name in _IMPORTS:
                imports.setdefault(name, _IMPORTS[name])
    return list(imports.values())


def _find_last_assigned(tree: ast.Module) -> list[str]:
    """Return the target of a final assignment, as a line that shows its value."""
    match tree.body:
        case [*_, ast.Assign([target, *_]) | ast.AugAssign(target) | ast.AnnAssign(target)]:
            return [ast.unparse(target)]
    return []
