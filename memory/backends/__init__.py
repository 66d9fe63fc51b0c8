"""This package implements `memory.database` for SQLite and for Postgres."""
