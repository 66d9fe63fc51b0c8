"""Says what a table holds, to the model and to the person who sent it."""

from collections.abc import Sequence

from askhop.core.translator import Translator
from askhop.features.tables.table_records import Column, TableInfo, TableNote

MAX_NAMED_COLUMNS = 12
MAX_NOTES = 6
MAX_SUMMARIZED_TABLES = 8


def quote_name(name: str) -> str:
    """A table's or a column's name as SQL takes it, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'


def describe_table(table: TableInfo, *, with_rows: bool = True) -> str:
    """For the model: names, types and notes, and with `with_rows` also the first rows and each column's categories."""
    columns = ", ".join(_describe_column(column, table.row_count, with_rows) for column in table.columns)
    lines = [f"Table {quote_name(table.name)}, {table.row_count} rows. Columns: {columns}"]
    if with_rows and table.title:
        lines.append(f"Above it: {table.title}")
    if with_rows and table.first_rows:
        lines.append("All rows:" if len(table.first_rows) == table.row_count else "First rows:")
        lines += map(" | ".join, table.first_rows)
    return "\n".join(lines + [f"Note: {line}" for line in explain_notes(table.notes, Translator("en"))])


def describe_untyped(file_names: Sequence[str]) -> str:
    """For the model, about CSV files that release 0.1.0 stored."""
    if not file_names:
        return ""
    return (
        f"An older version stored these files as text only, so sql has no table for them: {', '.join(file_names)}. "
        "For sums or charts, ask the user to send the file again."
    )


def summarize_tables(tables: Sequence[TableInfo], translate: Translator) -> str:
    """For the reply to an upload: each table's size and columns, and what was left out or guessed."""
    lines = []
    for table in tables[:MAX_SUMMARIZED_TABLES]:
        names = [column.name for column in table.columns]
        shown = ", ".join(names[:MAX_NAMED_COLUMNS] + ["…"] * (len(names) > MAX_NAMED_COLUMNS))
        lines.append(translate("table.summary", name=table.name, rows=table.row_count, columns=len(names), names=shown))
        lines += explain_notes(table.notes, translate)
    if len(tables) > MAX_SUMMARIZED_TABLES:
        lines.append(translate("table.more_tables", count=len(tables) - MAX_SUMMARIZED_TABLES))
    return "\n".join(lines)


def explain_notes(notes: Sequence[TableNote], translate: Translator) -> list[str]:
    lines = [translate(f"table.{note.key}", **note.values) for note in notes[:MAX_NOTES]]
    if rest := notes[MAX_NOTES:]:
        columns = dict.fromkeys(str(note.values.get("column", "…")) for note in rest)
        lines.append(translate("table.more_notes", columns=", ".join(columns)[:300]))
    return lines


def _describe_column(column: Column, row_count: int, with_categories: bool) -> str:
    details = [f"in {column.unit}"] if column.unit else []
    if column.nulls:
        details.append(f"{column.nulls} NULL")
    if with_categories and column.categories and row_count > 2 * len(column.categories):
        details.append(", ".join("'" + category.replace("'", "''") + "'" for category in column.categories))
    return f"{quote_name(column.name)} {column.type.partition('(')[0]}" + (
        f" ({'; '.join(details)})" if details else ""
    )
