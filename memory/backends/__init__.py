"""The two kinds of database, SQLite and Postgres, behind `memory.database`."""
