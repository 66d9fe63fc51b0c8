"""This module makes, measures, reads and removes the folder of one sandboxed run.

A model's code has written there, so nothing in it is trusted: no link is followed, and files are only ever bytes.
"""

import ctypes
import os
import stat
import struct
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "askhop-python-"
_UNCHANGED = 316_000_000  # A zip file can hold no year before 1980.
_OPENED_ONCE = 0x80000020  # IN_OPEN and IN_ONESHOT


@contextmanager
def make_folder(files: Mapping[str, bytes]) -> Iterator[Path]:
    """Make a folder that holds these files, each dated 1980 so that any change to it shows."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with _lock(folder):
        try:
            for name, data in files.items():
                path = folder / name
                if not path.resolve().is_relative_to(folder):
                    raise ValueError(f"{name!r} lies outside the sandbox")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
                os.utime(path, (_UNCHANGED, _UNCHANGED))
            yield folder
        finally:
            _remove(folder)


def remove_abandoned() -> None:
    """Remove the folders of runs whose bot was killed, since they hold people's files."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            # An empty one may be so new that its run has yet to lock it.
            if folder.lstat().st_uid == os.getuid() and any(folder.iterdir()):
                with _lock(folder):
                    _remove(folder)


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    import fcntl  # Windows has none.

    descriptor = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path) -> None:
    # The code can make folders that nobody may list, and nest them deeper than shutil can go.
    for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
        subprocess.run([*command, folder], env={"PATH": os.defpath}, stderr=subprocess.DEVNULL, check=False)


def walk(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Give all that a folder holds, while the code may be changing it. Raise OSError if a part cannot be listed."""
    pending = [folder]
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(found.st_mode):
                        pending.append(Path(entry))
                    yield Path(entry), found


def read_new_files(folder: Path, inodes: Mapping[str, int]) -> dict[str, bytes]:
    """Return the plain files that the code wrote or moved, the oldest first. `inodes` are those that it was given."""
    files = {}
    for path, found in sorted(walk(folder), key=lambda pair: (pair[1].st_mtime_ns, pair[0])):
        name = str(path.relative_to(folder))
        if stat.S_ISREG(found.st_mode) and (found.st_mtime, found.st_ino) != (_UNCHANGED, inodes.get(name)):
            files[name] = path.read_bytes()
    return files


@contextmanager
def note_opened(folder: Path, names: Collection[str]) -> Iterator[set[str]]:
    """Give a set that holds, once the block ends, those of the files that were opened or could not be watched."""
    opened = set[str]()
    if not names:
        yield opened
        return
    libc = ctypes.CDLL(None)
    queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    try:
        watches = {name: libc.inotify_add_watch(queue, bytes(folder / name), _OPENED_ONCE) for name in names}
        yield opened
        fired = {-1}
        with suppress(OSError):
            fired |= {event[0] for event in struct.iter_unpack("iIII", os.read(queue, 64 * len(names)))}
        opened.update(name for name, watch in watches.items() if watch in fired)
    finally:
        with suppress(OSError):
            os.close(queue)
