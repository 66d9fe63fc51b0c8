"""The `sql` tool runs one SELECT over a memory owner's tables, and can draw its result as a chart."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from askhop.core.records import File, Observation, Step
from askhop.core.strings import format_code_block
from askhop.core.tokens import estimate_tokens
from askhop.core.tool import Tool, ToolError
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from askhop.features.tables.chart_data import ChartKind
from askhop.features.tables.query import MAX_COUNTED_ROWS, QueryResult, run_query
from askhop.features.tables.table_records import (
    LinkedTables,
    Table,
    TableInfo,
    describe_table,
    quote_name,
    rename_uniquely,
    warn_of,
)
from askhop.features.tables.table_storage import StoredTable, list_tables, load_tables
from askhop.runtime.child_process import LimitExceeded, run_in_child
from memory import documents

DESCRIPTION = (
    "Runs one DuckDB SELECT over the tables in the user's CSV files and spreadsheets. With chart, it also sends the "
    "user a picture: select labels or x first, then numbers, with aliases in the user's language."
)
ON_ALIASES = 'They become its title, so word them for a reader and give the unit: AS "Spent in 2026 (€)".'
NO_TABLES = "There are no tables. The user can send a CSV file or a spreadsheet. To chart other figures, select VALUES."
READ_FIRST = "A linked file has a table only after it is read in the same turn."
TOO_COSTLY = "The query needed too much time or memory. Simplify it, or filter and aggregate earlier."
CHART_SENT = "The chart goes to the user with your answer. Do not link to it or draw it again."

_FENCED_BLOCK = re.compile(r"```(?:\w*\n|sql )?(.*)```", re.S | re.I)


@dataclass
class TurnTables:
    """TurnTables is what a turn knows of its tables. The documents feature fills it in as it lists the files."""

    has_stored: bool = False


class Tables(Feature):
    """The tables feature gives the `sql` tool."""

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        # A list that never changes suits a server's cache, but a weak model picks worse for each useless tool.
        is_offered = ctx.profile.is_agentic or ctx.tool_context.state(TurnTables).has_stored
        yield Tool(
            "sql",
            f"{DESCRIPTION} {ON_ALIASES}" if ctx.profile.is_agentic else DESCRIPTION,
            partial(_run_sql, ctx),
            read_only=True,
            private=True,
            local=True,
            output="computed",
            step=lambda call: Step("sql", format_code_block(call["query"], "sql")),
            offer="usual" if is_offered else "hidden",
        )


async def _run_sql(ctx: TurnContext, query: str, chart: ChartKind | None = None) -> Observation:
    """Run a query over the stored and linked tables that it names."""
    if fenced := _FENCED_BLOCK.fullmatch(query.strip()):
        query = fenced[1]  # With its fence it is never valid SQL.
    context, turn = ctx.tool_context, ctx.turn
    async with ctx.database.read() as db:
        stored = await list_tables(db, turn.memory_owner)
        wanted = [table for table in stored if _mentions(query, table.info.name)]
        tables = await load_tables(db, wanted)
    if wanted:
        async with ctx.database.write(turn.memory_owner) as db:
            await documents.record_use(db, turn.id, {table.document.id for table in wanted})
    linked, notes = _list_linked(context.state(LinkedTables), stored)
    tables += [table for table in linked if _mentions(query, table.info.name)]
    named = [table.info for table in tables]
    choices = [*(table.info for table in linked), *(table.info for table in stored)]

    characters, seconds = 4 * context.result_tokens, ctx.services.settings.tools.timeout
    try:
        result = await run_in_child(
            run_query, tables, query, chart, context.zone, characters, turn.language, seconds=seconds
        )
    except LimitExceeded:
        raise ToolError(TOO_COSTLY) from None
    if result.error:
        raise ToolError(f"{result.error}\n{_describe_choices(choices, named)}")

    notes += _list_doubts(query, named)
    if not named and not result.row_count:
        # Only the tables that a query names are loaded, so DuckDB's own lists, such as SHOW TABLES, are empty.
        notes.append(_describe_choices(choices, named))
    files: tuple[File, ...] = ()
    if result.chart:
        notes += result.chart.notes
        if result.chart.png:
            files = (File("chart.png", result.chart.png),)
            notes.append(CHART_SENT)
    note = "\n".join(notes)
    rows = _format_result(result, context.result_tokens - estimate_tokens(note))
    return Observation(f"{rows}\n\n{note}".strip(), note=note, files=files)


def _list_linked(linked: LinkedTables, stored: list[StoredTable]) -> tuple[list[Table], list[str]]:
    """Return the tables of the links that the turn has read, and notes on those whose name a stored table has."""
    tables, notes, taken = [], [], {table.info.name for table in stored}
    for url, own in linked.items():
        for table in own:
            renamed = rename_uniquely(table, taken)
            tables.append(renamed)
            if renamed.info.name != table.info.name:
                notes.append(f"Note: {table.info.name} is another file. That of {url} is {renamed.info.name}.")
    return tables, notes


def _mentions(query: str, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", query))


def _describe_choices(choices: list[TableInfo], named: list[TableInfo]) -> str:
    """Describe the tables that a query named, or else those that it could have named."""
    described = named or choices[:5]
    lines = [describe_table(table, with_rows=False) for table in described]
    if others := [table for table in choices if table not in described]:
        lines.append(f"Other tables: {', '.join(quote_name(table.name) for table in others)}")
    listing = "\n".join(lines) or NO_TABLES
    return listing if named else f"{listing}\n{READ_FIRST}"


def _list_doubts(query: str, named: list[TableInfo]) -> list[str]:
    """Repeat the notes on the rows and columns that a query uses, since its figures rest on them."""
    notes = [note for table in named for note in table.notes if note.key != "text_cut"]
    has_all = bool(re.search(r"(?i)(?<!\()\*|^\s*from\b|\bcolumns\(", query))
    return warn_of(
        [n for n in notes if has_all or "column" not in n.values or _mentions(query, str(n.values["column"]))]
    )


def _format_result(result: QueryResult, tokens: int) -> str:
    if not result.row_count:
        return f"{result.header}\n(No rows.)"
    room, lines = tokens - estimate_tokens(result.header) - 60, list[str]()
    for line in result.lines:
        room -= estimate_tokens(line) + 1
        if lines and room < 0:
            break
        lines.append(line)
    if len(lines) < result.row_count:
        count = f"{result.row_count:,}" if result.row_count <= MAX_COUNTED_ROWS else f"over {MAX_COUNTED_ROWS:,}"
        lines.append(f"[Only the first {len(lines):,} of {count} rows are shown. Aggregate, filter, or use OFFSET.]")
    return "\n".join([result.header, *lines])
