"""The reader imports this name from here."""

from askhop.features.tables.table_records import describe_table

__all__ = ["describe_table"]
