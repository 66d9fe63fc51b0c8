"""The `sql` tool: one SELECT over the tables of a scope, and a chart of its result."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from askhop.core.records import File, Observation, Step
from askhop.core.strings import format_code_block
from askhop.core.tokens import estimate_tokens
from askhop.core.tool import Tool, ToolContext, ToolError
from askhop.core.translator import Translator
from askhop.engine.feature import Feature
from askhop.engine.turn_context import TurnContext
from askhop.features.tables.charts import ChartKind
from askhop.features.tables.description import describe_table, describe_untyped, explain_notes, quote_name
from askhop.features.tables.query import MAX_COUNTED_ROWS, QueryResult, run_query
from askhop.features.tables.table_records import LinkedTables, Table, TableInfo, rename_uniquely
from askhop.features.tables.table_storage import OwnedTables, list_tables, load_tables
from askhop.runtime.child_process import LimitExceeded, run_in_child
from memory import documents
from memory.database import Database
from memory.turns import Turn

DESCRIPTION = (
    "Runs one DuckDB SELECT over the tables in the user's CSV files and spreadsheets. With chart, it also sends the "
    "user a picture: select labels or x first, then numbers, with aliases in the user's language."
)
NO_TABLES = "There are no tables. The user can send a CSV file or a spreadsheet. To chart other figures, select VALUES."
READ_FIRST = "A linked file has a table only after it is read in the same turn."
TOO_COSTLY = "The query needed too much time or memory. Simplify it, or filter and aggregate earlier."
CHART_SENT = "The chart goes to the user with your answer. Do not link to it or draw it again."

_DOUBTS_ON_ROWS = ("possible_total", "group_totals", "total_differs", "wide_rows", "failed_formulas")
_FENCE = re.compile(r"\A```(?:\w*\n|sql )?(.*?)`*\Z", re.S | re.I)


@dataclass
class StoredTables:
    """StoredTables notes whether the files of a turn's memory owner have any tables."""

    exist: bool = False


class Tables(Feature):
    """The tables feature gives the `sql` tool."""

    def list_tools(self, ctx: TurnContext, earlier: Mapping[str, Tool]) -> Iterable[Tool]:
        sql = Sql(ctx.database, ctx.turn, ctx.tool_context, ctx.services.settings.tools.timeout).tool
        # A list that never changes suits a server's cache, but a weak model picks worse for each useless tool.
        is_offered = ctx.profile.is_agentic or ctx.tool_context.state(StoredTables).exist
        return [sql if is_offered else replace(sql, offer="hidden")]


@dataclass(frozen=True)
class Sql:
    database: Database
    turn: Turn
    context: ToolContext
    seconds: float

    @property
    def tool(self) -> Tool:
        return Tool(
            "sql",
            DESCRIPTION,
            self.run,
            read_only=True,
            output="computed",
            step=lambda call: Step("sql", format_code_block(call["query"], "sql")),
        )

    async def run(self, query: str, chart: ChartKind | None = None) -> Observation:
        query = _FENCE.sub(r"\1", query.strip())
        async with self.database.read() as db:
            known = await list_tables(db, self.turn.memory_owner)
            stored = [table for table in known.tables if _mentions(query, table.info.name)]
            tables = await load_tables(db, stored)
        linked, clashes = self._list_linked(known)
        tables += [table for table in linked if _mentions(query, table.info.name)]
        named = [table.info for table in tables]
        choices = [*(table.info for table in linked), *(table.info for table in known.tables)]
        if ids := {table.document.id for table in stored}:
            async with self.database.write(self.turn.memory_owner) as db:
                await documents.record_use(db, self.turn.id, ids)
        characters = 4 * self.context.result_tokens
        try:
            result = await run_in_child(
                run_query, tables, query, chart, self.context.zone, characters, seconds=self.seconds
            )
        except LimitExceeded:
            raise ToolError(TOO_COSTLY) from None
        if result.error:
            raise ToolError(f"{result.error}\n{_list_choices(choices, named, known.untyped)}")
        notes = clashes + _recall_doubts(query, named)
        if not named and re.search(r"(?i)\b(show|information_schema|duckdb_\w+|sqlite_master)\b", query):
            # Only the tables that a query names are loaded, so DuckDB's own lists are empty.
            return Observation(_list_choices(choices, [], known.untyped))
        files: tuple[File, ...] = ()
        if result.chart:
            files = (File("chart.png", result.chart.png),) if result.chart.png else ()
            notes += [*result.chart.notes, *[CHART_SENT] * len(files)]
        note = "\n".join(notes)
        rows = _format_result(result, self.context.result_tokens - estimate_tokens(note))
        return Observation(f"{rows}\n\n{note}".strip(), note=note, files=files)

    def _list_linked(self, known: OwnedTables) -> tuple[list[Table], list[str]]:
        """The tables of the links that this turn has read, and notes on those whose name a stored table has."""
        tables, notes, taken = [], [], {table.info.name for table in known.tables}
        for url, own in self.context.state(LinkedTables).items():
            for table in own:
                tables.append(renamed := rename_uniquely(table, taken))
                if renamed.info.name != table.info.name:
                    notes.append(f"Note: {table.info.name} is another file. That of {url} is {renamed.info.name}.")
        return tables, notes


def _mentions(query: str, name: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", query))


def _list_choices(choices: list[TableInfo], named: list[TableInfo], untyped: list[str]) -> str:
    """What a query that failed could have named."""
    described = named or choices[:5]
    lines = [describe_table(table, with_rows=False) for table in described]
    if others := [table for table in choices if table not in described]:
        lines.append(f"Other tables: {', '.join(quote_name(table.name) for table in others)}")
    listing = "\n".join(filter(None, [*lines, describe_untyped(untyped)])) or NO_TABLES
    return listing if named else f"{listing}\n{READ_FIRST}"


def _recall_doubts(query: str, named: list[TableInfo]) -> list[str]:
    """A figure is only as sure as the rows and columns that it comes from."""
    touched = [
        note
        for table in named
        for note in table.notes
        if note.key in _DOUBTS_ON_ROWS or ("column" in note.values and _mentions(query, str(note.values["column"])))
    ]
    return [f"Note: {line}" for line in explain_notes(touched, Translator("en"))]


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
