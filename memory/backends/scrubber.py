"""A program that removes the last copies of deleted rows from a SQLite file in use: `python scrubber.py FILE`.

`secure_delete` zeroes a deleted row, and each freed page. It misses the copies that the row left behind whenever a
B-tree was rebalanced: they lie in the unallocated space of any page, between its cell pointers and its cells
(https://sqlite.org/fileformat2.html#b_tree_pages). SQLite never reads that space, and only VACUUM clears it, which
rewrites the whole file while all writers wait. So we zero it in place, and then empty the write-ahead log.

This must be a process of its own: to close a database's file is to drop all of that process's locks on it.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from io import FileIO

PAGES_PER_LOCK = 2000
PAUSE_SECONDS = 0.05
PATIENCE_SECONDS = 10

# By a page's first byte: interior and leaf pages, of indexes and tables.
_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
# Other pages start with a page number, whose first byte is 0 or 1 below this.
_MAX_PAGES = 2**25
# The page here holds no data, and on Windows cannot be read.
_LOCK_BYTE = 2**30


class Scrubber:
    def __init__(self, file: FileIO, writer: sqlite3.Connection, checkpointer: sqlite3.Connection) -> None:
        self._file, self._writer, self._checkpointer = file, writer, checkpointer
        self._page_size = self._pragma("page_size")

    def scrub(self) -> None:
        if self._pragma("auto_vacuum") or self._pragma("page_count") >= _MAX_PAGES:
            # In such a file, the first byte does not tell a B-tree's page from the others.
            self._writer.execute("VACUUM")
        else:
            version = self._pragma("data_version")
            self._zero_unallocated_space()
            # A write meanwhile may have given a page another number, behind our back.
            if self._pragma("data_version") != version:
                self._zero_unallocated_space()
        _wait_for(self._truncate_log)

    def _zero_unallocated_space(self) -> None:
        _wait_for(self._truncate_log)
        offsets = range(self._page_size, os.fstat(self._file.fileno()).st_size, self._page_size)
        dirty = [offset for offset in offsets if offset != _LOCK_BYTE and self._find_leftovers(offset)]
        for first in range(0, len(dirty), PAGES_PER_LOCK):
            with self._lock_file():
                for offset in dirty[first : first + PAGES_PER_LOCK]:
                    if leftovers := self._find_leftovers(offset):
                        self._file.seek(offset + leftovers.start)
                        self._file.write(bytes(len(leftovers)))
            os.fsync(self._file.fileno())
            time.sleep(PAUSE_SECONDS)

    def _find_leftovers(self, offset: int) -> range | None:
        """The unallocated space of the page at this offset, unless it is blank."""
        self._file.seek(offset)
        page = self._file.read(self._page_size)
        if not page or page[0] not in _HEADER_SIZES:
            return None
        cells, content_start = struct.unpack_from(">HH", page, 3)
        start, end = _HEADER_SIZES[page[0]] + 2 * cells, content_start or 2**16
        return range(start, end) if start < end <= len(page) and page[start:end] != bytes(end - start) else None

    @contextmanager
    def _lock_file(self) -> Iterator[None]:
        """With the write lock ours and all of the log copied to the file, nobody else can write to either."""
        _wait_for(self._try_locking)
        yield
        # A commit makes each connection drop its cached pages, which it would otherwise write back as they were.
        self._writer.execute(f"PRAGMA user_version = {self._pragma('user_version'):d}")
        self._writer.execute("COMMIT")

    def _try_locking(self) -> bool:
        self._checkpoint("PASSIVE")  # Most of the copying, while nobody waits.
        self._writer.execute("BEGIN IMMEDIATE")
        if not (copied := self._checkpoint("PASSIVE")):
            self._writer.execute("ROLLBACK")
        return copied

    def _truncate_log(self) -> bool:
        self._checkpoint("PASSIVE")
        return self._checkpoint("TRUNCATE")

    def _checkpoint(self, mode: str) -> bool:
        busy, frames, copied = self._checkpointer.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
        return not busy and frames == copied

    def _pragma(self, name: str) -> int:
        return int(self._writer.execute(f"PRAGMA {name}").fetchone()[0])


def _wait_for(attempt: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not attempt():
        if time.monotonic() > deadline:
            raise TimeoutError("another program is reading it")
        time.sleep(PAUSE_SECONDS)


def main(path: str) -> None:
    try:
        with (
            FileIO(path, "r+") as file,
            closing(sqlite3.connect(path, timeout=PATIENCE_SECONDS, isolation_level=None)) as writer,
            # Writers wait while a checkpoint waits for readers, so it soon gives up.
            closing(sqlite3.connect(path, timeout=PAUSE_SECONDS, isolation_level=None)) as checkpointer,
        ):
            Scrubber(file, writer, checkpointer).scrub()
    except (sqlite3.Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
