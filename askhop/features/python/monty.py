"""This module runs a model's code in Monty, an interpreter with no files, network or environment."""

import ast
import datetime
from typing import TYPE_CHECKING, Annotated

from askhop.core.strings import clip
from askhop.core.tool import ToolContext, ToolError
from askhop.core.tool_arguments import FromText
from askhop.features.python.repairs import repair_code, strip_fence
from askhop.runtime.fair_slots import FairSlots
from askhop.settings.sections import ToolSettings

if TYPE_CHECKING:
    from pydantic_monty import TimeZone

MODULES = "math, statistics, decimal, random, datetime, time, re, json, csv, itertools, functools, collections, hashlib"
DESCRIPTION = (
    "Runs Python code, for sums, dates and data, and gives what it prints and its last value. It is in the user's "
    f"time zone, has no files or network, and keeps nothing between calls. Modules: {MODULES}."
)

MAX_CODE = 20_000
MAX_PRINTED = 200_000
NOTHING_PRINTED = "The code ran and printed nothing. Use print() to see a result."


async def run_in_monty(
    settings: ToolSettings,
    slots: FairSlots,
    code: Annotated[str, "Python code, such as 17 * 23"],
    *,
    from_text: FromText,
    context: ToolContext,
) -> str:
    import pydantic_monty as monty

    if from_text:
        code = strip_fence(code)
    if not code.strip() or len(code) > MAX_CODE:
        raise ToolError(f"Give Python code of at most {MAX_CODE} characters.")
    code, hint = repair_code(code) if from_text else (code, "")
    program = _print_last_value(code)
    printed = monty.CollectString(max_bytes=MAX_PRINTED)
    limits = monty.ResourceLimits(
        max_feed_duration_secs=settings.python_seconds, max_memory=settings.python_megabytes * 2**20
    )
    try:
        # A process for each run starts in milliseconds, and leaving the block kills it.
        async with (
            slots.hold(),
            monty.AsyncMonty(max_processes=1, min_processes=0, request_timeout=settings.python_seconds + 1) as pool,
            pool.checkout(
                limits=limits, os_policy={"sleep": "zero", "timezone": context.zone or _local_zone()}
            ) as session,
        ):
            await session.feed_run(program, print_callback=printed)
    except monty.MontyError as error:
        timed_out = isinstance(error, monty.MontyCrashedError) and error.timed_out
        cause = _explain(settings, TimeoutError() if timed_out else error.exception())
        before = f"\nPrinted before that:\n{printed.output}" if printed.output else ""
        raise ToolError(cause + hint + before) from None
    return (printed.output.rstrip() or NOTHING_PRINTED) + hint


def _explain(settings: ToolSettings, error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return f"The code was stopped at the time limit of {settings.python_seconds:g} seconds."
    if isinstance(error, MemoryError):
        return f"The code was stopped: it needs over {settings.python_megabytes} MB of memory, or prints too much."
    cause = clip(f"{type(error).__name__}: {error}", 500)
    return f"{cause}. Modules that work here: {MODULES}." if isinstance(error, ImportError) else cause


def _local_zone() -> "TimeZone":
    offset = datetime.datetime.now().astimezone().utcoffset() or datetime.timedelta()
    return {"offset_seconds": int(offset.total_seconds())}


def _print_last_value(code: str) -> str:
    """Make the code print the value of its last expression, and change nothing else in it.

    The sandbox does the printing, so that a huge value never reaches this process.
    """
    try:
        statements = ast.parse(code).body
    except SyntaxError:
        return code  # The sandbox may know newer syntax than this Python does. If not, it names the error.
    except (ValueError, RecursionError, MemoryError):
        raise ToolError("The code cannot be parsed.") from None
    if not statements or not isinstance(last := statements[-1], ast.Expr):
        return code
    source = code.encode()
    start = sum(map(len, source.splitlines(keepends=True)[: last.lineno - 1])) + last.col_offset
    return f"{source[:start].decode()}_last = {source[start:].decode()}\nif _last is not None: print(_last)"
