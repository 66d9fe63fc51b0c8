"""This package runs the numbered Alembic migrations, in one transaction. A released one is never edited."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from memory.database import StorageError

_FOLDER = Path(__file__).parent


def is_blank(connection: Connection) -> bool:
    return not inspect(connection).has_table("alembic_version")


def migrate(connection: Connection, target: str = "head") -> None:
    known = sorted(file.name[:4] for file in (_FOLDER / "versions").glob("[0-9]*.py"))
    if not is_blank(connection):
        version = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if version == known[-1]:
            return
        if version not in known:
            raise StorageError(f"its format {version} is from a newer askhop")
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(settings, target)
