"""Runs a model's Python in Monty, an interpreter in its own process with no files, network or environment."""

import ast
import asyncio
import builtins
import datetime
import math
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Annotated

from askhop.core.records import Step
from askhop.core.strings import clip, format_code_block
from askhop.core.tool import Tool, ToolContext, ToolError
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext

if TYPE_CHECKING:
    from pydantic_monty import TimeZone

MODULES = "math, statistics, decimal, random, datetime, time, re, json, csv, itertools, functools, collections, hashlib"
DESCRIPTION = (
    "Runs Python code, for sums, dates and data, and gives what it prints and its last value. It is in the user's "
    f"time zone, has no files or network, and keeps nothing between calls. Modules: {MODULES}."
)

MAX_CODE = 20_000
MAX_PRINTED = 200_000
WORKERS = 8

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


@dataclass(frozen=True)
class Sandbox(Feature):
    seconds: float
    megabytes: int
    _workers: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(WORKERS))

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        return [self.build_tool(ctx.tool_context)]

    def build_tool(self, context: ToolContext) -> Tool:
        return Tool(
            "python",
            DESCRIPTION,
            partial(self.run, context=context),
            read_only=True,
            outside_text=False,
            output="computed",
            step=lambda call: Step("calculate", format_code_block(call["code"], "python")),
        )

    async def run(self, code: Annotated[str, "Python code, such as 17 * 23"], *, context: ToolContext) -> str:
        import pydantic_monty as monty

        program, hint = _prepare(_strip_fence(code))
        printed = monty.CollectString(max_bytes=MAX_PRINTED)
        limits = monty.ResourceLimits(max_feed_duration_secs=self.seconds, max_memory=self.megabytes * 2**20)
        try:
            # A process for each run starts in milliseconds, and leaving the block kills it.
            async with (
                self._workers,
                monty.AsyncMonty(max_processes=1, min_processes=0, request_timeout=self.seconds + 1) as pool,
                pool.checkout(
                    limits=limits, os_policy={"sleep": "zero", "timezone": context.zone or _local_zone()}
                ) as session,
            ):
                await session.feed_run(program, print_callback=printed)
        except monty.MontyError as error:
            timed_out = isinstance(error, monty.MontyCrashedError) and error.timed_out
            cause = self._explain(TimeoutError() if timed_out else error.exception())
            before = f"\nPrinted before that:\n{printed.output}" if printed.output else ""
            raise ToolError(cause + hint + before) from None
        return (printed.output.rstrip() or "The code ran and printed nothing. Use print() to see a result.") + hint

    def _explain(self, error: BaseException) -> str:
        if isinstance(error, TimeoutError):
            return f"The code was stopped at the time limit of {self.seconds:g} seconds."
        if isinstance(error, MemoryError):
            return f"The code was stopped: it needs over {self.megabytes} MB of memory, or prints too much."
        cause = clip(f"{type(error).__name__}: {error}", 500)
        return f"{cause}. Modules that work here: {MODULES}." if isinstance(error, ImportError) else cause


def _local_zone() -> "TimeZone":
    offset = datetime.datetime.now().astimezone().utcoffset() or datetime.timedelta()
    return {"offset_seconds": int(offset.total_seconds())}


def _strip_fence(text: str) -> str:
    fenced = _FENCE.search(text)
    code = textwrap.dedent(fenced[1] if fenced else text).strip().strip("`").strip()
    if not code or len(code) > MAX_CODE:
        raise ToolError(f"Give Python code of at most {MAX_CODE} characters.")
    return code


def _prepare(code: str) -> tuple[str, str]:
    """The code with the imports that it forgot, made to print its last value; and a hint to go after its result.

    The sandbox does the printing, so that a huge value never reaches this process.
    """
    try:
        tree = ast.parse(code := _STAR_IMPORT.sub("", code))
        return "\n".join([*_find_missing_imports(tree), *_print_last_value(tree)]), _check_xor(code, tree)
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


def _print_last_value(tree: ast.Module) -> list[str]:
    lines = [ast.unparse(statement) for statement in tree.body]
    match tree.body:
        case [*_, ast.Expr(value)]:
            lines.pop()
        case [*_, ast.Assign([value, *_]) | ast.AugAssign(value) | ast.AnnAssign(value)]:
            pass
        case _:
            return lines
    return [*lines, f"_last = ({ast.unparse(value)})", "if _last is not None: print(_last)"]
