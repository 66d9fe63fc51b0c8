"""Runs one SELECT in DuckDB. It can outgrow its own memory limit, so call it in a child process."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from askhop.features.tables.charts import MAX_POINTS, Chart, ChartKind, draw_chart
from askhop.features.tables.description import quote_name
from askhop.features.tables.table_records import Table, unpack_columns
from askhop.features.tables.values import format_duration

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, Statement

MAX_COUNTED_ROWS = 1_000_000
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
    error: str = ""
    header: str = ""
    lines: tuple[str, ...] = ()
    """The first rows. The last may be cut, if it alone is too long."""
    row_count: int = 0
    """Counting stops soon after MAX_COUNTED_ROWS."""
    chart: Chart | None = None


def run_query(tables: Sequence[Table], query: str, chart: ChartKind | None, zone: str, characters: int) -> QueryResult:
    """The result's first `characters`, and a chart of it. `zone` decides what `current_date` is."""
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
        return QueryResult(str(error)[:600])
    picture = draw_chart(chart, names, rows, row_count) if chart else None
    return QueryResult("", " | ".join(names), _format_rows(rows, characters), row_count, picture)


def _parse(connection: "DuckDBPyConnection", query: str, table_names: list[str]) -> "Statement | None":
    """The statement, if it is a single SELECT."""
    import duckdb

    try:
        statements = connection.extract_statements(query)
    except duckdb.ParserException:
        # A file may be named after a keyword, as order.csv is, and models forget the quotes.
        for name in table_names:
            query = re.sub(rf"(?i)\b((?:from|join)\s+)({re.escape(name)})\b", r'\1"\2"', query)
        statements = connection.extract_statements(query)
    return statements[0] if [statement.type for statement in statements] == [duckdb.StatementType.SELECT] else None


def _load(connection: "DuckDBPyConnection", table: Table) -> None:
    """Each column goes in as one string, which is many times quicker than a value at a time, and needs no file."""
    columns = ", ".join(
        f"nullif(unnest(string_split(${place}, chr(9))), '')::{column.type} AS {quote_name(column.name)}"
        for place, column in enumerate(table.info.columns, 1)
    )
    create = f"CREATE TABLE {quote_name(table.info.name)} AS SELECT {columns} LIMIT {table.info.row_count}"
    connection.execute(create, unpack_columns(table.data))


def _format_rows(rows: list[tuple[Any, ...]], characters: int) -> tuple[str, ...]:
    lines: list[str] = []
    for row in rows:
        lines.append(" | ".join(map(_format_value, row))[: characters + 1])
        if (characters := characters - len(lines[-1]) - 1) < 0:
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
