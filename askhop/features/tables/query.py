"""This module runs one SELECT in DuckDB. DuckDB can outgrow its own memory limit, so call it in a child process."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from askhop.core.tokens import shorten
from askhop.features.tables.chart_data import MAX_POINTS, Chart, ChartKind
from askhop.features.tables.table_records import Table, format_duration, quote_name, unpack_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, Statement

MAX_COUNTED_ROWS = 1_000_000
ERROR_TOKENS = 250
ONLY_SELECT = "Only one SELECT statement can be run, and the tables cannot be changed. PIVOT needs an IN list."
_CONFIG: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "400MB",
    "threads": 1,
}


@dataclass(frozen=True)
class QueryResult:
    """A QueryResult holds a query's first rows as text, or its error."""

    error: str = ""
    header: str = ""
    lines: tuple[str, ...] = ()
    """The first rows. The last may be cut, if it alone is too long."""
    row_count: int = 0
    """The number of rows. Counting stops soon after MAX_COUNTED_ROWS."""
    chart: Chart | None = None


def run_query(
    tables: Sequence[Table], query: str, chart: ChartKind | None, zone: str, characters: int, language: str = "en"
) -> QueryResult:
    """Run a query, and return the first `characters` of its result. `zone` decides what `current_date` is."""
    import duckdb

    try:
        with duckdb.connect(config=_CONFIG) as connection:
            statement = _parse(connection, query, [table.info.name for table in tables])
            if statement is None:
                return QueryResult(ONLY_SELECT)
            for table in tables:
                _load(connection, table)
            if zone:
                connection.execute("SET TimeZone = ?", [zone])
            connection.execute("SET lock_configuration = true")
            cursor = connection.execute(statement)
            names = [column[0] for column in cursor.description]
            rows = cursor.fetchmany(MAX_POINTS)
            row_count = len(rows)
            while row_count <= MAX_COUNTED_ROWS and (more := cursor.fetchmany(MAX_POINTS)):
                row_count += len(more)
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.PermissionException:
        return QueryResult("SQL cannot open files or addresses. Name a table, with no file extension.")
    except duckdb.Error as error:
        return QueryResult(shorten(str(error), ERROR_TOKENS, keep_end=False))
    picture = None
    if chart:
        from askhop.features.tables.chart_drawing import draw_chart

        picture = draw_chart(chart, names, rows, row_count, language)
    return QueryResult("", " | ".join(names), _format_rows(rows, characters), row_count, picture)


def _parse(connection: "DuckDBPyConnection", query: str, table_names: list[str]) -> "Statement | None":
    """Return the query's statement, or None unless it is a single SELECT."""
    import duckdb

    try:
        statements = connection.extract_statements(query)
    except duckdb.ParserException:
        statements = connection.extract_statements(_quote_tables(query, table_names))
    return statements[0] if [statement.type for statement in statements] == [duckdb.StatementType.SELECT] else None


def _quote_tables(query: str, names: list[str]) -> str:
    """Quote the tables in a query that does not parse. A file may be named after a keyword, as order.csv is."""
    for name in names:
        literal_or_table = rf"""(?i)'[^']*'|"[^"]*"|\b((?:from|join)\s+)({re.escape(name)})\b"""
        query = re.sub(literal_or_table, lambda match: match[1] + quote_name(match[2]) if match[1] else match[0], query)
    return query


def _load(connection: "DuckDBPyConnection", table: Table) -> None:
    """Create a table. Each column goes in as one string, which is far quicker than by value, and needs no file."""
    columns = ", ".join(
        f"nullif(unnest(string_split(${position}, chr(9))), '')::{column.type} AS {quote_name(column.name)}"
        for position, column in enumerate(table.info.columns, 1)
    )
    create = f"CREATE TABLE {quote_name(table.info.name)} AS SELECT {columns} LIMIT {table.info.row_count}"
    connection.execute(create, unpack_columns(table.data))


def _format_rows(rows: list[tuple[Any, ...]], characters: int) -> tuple[str, ...]:
    lines: list[str] = []
    for row in rows:
        lines.append(" | ".join(map(_format_value, row))[: characters + 1])
        characters -= len(lines[-1]) + 1
        if characters < 0:
            return tuple(lines[:-1] or lines)
    return tuple(lines)


def _format_value(value: object) -> str:
    match value:
        case None:
            return "NULL"
        case float():
            return f"{value:.15g}"
        case Decimal():
            return f"{value:f}"
        case datetime():
            return str(value).removesuffix(" 00:00:00")
        case timedelta():
            return format_duration(value)
        case list():
            return f"[{', '.join(map(_format_value, value))}]"
    return " ".join(str(value).replace("|", r"\|").split())
