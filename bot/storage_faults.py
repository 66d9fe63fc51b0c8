"""This module decides whether a message waits out a fault of the database, or is dropped with a notice."""

from dataclasses import dataclass

from askhop.core.translator import Failure
from memory.database import Database, DatabaseDamaged, DiskFull, StorageError


@dataclass
class StorageFaults:
    """StorageFaults keeps count of the faults that one message has met."""

    database: Database
    misfits: int = 0
    """How often it did not fit on a disk that took a small write right afterwards."""

    async def diagnose(self, error: StorageError) -> Failure | None:
        """Return what to tell the sender, or None if another try may succeed."""
        if isinstance(error, DatabaseDamaged):
            return Failure("damaged")
        if isinstance(error, DiskFull) and await self._is_writable():
            self.misfits += 1
        # The first failure frees the log's space, which may be enough.
        return Failure("disk_full") if self.misfits > 1 else None

    async def _is_writable(self) -> bool:
        try:
            await self.database.try_writing()
        except StorageError:
            return False
        return True
